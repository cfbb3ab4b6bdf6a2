//! Machine IDs, between two clients.

use std::time::Duration;

use fencepost::{ErrorKind, Layout, MachineOptions, strategies};

use crate::support::{eventually, side_by_side, two_clients};

/// Identities, layouts, ceilings and pinned IDs.
pub fn machine_pools(url: &str) {
    side_by_side(
        url,
        &[
            an_identity_gets_its_id_back,
            a_pool_keeps_its_layout,
            a_successor_starts_above_the_ceiling,
            a_pinned_id_stays_with_the_elder,
        ],
    );
}

fn an_identity_gets_its_id_back(url: &str) {
    let (ann, bob) = two_clients(url);
    let web = || MachineOptions::new().identity("web-1");
    let first = ann.machine(web()).unwrap();
    let (id, last_made) = (first.id().unwrap(), first.next_id().unwrap());
    let listed = bob.machines("default").unwrap();
    let facts: Vec<_> =
        listed.iter().map(|it| (it.id, &*it.owner, it.identity.as_deref())).collect();
    assert_eq!(facts, [(id, "ann", Some("web-1"))]);
    first.release();
    eventually("the ID is free", || bob.machines("default").unwrap().is_empty());

    let again = bob.machine(web()).unwrap();
    assert_eq!(again.id().unwrap(), id);
    assert!(again.next_id().unwrap() > last_made);
    assert_ne!(ann.machine(web()).unwrap().id().unwrap(), id, "it was taken from a live holder");
}

fn a_pool_keeps_its_layout(url: &str) {
    let (ann, bob) = two_clients(url);
    let _held = ann.machine(MachineOptions::new()).unwrap();
    let twitter = || MachineOptions::new().layout(Layout::TWITTER);
    let refused = bob.machine(twitter()).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::InvalidArgument, "{refused}");
    assert!(refused.message().contains("layout"), "{refused}");
    let _other = bob.machine(twitter().pool("tweets")).unwrap();
    let pools = ann.pools().unwrap();
    let facts: Vec<_> = pools.iter().map(|it| (it.name.as_str(), it.layout, it.held)).collect();
    assert_eq!(facts, [("default", Layout::DEFAULT, 1), ("tweets", Layout::TWITTER, 1)]);
}

fn a_successor_starts_above_the_ceiling(url: &str) {
    let (ann, bob) = two_clients(url);
    let only = || MachineOptions::new().ids(3..=3).ttl(Duration::from_secs(30)).reacquire(false);
    let old = ann.machine(only().renew_every(Duration::from_secs(1))).unwrap();
    let promised_ms = old.window().unwrap().not_after_ms;
    let last_made = old.next_id().unwrap();
    assert!(bob.revoke_machine("default", 3).unwrap());

    let new = bob.machine(only()).unwrap();
    let first_made = new.next_id().unwrap();
    assert!(first_made > last_made);
    assert!(new.decode(first_made).unwrap().unix_ms > promised_ms);
    eventually("the old holder stops", || !old.held());
    assert_eq!(old.next_id().unwrap_err().kind(), ErrorKind::Disabled);
    old.release();
    assert_eq!(ann.machines("default").unwrap()[0].owner, "bob");
}

fn a_pinned_id_stays_with_the_elder(url: &str) {
    let (ann, bob) = two_clients(url);
    let pinned = || MachineOptions::new().strategy(strategies::fixed(7));
    let elder = ann.machine(pinned()).unwrap();
    let busy = bob.machine(pinned().wait(Duration::from_secs(1))).unwrap_err();
    assert_eq!(busy.kind(), ErrorKind::Busy, "{busy}");
    assert!(busy.message().contains("ann"), "{busy}");
    assert_eq!(bob.machine(MachineOptions::new().ids(7..=8)).unwrap().id().unwrap(), 8);
    let last_made = elder.next_id().unwrap();
    elder.release();
    assert!(bob.machine(pinned()).unwrap().next_id().unwrap() > last_made);
}
