//! Server settings, and what a claim costs the server.

use std::sync::{Arc, Mutex};

use fencepost::backend::Severity;
use fencepost::host::{LogLevel, on_log};
use fencepost::{ClaimOptions, ClientOptions, ErrorKind};
use fencepost_backend_tests::{Options, Server, eventually};

use crate::{HOME, connect, hold, patiently, validate};

const RISKY: &[&str] = &["--maxmemory-policy", "allkeys-lru"];

/// The warnings about `server` from a client that connects twice.
fn warnings(server: &Server) -> Vec<String> {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let sink = Arc::clone(&heard);
    let _listening = on_log(LogLevel::Debug, move |record| {
        sink.lock().unwrap().push((record.level, record.message.clone()));
    });
    let (client, port) = (connect(server.url()), server.info("port"));
    let lease = hold(server, &client, "name");
    server.admin(&["CLIENT", "KILL", "TYPE", "normal"]);
    assert!(validate(&lease));
    // The log keeps its order, so no warning is still on its way once this claim shows.
    let marker = format!("marker-{port}");
    eventually("the log to catch up", || {
        client.claim(&marker, patiently()).unwrap().release();
        heard.lock().unwrap().iter().any(|(_, message)| message.contains(&marker))
    });
    let heard = heard.lock().unwrap();
    let warnings = heard.iter().filter(|(level, _)| *level == LogLevel::Warning);
    let about_it = warnings.filter(|(_, message)| message.contains(&format!(":{port} has risky")));
    about_it.map(|(_, message)| message.clone()).collect()
}

#[test]
fn risky_settings_get_one_warning_even_where_config_is_forbidden() {
    let Some(server) = Server::start("redis", Options::new().args(RISKY)) else { return };
    for privileges in [["+config", "-info"], ["-config", "+info"]] {
        server.admin(&[&["ACL", "SETUSER", "default"], &privileges[..]].concat());
        let [warning] = &warnings(&server)[..] else { panic!("not one warning") };
        assert!(warning.contains("allkeys-lru") && warning.contains("appendonly"), "{warning}");
    }
    server.admin(&["ACL", "SETUSER", "default", "-config", "-info"]);
    assert_eq!(warnings(&server), [""; 0]);
}

#[test]
fn safe_settings_get_no_warning() {
    let safe = Options::new().args(&["--appendonly", "yes", "--appendfsync", "always"]);
    let Some(server) = Server::start("redis", safe) else { return };
    assert_eq!(warnings(&server), [""; 0]);
    let findings = connect(server.url()).diagnose().unwrap();
    for check in ["server", "privileges", "schema", "waking", "eviction", "durability"] {
        let finding = findings.iter().find(|finding| finding.check == check).unwrap();
        assert_eq!(finding.severity, Severity::Ok, "{finding:?}");
    }
}

#[test]
fn a_full_server_refuses_claims_and_keeps_its_holders() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let lease = hold(&server, &client, "held");
    server.admin(&["CONFIG", "SET", "maxmemory", "1"]);
    let error = client.claim("other", ClaimOptions::new()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    let renewals = client.stats().renewed;
    server.admin(&["CLIENT", "KILL", "TYPE", "pubsub"]);
    eventually("a renewal", || client.stats().renewed > renewals);
    lease.release();
    assert_eq!(client.holder("held").unwrap(), None);
}

#[test]
fn uncontended_leases_share_two_connections_and_publish_nothing() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    let client = connect(server.url());
    let _first = hold(&server, &client, "first");
    let leases: Vec<_> =
        (0..200).map(|n| client.claim(&n.to_string(), patiently()).unwrap()).collect();
    eventually("two connections", || server.admin(&["CLIENT", "LIST"]).lines().count() == 2 + 1);
    drop(leases);
    let commands = server.admin(&["INFO", "commandstats"]);
    assert!(commands.contains("cmdstat_del:calls=200,"), "{commands}");
    assert!(!commands.contains("cmdstat_publish"), "{commands}");
}

#[test]
fn listing_pages_through_other_keys_and_takes_a_prefix_as_data() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&["EVAL", "for n = 1, 20000 do redis.call('SET', 'cache:' .. n, n) end", "0"]);
    let options = ClientOptions::new().url(server.url()).namespace("[d]*\\");
    let (client, neighbour) =
        (fencepost::blocking::connect(options).unwrap(), connect(server.url()));
    let _theirs = neighbour.claim("a*", patiently()).unwrap();
    let names = ["a*", "a?", "a[b]", "a\\", "ab"];
    let _ours = names.map(|name| client.claim(name, patiently()).unwrap());
    let list =
        |prefix| client.list(prefix).unwrap().into_iter().map(|it| it.name).collect::<Vec<_>>();
    assert_eq!(list("a"), names);
    for name in names {
        assert_eq!(list(name), [name]);
    }
    assert!(!server.admin(&["INFO", "commandstats"]).contains("cmdstat_keys"));
}

#[test]
fn a_replica_never_says_yes() {
    let Some(primary) = Server::start("redis", Options::new()) else { return };
    // A primary that never answers: the demoted server keeps its data, and so could say yes.
    primary.pause();
    for read_only in ["yes", "no"] {
        let options = Options::new().args(&["--replica-read-only", read_only]);
        let Some(server) = Server::start("redis", options) else { return };
        let client = connect(server.url());
        let lease = hold(&server, &client, "name");
        server.admin(&["REPLICAOF", "127.0.0.1", &primary.info("port")]);
        assert_eq!(server.admin(&["EXISTS", &format!("{HOME}:lease:name")]), "1");
        for _connected_and_then_afresh in 0..2 {
            assert_eq!(lease.validate().unwrap_err().kind(), ErrorKind::Unavailable);
            let error = client.claim("other", ClaimOptions::new()).unwrap_err();
            assert!(error.message().contains("replica"), "{error}");
        }
        server.admin(&["REPLICAOF", "NO", "ONE"]);
        assert!(validate(&lease));
    }
}
