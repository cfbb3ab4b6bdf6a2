//! Format 1 stays readable. The fixture was written by version 0.1.0, and is never regenerated.

use fencepost::ErrorKind;

use crate::scratch::{Scratch, lasting};

#[test]
fn format_1_is_read_whole() {
    let store = Scratch::new();
    std::fs::write(&store.path, include_bytes!("../../fixtures/sqlite/format-1.db")).unwrap();
    // Its times belong to another boot, so they move to a distant point of this one.
    let boot = std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap();
    let revive = format!(
        "UPDATE store SET boot = '{}';
         UPDATE leases SET expires_ns = 1 << 60 WHERE expires_ns > 0;
         UPDATE leases SET hold_until_ns = 1 << 60 WHERE hold_until_ns > 0;
         UPDATE slots SET expires_ns = 1 << 60 WHERE slot_group = 'default';",
        boot.trim()
    );
    store.sql().execute_batch(&revive).unwrap();

    let client = store.client();
    let [live, repair] = &client.list("").unwrap()[..] else { panic!("not two leases") };
    assert_eq!((&*live.name, live.token, &*live.owner), ("live", 3, "actor"));
    assert_eq!(live.metadata["note"], "kept");
    assert_eq!((repair.token, repair.purpose.as_deref()), (4, Some("reindex")));
    assert_eq!(client.claim("held", lasting()).unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(client.claim("floor", lasting()).unwrap().token(), 9_000_002);
    assert!(client.claim("new", lasting()).unwrap().token() > 4);
    let [machine] = &client.machines("default").unwrap()[..] else { panic!("not one machine") };
    assert_eq!((machine.id, machine.ceiling_ms), (0, 1_798_182_395_026));
}
