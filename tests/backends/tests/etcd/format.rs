//! The stored format is frozen. Never edit the fixture: a new format gets a new file.

use fencepost::blocking::Client;
use fencepost::{ClaimOptions, ErrorKind, MachineOptions};
use fencepost_backend_tests::{Options, Server};

use crate::{connect, patiently};

/// Each key, its value, and whether it is on an etcd lease.
const FORMAT_1: &str = include_str!("../../fixtures/etcd/format-1.json");
/// The revision at which a fresh server takes the third key.
const LIVE_TOKEN: u64 = 4;
const CEILING_MS: u64 = 1_798_181_713_826;

fn load(fixture: &str) -> Option<Server> {
    let server = Server::start("etcd", Options::new())?;
    let granted = server.admin(&["lease", "grant", "3600"]);
    let lease = granted.split(' ').nth(1).unwrap();
    for (key, value, timed) in serde_json::from_str::<Vec<(String, String, bool)>>(fixture).unwrap()
    {
        server.admin(&["put", "--lease", if timed { lease } else { "0" }, &key, &value]);
    }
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
    let newer = FORMAT_1.replace(r#"{\"format\":1"#, r#"{\"format\":2"#);
    let Some(server) = load(&newer) else { return };
    let everything = || server.admin(&["get", "--prefix", ""]);
    let before = everything();
    assert_all_refused(&connect(server.url()));
    assert_eq!(everything(), before);
}

#[test]
fn something_else_in_our_keys_is_an_error_and_never_a_grant() {
    let foreign = r#"[["fencepost/default/name/live/job", "hello", false]]"#;
    let Some(server) = load(foreign) else { return };
    let error = connect(server.url()).claim("job", patiently().supersede(true)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
}
