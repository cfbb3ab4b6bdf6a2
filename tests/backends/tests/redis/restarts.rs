//! Restarts, wipes and clocks.

use std::time::{Duration, Instant};

use fencepost::{ClaimOptions, ErrorKind, MachineOptions, Reason};
use fencepost_backend_tests::{Options, Server, claim_many, eventually};

use crate::{HOME, PATIENCE, connect, hold, patiently, with};

#[test]
fn after_a_restart_without_data_holders_learn_and_tokens_grow() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let lease = hold(&server, &client, "name");
    server.restart_wiped();
    assert_eq!(lease.wait_lost(PATIENCE), Some(Reason::Revoked));
    assert!(client.claim("name", patiently()).unwrap().token() > lease.token());
}

#[test]
fn a_holder_learns_of_a_flush_that_drops_no_connection() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let lease = hold(&server, &client, "name");
    server.admin(&["FLUSHALL"]);
    assert_eq!(lease.wait_lost(PATIENCE), Some(Reason::Revoked));
}

#[test]
fn a_subscription_that_goes_silent_is_replaced() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let proxy = server.proxy();
    let client = connect(proxy.url());
    let lease = hold(&server, &client, "name");
    // A client that holds nothing does not subscribe again.
    let _other = client.claim("other", patiently()).unwrap();
    let subscribers = || server.admin(&["CLIENT", "LIST", "TYPE", "pubsub"]);
    let first = subscribers().split(' ').next().unwrap().to_owned() + " ";
    proxy.blackhole();
    assert_eq!(lease.validate().unwrap_err().kind(), ErrorKind::Unavailable);
    // Unannounced, so that only asking again can reveal it.
    server.admin(&["DEL", &format!("{HOME}:lease:name")]);
    proxy.heal();
    assert_eq!(lease.wait_lost(PATIENCE), Some(Reason::Revoked));
    eventually("a new subscriber", || subscribers().lines().any(|line| !line.starts_with(&first)));
}

#[test]
fn leases_survive_a_crash_with_an_append_only_file() {
    let durable = Options::new().args(&["--appendonly", "yes", "--appendfsync", "always"]);
    let Some(server) = Server::start("redis", durable) else { return };
    let client = connect(server.url());
    let lease = hold(&server, &client, "name");
    let machine = client.machine(MachineOptions::new()).unwrap();
    server.kill();
    server.start_again();
    // The connection is stale and the scripts are gone, and the first request hides both.
    assert!(lease.validate().unwrap());
    assert_eq!(client.machines("default").unwrap()[0].id, machine.id().unwrap());
}

#[test]
fn tokens_grow_when_the_clock_is_behind_the_last_one() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let token = || client.claim("name", patiently()).unwrap().token();
    // What the server would hold had its clock stepped back a day since the last grant.
    let last = token() + 24 * 3600 * 1_000_000;
    server.admin(&["HSET", HOME, "source", &last.to_string()]);
    assert_eq!([token(), token()], [last + 1, last + 2]);
}

#[test]
fn restart_grace_grants_nothing_while_it_lasts() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(&with(server.url(), "restart_grace=1h"));
    let refuses = || {
        let name = client.claim("name", ClaimOptions::new().supersede(true)).unwrap_err();
        let id = client.machine(MachineOptions::new().wait(Duration::ZERO)).unwrap_err();
        for error in [name, id] {
            assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
            assert!(error.message().contains("restart_grace"), "{error}");
        }
        assert_eq!(client.list("").unwrap(), []);
        assert!(client.machines("default").unwrap().is_empty());
    };
    refuses();
    server.admin(&["HINCRBY", HOME, "since", "-3600001"]);
    let lease = client.claim("name", patiently()).unwrap();

    server.restart();
    client.machine(MachineOptions::new()).unwrap().release();

    server.restart_wiped();
    refuses();
    assert_eq!(lease.wait_lost(PATIENCE), Some(Reason::Revoked));
}

#[test]
fn a_waiter_sits_out_the_grace_even_if_the_clock_steps_back() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(&with(server.url(), "restart_grace=1500ms"));
    let started = Instant::now();
    client.claim("name", patiently()).unwrap().release();
    assert!(started.elapsed() >= Duration::from_millis(1500));
    server.admin(&["HINCRBY", HOME, "since", "86400000"]);
    client.claim("name", patiently()).unwrap().release();
}

#[test]
fn a_token_passes_the_names_record_even_if_the_source_is_behind_it() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let first = client.claim("name", patiently().min_token(8_000_000_000_000_000)).unwrap();
    server.admin(&["HDEL", HOME, "floor:name"]);
    let second = client.claim("name", patiently().supersede(true)).unwrap();
    assert_eq!(second.token(), first.token() + 1);
}

#[test]
fn renewals_cut_back_what_a_fast_clock_wrote() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let add_an_hour = "for _, key in ipairs(redis.call('KEYS', '*:lease:*')) do
          local head, expires, tail = redis.call('GET', key):match('^(1 . . %d+ %S+ )(%d+)(.*)')
          expires = string.format('%.0f', expires + 3600000)
          redis.call('SET', key, head .. expires .. tail, 'PXAT', expires)
        end";
    let ttl = Duration::from_secs(9);
    // One alone, and enough to be renewed in batches.
    for count in [1, 300] {
        let _leases = claim_many(&client, &count.to_string(), count, &patiently().ttl(ttl));
        server.admin(&["EVAL", add_an_hour, "0"]);
        eventually("every expiry to be cut back", || {
            let listed = client.list(&format!("{count}:")).unwrap();
            listed.iter().filter(|it| it.remaining <= ttl).count() == count
        });
    }
}
