//! The stored format is frozen.
//!
//! The fixture was written by version 0.1 with both clocks set to the year 2100, so that its leases
//! are still live. Never edit it: a new format gets a new file.

use std::time::Duration;

use fencepost::{ClaimOptions, ErrorKind, MachineOptions};
use fencepost_backend_tests::{Options, Server};

use crate::{HOME, connect, patiently};

const FORMAT_1: &str = include_str!("../../fixtures/redis/format-1.redis");
const YEAR_2100_MS: u64 = 4_102_444_800_000;

fn loaded() -> Option<Server> {
    let server = Server::start("redis", Options::new())?;
    server.admin_with_stdin(&[], FORMAT_1);
    Some(server)
}

#[test]
fn format_1_is_read_whole() {
    let Some(server) = loaded() else { return };
    let client = connect(server.url());
    let [live, upkeep] = &client.list("").unwrap()[..] else { panic!("not two live leases") };
    assert_eq!((&*live.name, &*live.owner, &live.purpose), ("live", "fixture", &None));
    assert_eq!(live.metadata["région"], "eu west");
    assert!(live.acquired_at_ms >= YEAR_2100_MS);
    assert_eq!((&*upkeep.name, upkeep.purpose.as_deref()), ("upkeep", Some("reindex")));

    let superseding = || ClaimOptions::new().supersede(true);
    assert_eq!(client.claim("upkeep", superseding()).unwrap_err().kind(), ErrorKind::Busy);
    let held = client.claim("held", ClaimOptions::new()).unwrap_err();
    assert!(held.message().contains("hold_at_least"), "{held}");
    assert!(client.claim("live", superseding()).unwrap().token() > upkeep.token.max(live.token));
    assert_eq!(client.claim("floored", patiently()).unwrap().token(), 8_000_000_000_000_002);

    let [machine] = &client.machines("default").unwrap()[..] else { panic!("not one machine") };
    assert_eq!((machine.id, machine.identity.as_deref()), (7, Some("web-0")));
    assert!(machine.ceiling_ms > YEAR_2100_MS);
    let released = MachineOptions::new().ids(8..=8).wait(Duration::ZERO);
    let under_its_ceiling = client.machine(released).unwrap_err();
    assert!(under_its_ceiling.message().contains("clock"), "{under_its_ceiling}");
    let [pool] = &client.pools().unwrap()[..] else { panic!("not one pool") };
    assert_eq!((&*pool.name, pool.size, pool.held), ("default", 512, 1));
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let Some(server) = loaded() else { return };
    let client = connect(server.url());
    let lease = client.claim("ours", patiently()).unwrap();
    let key = format!("{HOME}:lease:ours");
    server.admin(&["HSET", HOME, "format", "2"]);
    server.admin(&["SETRANGE", &key, "0", "2"]);
    let changes = || {
        let info = server.admin(&["INFO", "persistence"]);
        info.lines().find(|line| line.starts_with("rdb_changes")).unwrap().to_owned()
    };
    let before = changes();
    for error in [
        client.claim("free", patiently()).unwrap_err(),
        client.claim("live", ClaimOptions::new().supersede(true)).unwrap_err(),
        client.machine(MachineOptions::new()).unwrap_err(),
        client.list("").unwrap_err(),
        client.revoke("live").unwrap_err(),
        lease.validate().unwrap_err(),
    ] {
        assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
        assert!(error.message().contains("upgrade"), "{error}");
    }
    lease.release();
    assert_eq!(changes(), before);
}

#[test]
fn something_else_in_our_keys_is_an_error_and_never_a_grant() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let key = |name| format!("{HOME}:lease:{name}");
    server.admin(&["SET", &key("text"), "hello"]);
    server.admin(&["RPUSH", &key("list"), "hello"]);
    server.admin(&["SET", &key("json"), "1 o 0 5 c 9999999999999 0 {"]);
    for name in ["text", "list", "json"] {
        let error = client.claim(name, patiently()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
    }
}
