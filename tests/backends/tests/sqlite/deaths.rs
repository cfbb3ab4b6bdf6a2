//! What a dead process gives up, and what a live one does not.

use fencepost::{ErrorKind, MachineOptions};
use fencepost_backend_tests::eventually;

use crate::process::{Process, once};
use crate::scratch::{PATIENCE, Scratch, lasting};

#[test]
fn a_killed_process_frees_its_name_and_machine_id_at_once() {
    let store = Scratch::new();
    let (client, mut holder) = (store.client(), Process::on(&store));
    let (token, id) = (holder.number("claim job"), holder.number("machine"));
    let exported = holder.ask("export");
    assert_eq!(token, 1);
    assert_eq!(client.claim("job", lasting()).unwrap_err().kind(), ErrorKind::Busy);
    assert_eq!(client.machines("default").unwrap().len(), 1);

    holder.kill();
    assert!(!client.validate("job", &exported).unwrap());
    assert_eq!(client.machines("default").unwrap().len(), 0);
    assert_eq!(client.claim("job", lasting()).unwrap().token(), 2);
    assert!(client.machine(MachineOptions::new().ids(0..=0)).unwrap().next_id().unwrap() > id);
}

#[test]
fn a_waiter_gets_the_name_of_a_killed_holder() {
    let store = Scratch::new();
    let (mut holder, waiter) = (Process::on(&store), Process::on(&store));
    holder.number("claim job");
    waiter.tell("claim job wait");
    eventually("the waiter asks", || store.number("SELECT wanted FROM leases") == 1);
    holder.kill();
    assert_eq!(waiter.hear(), "2");
}

#[test]
fn a_hold_and_a_lease_that_outlives_its_process_last_through_death() {
    let store = Scratch::new();
    once(&store, &["claim tick hold"]);
    let exported = once(&store, &["claim handed-on outlive", "export"]);
    let client = store.client();
    assert!(client.holder("tick").unwrap().is_none());
    for name in ["tick", "handed-on"] {
        assert_eq!(client.claim(name, lasting()).unwrap_err().kind(), ErrorKind::Busy);
    }
    assert!(client.validate("handed-on", &exported).unwrap());
}

#[test]
fn a_paused_holder_is_not_dead_and_loses_the_name_by_its_ttl() {
    let store = Scratch::new();
    let (client, holder) = (store.client(), Process::on(&store));
    holder.number("claim long");
    holder.number("claim short ttl=5");
    eventually("a pause between transactions", || {
        holder.pause();
        client.list("").inspect_err(|_| holder.signal(libc::SIGCONT)).is_ok()
    });
    assert_eq!(client.claim("short", lasting().wait(PATIENCE)).unwrap().token(), 3);
    assert_eq!(client.claim("long", lasting()).unwrap_err().kind(), ErrorKind::Busy);
    holder.signal(libc::SIGCONT);
    assert_eq!(holder.ask("validate"), "false");
}

#[test]
fn a_client_that_closes_without_releasing_is_not_taken_for_dead() {
    let store = Scratch::new();
    let client = store.client();
    let lease = client.claim("job", lasting()).unwrap();
    fencepost::testing::set_unavailable(&client, true).unwrap();
    client.close();
    drop((lease, client));
    eventually("its connection closes", || open_files(std::process::id(), &store) <= 1);
    assert!(once(&store, &["claim job"]).starts_with("Busy"));
}

#[test]
fn a_client_that_held_nothing_leaves_nothing_open() {
    let store = Scratch::new();
    let process = Process::on(&store);
    process.number("draw 1");
    assert!(open_files(process.id(), &store) > 0);
    process.ask("close");
    eventually("its files close", || open_files(process.id(), &store) == 0);
    assert_eq!(store.file_names(), ["store.db", "store.db-shm", "store.db-wal"]);
}

#[test]
fn a_copy_of_the_store_proves_no_death() {
    let (store, copy) = (Scratch::new(), Scratch::new());
    let holder = Process::on(&store);
    holder.number("claim job");
    store.sql().execute("VACUUM INTO ?", [copy.path.to_str().unwrap()]).unwrap();
    assert!(once(&copy, &["claim job"]).starts_with("Busy"));
    assert!(Process::on(&copy).number("claim other") > holder.number("claim other"));
}

fn open_files(process: u32, store: &Scratch) -> usize {
    let descriptors = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    let targets = descriptors.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok());
    targets.filter(|target| target.starts_with(store.folder.path())).count()
}
