//! A backend that misbehaves gets a clear error, and costs no other lease.

use std::sync::Arc;
use std::time::Duration;

use fencepost::blocking::Client;
use fencepost::conformance::check_backend;
use fencepost::{ClaimOptions, Error, ErrorKind, EventKind, MAX_TOKEN, Reason};

use crate::wrapper::{Mischief, Wrapper, has_its_cause};
use crate::{PATIENCE, block_on, blocking_client_of, client_of, next_event};

const TTL: Duration = Duration::from_secs(3);
const FAULTS: [(Mischief, &str); 3] = [
    (Mischief::Panic, "panicked: on purpose"),
    (Mischief::Hang, "got no answer"),
    (Mischief::Fail, "failed: cannot write"),
];

/// Runs `scenario` beside another lease, which must be renewed again afterwards.
fn beside_a_bystander<T>(scenario: impl FnOnce(&Client, &Arc<Wrapper>) -> T) -> T {
    let backend = Wrapper::new();
    let client = blocking_client_of(backend.clone());
    let bystander = client.claim("bystander", ClaimOptions::new().ttl(TTL)).unwrap();
    let outcome = scenario(&client, &backend);
    let events = client.events();
    loop {
        bystander.check(None).unwrap();
        let event = next_event(&events);
        if (event.kind, event.name.as_str()) == (EventKind::Renewed, "bystander") {
            return outcome;
        }
    }
}

/// Runs `scenario` for a panic, a hang and an error at once, and checks the error that it returns.
fn for_each_fault(method: &str, scenario: fn(&Client, &Arc<Wrapper>, Mischief) -> Error) {
    std::thread::scope(|scope| {
        for (mischief, words) in FAULTS {
            scope.spawn(move || {
                let error =
                    beside_a_bystander(|client, backend| scenario(client, backend, mischief));
                assert!(error.message().contains(&format!("backend.{method} {words}")), "{error}");
                assert_eq!(has_its_cause(&error), matches!(mischief, Mischief::Fail), "{error:?}");
            });
        }
    });
}

#[test]
fn a_faulty_claim_is_named() {
    for_each_fault("claim", |client, backend, mischief| {
        backend.misbehave("claim", mischief);
        let error = client.claim("job", ClaimOptions::new()).unwrap_err();
        let may_pass = matches!(mischief, Mischief::Hang);
        let kind = if may_pass { ErrorKind::Unavailable } else { ErrorKind::BackendError };
        assert_eq!(error.kind(), kind, "{error}");
        error
    });
}

#[test]
fn a_faulty_validate_fails_closed() {
    for_each_fault("validate", |client, backend, mischief| {
        let lease = client.claim("job", ClaimOptions::new()).unwrap();
        backend.misbehave("validate", mischief);
        let error = lease.assert_current("state_commit").unwrap_err();
        assert_eq!(error.reason(), Some(Reason::Unverifiable), "{error}");
        assert!(lease.held());
        error
    });
}

#[test]
fn a_faulty_renew_lets_the_guard_close() {
    for_each_fault("renew", |client, backend, mischief| {
        backend.misbehave("renew", mischief);
        let events = client.events();
        let lease = client.claim("job", ClaimOptions::new().ttl(TTL)).unwrap();
        let _next = client.claim("job", ClaimOptions::new().wait(PATIENCE)).unwrap();
        assert_eq!(lease.reason(), Some(Reason::Expired));
        let mut events = std::iter::repeat_with(|| next_event(&events));
        events.find(|event| event.kind == EventKind::Lost).unwrap().cause.unwrap()
    });
}

#[test]
fn a_faulty_release_still_returns() {
    for (mischief, _) in FAULTS {
        beside_a_bystander(|client, backend| {
            backend.misbehave("release", mischief);
            let lease = client.claim("job", ClaimOptions::new()).unwrap();
            block_on(fencepost::Lease::release(&lease));
            assert_eq!(lease.reason(), Some(Reason::Released));
        });
    }
}

#[test]
fn a_malformed_grant_is_refused() {
    let grants = [
        (Mischief::Tamper(|grant| grant.name = "other".into()), "a grant of \"other\""),
        (Mischief::Tamper(|grant| grant.token = 100), "token 100,"),
        (Mischief::Tamper(|grant| grant.token = 0), "token 0,"),
        (Mischief::Tamper(|grant| grant.token = MAX_TOKEN + 1), "token 9007199254740992,"),
        (Mischief::Tamper(|grant| grant.ttl = Some(Duration::from_millis(500))), "a TTL of 500ms"),
    ];
    beside_a_bystander(|client, backend| {
        for (mischief, words) in grants {
            backend.misbehave("claim", mischief);
            let options = ClaimOptions::new().min_token(100).wait(PATIENCE);
            let error = client.claim(words, options).unwrap_err();
            assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
            assert!(
                error.message().contains(&format!("backend.claim returned {words}")),
                "{error}"
            );
        }
    });
}

#[test]
fn a_refused_grant_is_given_back() {
    let backend = Wrapper::new();
    backend.misbehave("claim", Mischief::Tamper(|grant| grant.ttl = Some(Duration::ZERO)));
    blocking_client_of(backend.clone()).claim("job", ClaimOptions::new()).unwrap_err();
    assert_eq!(backend.store.names_in_use(), 0);
}

#[test]
fn a_grant_that_does_not_validate_is_refused() {
    let backend = Wrapper::new();
    backend.misbehave("claim", Mischief::Tamper(|grant| grant.token += 1));
    let error = blocking_client_of(backend).claim("job", ClaimOptions::new()).unwrap_err();
    assert!(error.message().contains("backend.validate denied the grant"), "{error}");
}

#[test]
fn the_kit_reports_a_fault_as_a_failure() {
    let reports = FAULTS.map(|(mischief, _)| async move {
        let backend = Wrapper::new();
        backend.misbehave("renew", mischief);
        check_backend(&client_of(backend)).await.unwrap()
    });
    for (report, (_, words)) in block_on(futures_util::future::join_all(reports)).iter().zip(FAULTS)
    {
        let reason = report.outcome("renewal").unwrap().reason().unwrap();
        assert!(reason.contains(&format!("backend.renew {words}")), "{report}");
        assert_eq!(report.outcome("exclusion").unwrap().as_str(), "passed");
    }
}
