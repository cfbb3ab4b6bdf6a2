//! URLs, TLS, passwords and finding the primary.

use fencepost::ErrorKind;
use fencepost_backend_tests::{self as suite, Options, Server};

use crate::sql::{
    self, assert_invalid, assert_refused, connect, count, patient, with_login, with_query, works,
};
use crate::{Psql, start};

#[test]
fn a_bad_url_is_refused_before_any_io() {
    for (query, mention) in [
        ("sslmode=yes", "verify-full"),
        ("sslmode=require&sslrootcert=system", "verify-full"),
        ("sslnegotiation=direct", "sslmode=require"),
        ("target_session_attrs=standby", "primary"),
        ("connect_timeout=soon", "whole number"),
        ("pool_size=0", "whole number"),
        ("port=1,2", "one for each host"),
        ("host=,a", "empty"),
        ("schema=a&currentSchema=b", "same parameter"),
        ("sslmod=require", "unknown parameter"),
    ] {
        assert_invalid(&format!("postgres://me@127.0.0.1/db?{query}"), mention);
    }
    assert_invalid("postgres:db", "postgres://");
}

#[test]
fn takes_urls_as_people_write_them() {
    let Some(server) = start() else { return };
    let (port, dir) = (server.info("port"), server.info("dir"));
    let escaped_dir = dir.replace('/', "%2F");
    for url in [
        format!("postgresql://fencepost@localhost:{port}\n"),
        format!("postgresql+psycopg://fencepost@127.0.0.1:{port}/fencepost?connect_timeout=10"),
        format!("postgres://fencepost@{escaped_dir}:{port}/fencepost?sslmode=verify-full"),
        format!("postgres:///fencepost?host={dir}&port={port}&user=fencepost"),
        format!(
            "postgres://?host={dir}/none,127.0.0.1&port={port}&user=fencepost&dbname=fencepost"
        ),
        with_query(
            server.url(),
            "sslmode=allow&target_session_attrs=read-write&keepalives_idle=30",
        ),
        with_query(
            server.url(),
            "pgbouncer=true&connection_limit=1&schema=public&supa=base-pooler.x",
        ),
    ] {
        works(&url);
    }
    assert_refused(&with_query(server.url(), "sslmode=require"), &[], "TLS");
    assert_refused(&with_query(server.url(), "dbname=absent"), &[], "absent");
}

fn checks_tls_and_passwords(server: &Server) {
    let (ca, other_ca) = (server.info("ca_file"), server.info("other_ca_file"));
    let password = server.info("password");
    let url = |query: &str| with_query(server.url(), query);
    for query in [
        "sslmode=allow".to_owned(),
        "sslmode=prefer".to_owned(),
        "sslmode=require".to_owned(),
        format!("sslmode=require&sslrootcert={ca}"),
        format!("sslmode=verify-ca&sslrootcert={ca}"),
        format!("sslmode=verify-full&sslrootcert={}/server.crt", server.info("dir")),
    ] {
        works(&url(&query));
    }
    for (query, mention) in [
        ("sslmode=disable".to_owned(), "sslmode"),
        (format!("sslmode=require&sslrootcert={other_ca}"), "certificate"),
        (format!("sslmode=verify-ca&sslrootcert={other_ca}"), "certificate"),
        (format!("sslmode=verify-full&sslrootcert={other_ca}"), "certificate"),
        (format!("sslmode=verify-full&sslrootcert={ca}.absent"), "absent"),
        ("sslrootcert=system".to_owned(), "certificate"),
    ] {
        assert_refused(&url(&query), &[&password], mention);
    }
    // 127.0.0.1 to the resolver, and no name at all to TLS.
    assert_refused(&server.url().replace("127.0.0.1", "127.1"), &[&password], "name");
    let wrong = with_login(server.url(), "fencepost:not-the-password");
    assert_refused(&wrong, &["not-the-password"], "password");
    assert_refused(&with_login(server.url(), "fencepost"), &[], "password");

    sql::misname(server);
    assert_refused(server.url(), &[&password], "not valid for name");
    works(&server.url().replace("verify-full", "verify-ca"));
}

