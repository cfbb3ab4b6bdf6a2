//! TLS, passwords and privileges.

use fencepost::Reason;
use fencepost::backend::Severity;
use fencepost_backend_tests::{self as suite, Options, Server};

use crate::{PATIENCE, connect, patiently, with};

const MANUAL: &str = include_str!("../../../../docs/backends/redis.md");

/// The command that creates the user `fencepost`, as the manual gives it.
pub(crate) fn documented_user() -> Vec<&'static str> {
    let line = MANUAL.lines().find(|line| line.starts_with("ACL SETUSER fencepost "));
    line.unwrap().split(' ').collect()
}

/// `url` with these credentials in place of its own.
pub(crate) fn as_user(url: &str, credentials: &str) -> String {
    let (scheme, rest) = url.split_once("://").unwrap();
    format!("{scheme}://{credentials}@{}", rest.rsplit_once('@').map_or(rest, |(_, rest)| rest))
}

fn tls_and_a_password(kind: &str) {
    let Some(server) = Server::start(kind, Options::new().tls().password()) else { return };
    let (url, password) = (server.url(), server.info("password"));
    suite::passes_the_kit(url);

    let wrong_password = as_user(url, &format!("{}:not-the-password", server.info("user")));
    let error = suite::is_refused(&wrong_password, &["not-the-password"]);
    assert!(error.message().contains("user and password"), "{error}");
    suite::is_refused(&as_user(url, ""), &[]);

    let (bare, _) = url.split_once('?').unwrap();
    let wrong_ca = with(bare, &format!("ssl_ca_certs={}", server.info("other_ca_file")));
    let error = suite::is_refused(&wrong_ca, &[&password]);
    assert!(error.message().contains("certificate"), "{error}");
    suite::is_refused(bare, &[&password]);
    connect(&with(bare, "ssl_cert_reqs=CERT_NONE"))
        .claim("unchecked", patiently())
        .unwrap()
        .release();

    server.stop();
    suite::is_unavailable(url, &[&password]);
}

#[test]
fn redis_with_tls_and_a_password() {
    tls_and_a_password("redis");
}

#[test]
fn valkey_with_tls_and_a_password() {
    tls_and_a_password("valkey");
}

#[test]
fn sentinel_with_tls_and_a_password() {
    tls_and_a_password("redis-sentinel");
}

#[test]
fn cluster_with_tls_and_a_password() {
    tls_and_a_password("redis-cluster");
}

#[test]
fn a_client_certificate_is_presented() {
    let Some(server) = Server::start("redis", Options::new().tls()) else { return };
    server.admin(&["CONFIG", "SET", "tls-auth-clients", "yes"]);
    let dir = server.info("dir");
    for (cert, key) in [("cert", "key"), ("ssl_certfile", "ssl_keyfile")] {
        let url = with(server.url(), &format!("{cert}={dir}/server.crt&{key}={dir}/server.key"));
        assert!(connect(&url).claim("name", patiently()).unwrap().validate().unwrap());
    }
    let error = suite::is_refused(server.url(), &[]);
    assert!(error.message().contains("cert="), "{error}");
}

#[test]
fn a_password_without_a_user_logs_in() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&["CONFIG", "SET", "requirepass", "p@ss/word"]);
    for url in
        [as_user(server.url(), ":p%40ss%2Fword"), with(server.url(), "password=p%40ss%2Fword")]
    {
        assert!(connect(&url).claim("name", patiently()).unwrap().validate().unwrap());
    }
}

#[test]
fn the_documented_privileges_are_enough() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&documented_user());
    let url = as_user(server.url(), "fencepost:PASSWORD").replace("/0", "/3");
    suite::passes_the_kit(&url);
    assert_eq!(server.admin(&["DBSIZE"]), "0");
    assert!(server.admin(&["INFO", "keyspace"]).contains("db3:"));
    for finding in connect(&url).diagnose().unwrap() {
        if matches!(finding.check.as_str(), "privileges" | "waking" | "schema") {
            assert_eq!(finding.severity, Severity::Ok, "{finding:?}");
        }
    }
}

#[test]
fn a_missing_privilege_is_named() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&[documented_user(), vec!["-hset"]].concat());
    let url = as_user(server.url(), "fencepost:PASSWORD");
    let error = suite::is_refused(&url, &["PASSWORD"]);
    assert!(error.message().contains(&documented_user()[5..].join(" ")), "{error}");
    let findings = connect(&url).diagnose().unwrap();
    let finding = findings.iter().find(|finding| finding.check == "privileges").unwrap();
    assert_eq!(
        (finding.severity, &*finding.message),
        (Severity::Error, "the user may not run HSET")
    );
}

#[test]
fn without_channels_waiters_poll_and_holders_still_notice_a_wipe() {
    let Some(server) = Server::start("redis", Options::new()) else { return };
    server.admin(&[documented_user(), vec!["resetchannels"]].concat());
    let client = connect(&as_user(server.url(), "fencepost:PASSWORD"));
    let first = client.claim("name", patiently()).unwrap();
    let second = std::thread::scope(|scope| {
        let waiter = scope.spawn(|| client.claim("name", patiently()).unwrap());
        suite::eventually("a conflict", || client.stats().conflicts > 0);
        first.release();
        waiter.join().unwrap()
    });
    let third = client.claim("name", patiently().supersede(true)).unwrap();
    assert!(!second.validate().unwrap());

    let findings = client.diagnose().unwrap();
    let waking = findings.iter().find(|finding| finding.check == "waking").unwrap();
    assert_eq!(waking.severity, Severity::Warning);

    server.admin(&["FLUSHALL"]);
    assert_eq!(third.wait_lost(PATIENCE), Some(Reason::Revoked));
}
