//! Ownership from claim to end, between two clients.

use std::pin::pin;
use std::thread;
use std::time::{Duration, Instant};

use fencepost::host::block_for;
use fencepost::{ClaimOptions, ErrorKind, EventKind, Reason};

use crate::support::{BRIEF, PATIENCE, eventually, lasting, side_by_side, two_clients};

/// Claims, waits, supersedes, revokes, exports, lists, watches, renews and cancels through `Client`.
pub fn life_cycle(url: &str) {
    side_by_side(
        url,
        &[
            a_waiter_follows_the_holder,
            the_holder_hears_why_it_lost,
            an_export_works_elsewhere,
            others_see_the_holders,
            a_lease_survives_three_ttls,
            a_release_beats_a_renewal,
            a_cancelled_claim_frees_the_name,
        ],
    );
}

fn a_waiter_follows_the_holder(url: &str) {
    let (ann, bob) = two_clients(url);
    let first = ann.claim("job", lasting().metadata([("zone", "north")])).unwrap();
    first.assert_current("state_commit").unwrap();
    for rival in [&ann, &bob] {
        let busy = rival.claim("job", lasting()).unwrap_err();
        assert_eq!(busy.kind(), ErrorKind::Busy, "{busy}");
        let holder = busy.holder().expect("Busy names the holder");
        assert_eq!((holder.owner.as_str(), holder.token), ("ann", first.token()));
        assert_eq!(holder.metadata["zone"], "north");
    }
    let events = bob.events();
    thread::scope(|scope| {
        let waiter = scope.spawn(|| bob.claim("job", lasting().wait(PATIENCE)).unwrap());
        let refusal = block_for(pin!(events.next()), PATIENCE).unwrap();
        assert_eq!(refusal.kind, EventKind::Conflict);
        first.release();
        assert!(waiter.join().unwrap().token() > first.token());
    });
    assert_eq!(first.reason(), Some(Reason::Released));
}

fn the_holder_hears_why_it_lost(url: &str) {
    let (ann, bob) = two_clients(url);
    // Where there is a watch, no renewal comes in time to bring the news.
    let options = if ann.capabilities().watch { lasting() } else { lasting().ttl(BRIEF * 2) };
    let old = ann.claim("superseded", options.clone()).unwrap();
    let new = bob.claim("superseded", lasting().supersede(true)).unwrap();
    assert_eq!(old.wait_lost(PATIENCE), Some(Reason::Superseded));
    assert!(new.token() > old.token());
    old.release();
    assert!(new.validate().unwrap());

    let revoked = ann.claim("revoked", options).unwrap();
    assert!(bob.revoke("revoked").unwrap());
    assert_eq!(revoked.wait_lost(PATIENCE), Some(Reason::Revoked));
    assert!(!bob.revoke("revoked").unwrap());
    assert!(bob.claim("revoked", lasting()).unwrap().token() > revoked.token());
}

fn an_export_works_elsewhere(url: &str) {
    let (ann, bob) = two_clients(url);
    let options = if ann.capabilities().watch { lasting() } else { lasting().ttl(BRIEF * 2) };
    let lease = ann.claim("job", options).unwrap();
    let exported = lease.export();
    bob.assert_current("job", &exported, "state_commit").unwrap();
    assert!(!bob.validate("other", &exported).unwrap());
    assert!(bob.release("job", &exported).unwrap());
    assert_eq!(lease.wait_lost(PATIENCE), Some(Reason::Revoked));

    let next = bob.claim("job", lasting()).unwrap();
    assert!(!bob.validate("job", &exported).unwrap());
    assert!(!bob.release("job", &exported).unwrap());
    assert!(next.validate().unwrap());
}

fn others_see_the_holders(url: &str) {
    let (ann, bob) = two_clients(url);
    let mut watch = fencepost::Client::watch(&bob, "shard/1").unwrap();
    let mut next_token = || {
        let seen = block_for(pin!(watch.next()), PATIENCE).expect("the watch saw no change");
        seen.unwrap().map(|entry| entry.token)
    };
    assert_eq!(next_token(), None);
    let _repair = ann.claim_maintenance("shard/2", "repair", lasting()).unwrap();
    let _unrelated = ann.claim("shards", lasting()).unwrap();
    let lease = ann.claim("shard/1", lasting()).unwrap();
    assert_eq!(next_token(), Some(lease.token()));

    let listed = bob.list("shard/").unwrap();
    let facts: Vec<_> = listed.iter().map(|it| (it.name.as_str(), it.purpose.as_deref())).collect();
    assert_eq!(facts, [("shard/1", None), ("shard/2", Some("repair"))]);
    let holder = bob.holder("shard/1").unwrap().unwrap();
    assert_eq!((holder.token, holder.acquired_at_ms), (lease.token(), lease.acquired_at_ms()));
    assert!((PATIENCE * 5..PATIENCE * 11).contains(&holder.remaining), "{holder:?}");

    lease.release();
    assert_eq!(next_token(), None);
    assert_eq!(bob.holder("shard/1").unwrap(), None);
}

fn a_lease_survives_three_ttls(url: &str) {
    let (ann, bob) = two_clients(url);
    let lease = ann.claim("job", ClaimOptions::new().ttl(BRIEF).wait(PATIENCE)).unwrap();
    let refused = bob.claim("job", lasting().wait(BRIEF * 3)).unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Busy, "{refused}");
    lease.assert_current("state_commit").unwrap();
    assert_eq!(bob.holder("job").unwrap().unwrap().token, lease.token());
}

/// Each release is sent just as its lease's first renewal is due, a little sooner or later.
fn a_release_beats_a_renewal(url: &str) {
    let (ann, bob) = two_clients(url);
    let ttl = Duration::from_secs(12);
    let race = |offset_ms: u64| {
        let name = format!("job-{offset_ms}");
        let due = Instant::now() + ttl / 3 - Duration::from_millis(4);
        let lease = ann.claim(&name, ClaimOptions::new().ttl(ttl)).unwrap();
        thread::sleep((due + Duration::from_millis(offset_ms)) - Instant::now());
        lease.release();
        // Less than the lease had left.
        let next = bob.claim(&name, lasting().wait(ttl / 2)).unwrap();
        assert!(next.token() > lease.token() && next.validate().unwrap());
    };
    thread::scope(|scope| {
        for offset_ms in [0, 3, 4, 5, 6, 9] {
            scope.spawn(move || race(offset_ms));
        }
    });
}

fn a_cancelled_claim_frees_the_name(url: &str) {
    let (ann, bob) = two_clients(url);
    // The claim is sent, and its caller never comes back for the answer.
    let mut attempts = (0..).map(|attempt| format!("job-{attempt}"));
    let name = attempts.find(|name| {
        let mut claim = Box::pin(fencepost::Client::claim(&ann, name, lasting()));
        let mut context = std::task::Context::from_waker(std::task::Waker::noop());
        let is_pending = claim.as_mut().poll(&mut context).is_pending();
        if is_pending {
            eventually("the store grants the claim", || bob.holder(name).unwrap().is_some());
        }
        is_pending
    });
    let _next = bob.claim(&name.unwrap(), lasting().wait(PATIENCE)).unwrap();
}