#[test]
fn tls_and_passwords() {
    let Some(server) = Server::start("postgres", Options::new().tls().password()) else { return };
    suite::passes_the_kit(&format!("{}&channel_binding=require", server.url()));
    checks_tls_and_passwords(&server);

    // The server's certificate names localhost, so it also serves as that role's own.
    let dir = server.info("dir");
    std::fs::write(
        format!("{dir}/hba.conf"),
        "local all all trust\nhostssl all all 127.0.0.1/32 cert\n",
    )
    .unwrap();
    let trust = format!("ALTER SYSTEM SET ssl_ca_file = '{dir}/ca.crt'");
    server.admin(&[&trust, "CREATE ROLE localhost LOGIN IN ROLE fencepost"]);
    server.restart();
    let url = with_login(server.url(), "localhost").replace("verify-full", "verify-ca");
    assert_refused(&url, &[], "certificate");
    let identified = format!("{url}&sslcert={dir}/server.crt&sslkey={dir}/server.key");
    works(&identified);
    assert_refused(&format!("{identified}&channel_binding=require"), &[], "channel binding");

    server.stop();
    suite::is_unavailable(server.url(), &[&server.info("password")]);
}

#[test]
fn require_takes_a_certificate_without_extensions() {
    let Some(server) = Server::start("postgres", Options::new().tls()) else { return };
    let openssl = |arguments: &str| sql::openssl(&server, arguments);
    // Before OpenSSL 3.2, this makes an X.509 version 1 certificate.
    let sign = "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -set_serial 2 -out server.crt";
    for key in ["rsa:2048", "ec -pkeyopt ec_paramgen_curve:P-256"] {
        let request = "req -config openssl.cnf -nodes -subj /CN=localhost -keyout server.key";
        openssl(&format!("{request} -out server.csr -newkey {key}"));
        openssl(sign);
        server.restart();
        works(&with_query(server.url(), "sslmode=require"));
        assert_refused(server.url(), &[], "certificate");
    }
}

#[test]
fn tls_and_passwords_through_pgbouncer() {
    let Some(server) = Server::start("pgbouncer", Options::new().tls().password()) else { return };
    checks_tls_and_passwords(&server);
}

#[test]
fn a_standby_never_says_yes_and_the_primary_is_found() {
    let (Some(first), Some(second)) = (start(), start()) else { return };
    let ports = [first.info("port"), second.info("port")];
    let both =
        format!("postgres://fencepost@127.0.0.1:{},127.0.0.1:{}/fencepost", ports[0], ports[1]);
    let (pinned, roaming) = (connect(first.url()), connect(&both));
    let lease = roaming.claim("moved", patient()).unwrap();
    assert!(pinned.validate("moved", &lease.export()).unwrap());

    first.stop();
    std::fs::write(format!("{}/data/standby.signal", first.info("dir")), "").unwrap();
    first.start_again();
    assert_eq!(count(&first, "SELECT count(*) FROM fencepost_leases WHERE pg_is_in_recovery()"), 1);
    let error = pinned.validate("moved", &lease.export()).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unavailable && error.message().contains("standby"),
        "{error}"
    );
    // A pooler can hand a checked connection's next request to a standby.
    let mut app = Psql::open(first.url(), &first);
    for call in [
        format!("assert('moved', {})", lease.token()),
        "holder('default', 'moved')".to_owned(),
        "list('default', '')".to_owned(),
        "read_slots('default', '')".to_owned(),
        "renew('default', 'moved', 0, '', 1)".to_owned(),
        "claim('default', 'moved', '', '', 1, 0, 0, false, false, false)".to_owned(),
    ] {
        let printed = app.run(&format!("SELECT fencepost_{call}"));
        assert!(printed.contains("25006"), "{call}: {printed}");
    }

    let _next = roaming.claim("next", patient()).unwrap();
    assert_eq!(count(&second, "SELECT count(*) FROM fencepost_leases WHERE name = 'next'"), 1);
}

#[test]
fn a_silent_host_is_passed_over() {
    let Some(server) = start() else { return };
    let proxy = server.proxy();
    let (through_proxy, database) = proxy.url().rsplit_once('/').unwrap();
    let url = format!("{through_proxy},127.0.0.1:{}/{database}", server.info("port"));
    let client = connect(&url);
    let lease = client.claim("kept", patient()).unwrap();
    proxy.blackhole();
    suite::eventually("the other host to answer", || lease.validate().is_ok_and(|yes| yes));
    works(&url);
}
