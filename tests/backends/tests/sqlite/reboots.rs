//! A reboot, played by changing the boot ID that the store recorded.

use fencepost::{ErrorKind, MachineOptions};

use crate::process::{Process, once};
use crate::scratch::{Scratch, lasting};

const REBOOT: &str = "UPDATE store SET boot = 'an earlier boot';";

#[test]
fn a_reboot_ends_leases_and_keeps_floors_and_ceilings() {
    let store = Scratch::new();
    let id = once(&store, &["claim job outlive", "claim high above=1000000", "machine"]);
    store.sql().execute_batch(REBOOT).unwrap();
    let client = store.client();
    assert!(client.list("").unwrap().is_empty());
    assert!(client.claim("job", lasting()).unwrap().token() > 2);
    assert_eq!(client.claim("high", lasting()).unwrap().token(), 1_000_002);
    let machine = client.machine(MachineOptions::new().ids(0..=0)).unwrap();
    assert!(machine.next_id().unwrap() > id.parse().unwrap());
}

#[test]
fn tokens_grow_though_a_power_cut_loses_the_unsynced_draws() {
    let store = Scratch::new();
    let tokens = once(&store, &["draw 2500"]);
    let last: u64 = tokens.split_whitespace().last().unwrap().parse().unwrap();
    store.sql().execute_batch(&format!("{REBOOT} UPDATE store SET drawn = 1")).unwrap();
    assert!(Process::on(&store).number("claim job") > last);
}

#[test]
fn a_hold_crosses_a_reboot_by_the_wall_clock() {
    let store = Scratch::new();
    once(&store, &["claim recent hold", "claim old hold", "claim future hold"]);
    let shift = "UPDATE leases SET granted_ms = granted_ms - 7200000 WHERE name = 'old';
                 UPDATE leases SET granted_ms = granted_ms * 2 WHERE name = 'future';";
    store.sql().execute_batch(&format!("{REBOOT} {shift}")).unwrap();
    let client = store.client();
    assert_eq!(client.claim("recent", lasting()).unwrap_err().kind(), ErrorKind::Busy);
    client.claim("old", lasting()).unwrap().release();
    // A wall clock that has gone back does not stretch a hold.
    let spread = store.number("SELECT max(hold_until_ns) - min(hold_until_ns) FROM leases");
    assert!(spread < 600_000_000_000, "{spread}");
}

#[test]
fn another_boot_id_is_no_reboot_while_a_holder_lives() {
    let store = Scratch::new();
    let holder = Process::on(&store);
    holder.number("claim job");
    store.sql().execute_batch(REBOOT).unwrap();
    let reply = once(&store, &["claim job"]);
    assert!(reply.starts_with("BackendError") && reply.contains("another boot ID"), "{reply}");
}
