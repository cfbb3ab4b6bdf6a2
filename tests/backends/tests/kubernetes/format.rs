//! The stored format is frozen. Never edit the fixture: a new format gets a new file.
//!
//! It is as version 0.1 wrote it, less the server's own fields, and with later expiries.

use fencepost::blocking::Client;
use fencepost::{ClaimOptions, ErrorKind, MachineOptions};
use fencepost_backend_tests::{Server, eventually};

use crate::{connect, objects, patiently, start};

const FORMAT_1: &str = include_str!("../../fixtures/kubernetes/format-1.json");
const LIVE_TOKEN: u64 = 199;
const CEILING_MS: u64 = 1_798_181_711_066;

fn load(fixture: &str) -> Option<Server> {
    let server = start()?;
    server.admin_with_stdin(&["create", "-f", "-"], fixture);
    Some(server)
}

#[test]
fn format_1_is_read_whole() {
    let Some(server) = load(FORMAT_1) else { return };
    let client = connect(server.url());
    let [live, upkeep] = &client.list("").unwrap()[..] else { panic!("not two live leases") };
    assert_eq!((&*live.name, &*live.owner, live.token), ("live", "fixture", LIVE_TOKEN));
    assert_eq!(live.metadata["région"], "eu west");
    assert_eq!((&*upkeep.name, upkeep.purpose.as_deref()), ("upkeep", Some("reindex")));
    let superseding = ClaimOptions::new().supersede(true);
    assert_eq!(client.claim("upkeep", superseding).unwrap_err().kind(), ErrorKind::Busy);
    let held = client.claim("held", ClaimOptions::new()).unwrap_err();
    assert!(held.message().contains("hold_at_least"), "{held}");
    assert_eq!(client.claim("floored", patiently()).unwrap().token(), 8_000_000_000_000_002);

    let [machine] = &client.machines("default").unwrap()[..] else { panic!("not one machine") };
    assert_eq!((machine.id, machine.identity.as_deref()), (7, Some("web-0")));
    assert_eq!(machine.ceiling_ms, CEILING_MS);
    let [pool] = &client.pools().unwrap()[..] else { panic!("not one pool") };
    assert_eq!((&*pool.name, pool.size, pool.held), ("default", 512, 1));
}

fn assert_all_refused(client: &Client) {
    for error in [
        client.claim("live", patiently().supersede(true)).unwrap_err(),
        client.claim("floored", patiently()).unwrap_err(),
        client.machine(MachineOptions::new()).unwrap_err(),
        client.list("").unwrap_err(),
        client.revoke("live").unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
        assert!(error.message().contains("upgrade"), "{error}");
    }
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let newer = FORMAT_1.replace(r#""fencepost/format": "1""#, r#""fencepost/format": "2""#);
    let Some(server) = load(&newer) else { return };
    let everything = || objects(&server, "fencepost/kind");
    let before = everything();
    let client = connect(server.url());
    assert_all_refused(&client);
    // A sweep, seen to clear an object of this format, passes over them too.
    let briefly = || patiently().hold_at_least(std::time::Duration::from_secs(1));
    drop(client.claim("swept", briefly()).unwrap());
    eventually("a sweep", || {
        drop(client.claim("nudge", patiently()).unwrap());
        everything() == before
    });
}
