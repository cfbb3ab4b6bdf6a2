//! What the etcd and Kubernetes fixtures hold, which is the same in both.

use fencepost::blocking::Client;
use fencepost::{ClaimOptions, ErrorKind, MachineOptions};

use crate::PATIENCE;

fn patiently() -> ClaimOptions {
    ClaimOptions::new().wait(PATIENCE)
}

/// Every lease, hold, floor and machine ID of the fixture is there.
pub fn reads_the_whole_fixture(client: &Client, live_token: u64, ceiling_ms: u64) {
    let [live, upkeep] = &client.list("").unwrap()[..] else { panic!("not two live leases") };
    assert_eq!((&*live.name, &*live.owner, live.token), ("live", "fixture", live_token));
    assert_eq!(live.metadata["région"], "eu west");
    assert_eq!((&*upkeep.name, upkeep.purpose.as_deref()), ("upkeep", Some("reindex")));
    let superseding = ClaimOptions::new().supersede(true);
    assert_eq!(client.claim("upkeep", superseding).unwrap_err().kind(), ErrorKind::Busy);
    let held = client.claim("held", ClaimOptions::new()).unwrap_err();
    assert!(held.message().contains("hold_at_least"), "{held}");
    assert_eq!(client.claim("floored", patiently()).unwrap().token(), 8_000_000_000_000_002);

    let [machine] = &client.machines("default").unwrap()[..] else { panic!("not one machine") };
    assert_eq!((machine.id, machine.identity.as_deref()), (7, Some("web-0")));
    assert_eq!(machine.ceiling_ms, ceiling_ms);
    let [pool] = &client.pools().unwrap()[..] else { panic!("not one pool") };
    assert_eq!((&*pool.name, pool.size, pool.held), ("default", 512, 1));
}

/// With the fixture marked as of a newer format, every call says to upgrade.
pub fn refuses_the_whole_fixture(client: &Client) {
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
