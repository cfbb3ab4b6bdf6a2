//! The suite that every backend passes, and what it leaves in etcd.

use std::time::Duration;

use fencepost::{ClaimOptions, MachineOptions};
use fencepost_backend_tests::{self as suite, Options, Server, eventually};

use crate::{connect, etcd_leases, keys, patiently};

#[test]
fn one_member_behaves() {
    let Some(server) = Server::start("etcd", Options::new()) else { return };
    suite::many_clients_start_at_once(server.url());
    suite::behaves(server.url());
    suite::a_crowd_fills_a_pool(server.url());
}

#[test]
fn three_members_behave() {
    let Some(server) = Server::start("etcd-cluster", Options::new()) else { return };
    suite::behaves(server.url());
}

#[test]
fn survives_network_faults() {
    let Some(server) = Server::start("etcd", Options::new()) else { return };
    suite::survives_network_faults(&server);
}

#[test]
fn storage_returns() {
    let Some(server) = Server::start("etcd", Options::new()) else { return };
    suite::storage_returns(server.url(), 10, || keys(&server) + etcd_leases(&server));
}

#[test]
fn etcd_leases_do_not_pile_up() {
    let Some(server) = Server::start("etcd", Options::new()) else { return };
    let client = connect(server.url());
    let displaced = client.claim("job", patiently().hold_at_least(crate::LONG_TTL)).unwrap();
    client.claim("job", ClaimOptions::new()).unwrap_err();
    let lease = client.claim("job", patiently().supersede(true)).unwrap();
    let machine =
        client.machine(MachineOptions::new().renew_every(Duration::from_secs(1))).unwrap();
    for _ in 0..2 {
        let ceiling = || client.machines("default").unwrap()[0].ceiling_ms;
        let before = ceiling();
        eventually("a renewal", || ceiling() > before);
    }
    drop((displaced, lease, machine));
    eventually("every etcd lease to go", || etcd_leases(&server) == 0);
}
