//! Restarts, leader changes, silent members and compaction.

use std::time::Duration;

use fencepost::blocking::Lease;
use fencepost::{ClaimOptions, ErrorKind, MachineOptions, Reason};
use fencepost_backend_tests::{Options, Server};

use crate::{PATIENCE, connect, patiently};

const TTL: Duration = Duration::from_secs(15);

/// The cluster's URL, with its leader first so that the client picks it.
fn leader_first(server: &Server) -> String {
    let (leader, nodes) = (server.leader(), server.info_json()["nodes"].as_object().unwrap());
    let mut nodes: Vec<_> = nodes.iter().collect();
    nodes.sort_by_key(|(name, _)| **name != leader);
    let hosts: Vec<_> = nodes.iter().map(|(_, port)| format!("127.0.0.1:{port}")).collect();
    format!("etcd://{}", hosts.join(","))
}

fn outlives_its_ttl(lease: &Lease) {
    assert_eq!(lease.wait_lost(TTL), None);
    assert!(lease.validate().unwrap());
}

#[test]
fn leases_outlive_the_leader() {
    let Some(server) = Server::start("etcd-cluster", Options::new()) else { return };
    let client = connect(&leader_first(&server));
    let lease = client.claim("job", patiently().ttl(TTL)).unwrap();
    let watched = client.claim("watched", patiently()).unwrap();
    let machine = client.machine(MachineOptions::new().ids(0..=0)).unwrap();
    server.failover();
    outlives_its_ttl(&lease);

    let rival = connect(server.url());
    assert_eq!(rival.claim("job", ClaimOptions::new()).unwrap_err().kind(), ErrorKind::Busy);
    let full = rival.machine(MachineOptions::new().ids(0..=0).wait(Duration::ZERO)).unwrap_err();
    assert_eq!(full.kind(), ErrorKind::Exhausted);
    machine.next_id().unwrap();
    let successor = rival.claim("watched", patiently().supersede(true)).unwrap();
    assert!(successor.token() > watched.token());
    assert_eq!(watched.wait_lost(PATIENCE), Some(Reason::Superseded));
}

#[test]
fn a_member_that_goes_silent_is_left() {
    let Some(server) = Server::start("etcd-cluster", Options::new()) else { return };
    let url = leader_first(&server);
    let lease = connect(&url).claim("job", patiently().ttl(TTL)).unwrap();
    server.node(&server.leader()).pause();
    outlives_its_ttl(&lease);
    assert_eq!(connect(&url).holder("job").unwrap().unwrap().token, lease.token());
}

#[test]
fn a_member_without_a_quorum_confirms_nothing() {
    let Some(server) = Server::start("etcd-cluster", Options::new()) else { return };
    let lease = connect(&leader_first(&server)).claim("job", patiently().ttl(TTL / 3)).unwrap();
    let leader = server.leader();
    for name in ["node0", "node1", "node2"].into_iter().filter(|&name| name != leader) {
        server.node(name).kill();
    }
    assert!(!lease.validate().unwrap_or(false));
    assert_eq!(lease.wait_lost(PATIENCE), Some(Reason::Expired));
}

#[test]
fn a_crash_keeps_leases_and_tokens() {
    let Some(server) = Server::start("etcd", Options::new().password()) else { return };
    let client = connect(server.url());
    let lease = client.claim("kept", patiently()).unwrap();
    let released = client.claim("released", patiently()).unwrap().token();
    server.kill();
    server.start_again();
    assert!(lease.validate().unwrap());
    assert!(client.claim("released", patiently()).unwrap().token() > released);
}

#[test]
fn a_watch_survives_compaction_and_tokens_survive_deletion() {
    let Some(server) = Server::start("etcd", Options::new()) else { return };
    let proxy = server.proxy();
    let client = connect(proxy.url());
    let [missed, later] = ["missed", "later"].map(|name| client.claim(name, patiently()).unwrap());
    proxy.refuse();
    server.admin(&["del", "fencepost/default/name/live/missed"]);
    let put = server.admin(&["put", "other", "key", "-w", "json"]);
    let put: serde_json::Value = serde_json::from_str(&put).unwrap();
    server.admin(&["compact", "--physical", &put["header"]["revision"].to_string()]);
    proxy.heal();
    assert_eq!(missed.wait_lost(PATIENCE), Some(Reason::Revoked));

    assert!(later.held());
    server.admin(&["del", "--prefix", "fencepost/"]);
    assert_eq!(later.wait_lost(PATIENCE), Some(Reason::Revoked));
    assert!(client.claim("later", patiently()).unwrap().token() > later.token());
}
