use fencepost::{ClaimOptions, ErrorKind, Fence, Reason, testing};

use super::*;

#[test]
fn a_lease_keeps_its_facts_after_it_ends() {
    let client = connect(ClientOptions::new().url("memory:").owner("me")).unwrap();
    let lease = client
        .claim_maintenance("a", "repair", ClaimOptions::new().metadata([("k", "v")]))
        .unwrap();
    let entry = client.holder("a").unwrap().unwrap();
    lease.release();
    assert_eq!((lease.name(), lease.owner(), lease.purpose()), ("a", "me", Some("repair")));
    assert_eq!(
        (entry.token, &entry.metadata, entry.acquired_at_ms),
        (lease.token(), lease.metadata(), lease.acquired_at_ms())
    );
    assert_eq!(
        (lease.remaining(), lease.wait_lost(PATIENCE)),
        (Duration::ZERO, Some(Reason::Released))
    );
    assert!(!client.validate("a", &lease.export()).unwrap());
}

#[test]
fn an_export_is_bound_to_its_name_its_namespace_and_its_store() {
    let open = |url: &str, namespace: &str| {
        connect(ClientOptions::new().url(url).namespace(namespace)).unwrap()
    };
    let (home, next_door, abroad) =
        (open("memory:bound", "x"), open("memory:bound", "y"), open("memory:", "x"));
    let leases =
        [&home, &next_door, &abroad].map(|client| client.claim("a", ClaimOptions::new()).unwrap());
    assert_eq!(leases.each_ref().map(|lease| lease.token()), [1, 1, 1]);

    let exported = leases[0].export();
    for (client, name) in [(&home, "b"), (&next_door, "a"), (&abroad, "a")] {
        assert!(!client.validate(name, &exported).unwrap());
        assert!(!client.release(name, &exported).unwrap());
        assert_eq!(
            client.assert_current(name, &exported, "write").unwrap_err().kind(),
            ErrorKind::FenceLost
        );
    }
    assert!(leases.iter().all(|lease| lease.validate().unwrap()));
    assert!(home.release("a", &format!("\u{feff}{exported}\r\n")).unwrap());
    assert_eq!(leases[0].wait_lost(PATIENCE), Some(Reason::Revoked));
}

#[test]
fn an_export_of_format_1_is_read_and_is_what_is_written() {
    let frozen = include_str!("../../../tests/fixtures/exported-lease-1.json");
    let client =
        connect(ClientOptions::new().url("memory:").namespace("shop").owner("web-1:4242")).unwrap();
    let options = ClaimOptions::new().min_token(41).metadata([("région", "eu \"west\"")]);
    let lease = client.claim_maintenance("billing", "reindex", options).unwrap();

    let mut frozen: serde_json::Value = serde_json::from_str(frozen).unwrap();
    let fresh: serde_json::Value = serde_json::from_str(&lease.export()).unwrap();
    frozen["claim_id"] = fresh["claim_id"].clone();
    assert!(client.validate("billing", &frozen.to_string()).unwrap());
    for time in ["acquired_at_ms", "expires_at_ms"] {
        frozen[time] = fresh[time].as_u64().unwrap().into();
    }
    assert_eq!(frozen, fresh);
}

#[test]
fn a_fence_admits_equal_and_larger_tokens_for_each_name() {
    let fence = Fence::new();
    let admitted = [("a", 5), ("a", 5), ("a", 4), ("b", 1), ("a", 6), ("a", 5)]
        .map(|(name, token)| fence.admit(name, token).is_ok());
    assert_eq!(admitted, [true, true, false, true, true, false]);
    assert_eq!(fence.admit("a", 1).unwrap_err().reason(), Some(Reason::Superseded));
}

#[test]
fn dropping_a_client_leaves_its_leases_and_closing_it_ends_them() {
    let open = || connect(ClientOptions::new().url("memory:closing")).unwrap();
    let survivor = open().claim("a", ClaimOptions::new()).unwrap();
    assert!(survivor.validate().unwrap());

    let client = open();
    let lease = client.claim("b", ClaimOptions::new()).unwrap();
    let machine = client.machine(fencepost::MachineOptions::new()).unwrap();
    let stats = client.stats();
    assert_eq!((stats.leases, stats.machines, stats.acquired), (1, 1, 2));
    assert!(stats.min_remaining.unwrap() <= Duration::from_millis(13_500));
    client.close();
    assert_eq!(lease.reason(), Some(Reason::Released));
    assert_eq!(machine.next_id().unwrap_err().reason(), Some(Reason::Released));
    assert_eq!(client.claim("c", ClaimOptions::new()).unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!((open().list("").unwrap().len(), open().machines("default").unwrap().len()), (1, 0));
}

#[test]
fn keep_on_drop_holds_for_blocking_handles_too() {
    let client = client();
    let claim = fencepost::Client::claim(&client, "a", ClaimOptions::new());
    let mut lease = fencepost::host::block_on(claim).unwrap();
    lease.keep_on_drop();
    drop(fencepost::blocking::Lease::from(lease));
    assert!(client.holder("a").unwrap().is_some());
}

#[test]
fn the_largest_token_can_be_granted_once() {
    let client = client();
    let last =
        client.claim("a", ClaimOptions::new().min_token(fencepost::MAX_TOKEN - 1)).unwrap().token();
    assert_eq!(last, fencepost::MAX_TOKEN);
    assert_eq!(client.claim("a", ClaimOptions::new()).unwrap_err().kind(), ErrorKind::Exhausted);
    assert!(client.claim("b", ClaimOptions::new()).unwrap().token() < 10);
}

#[test]
fn the_testing_module_makes_faults_on_the_spot() {
    let client = client();
    let lease = client.claim("a", ClaimOptions::new()).unwrap();
    testing::lose_lease(&lease, Reason::Expired).unwrap();
    assert_eq!(lease.reason(), Some(Reason::Expired));
    let again = client.claim("a", ClaimOptions::new()).unwrap();

    testing::set_unavailable(&client, true).unwrap();
    assert_eq!(again.assert_current("write").unwrap_err().reason(), Some(Reason::Unverifiable));
    testing::set_unavailable(&client, false).unwrap();
    again.assert_current("write").unwrap();
}

#[tokio::test]
async fn a_blocked_runtime_costs_no_lease() {
    let client = fencepost::connect(ClientOptions::new().url("memory:")).unwrap();
    let lease = client.claim("a", ClaimOptions::new().ttl(Duration::from_secs(2))).await.unwrap();
    let (send, renewals) = std::sync::mpsc::channel();
    client.on_event(move |event| send.send(event.kind).unwrap_or_default());
    // This blocks the test's only executor thread for three TTLs.
    for _ in 0..9 {
        assert_eq!(renewals.recv_timeout(PATIENCE), Ok(fencepost::EventKind::Renewed));
    }
    assert!(lease.validate().await.unwrap());
}
