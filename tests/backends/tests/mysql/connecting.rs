//! URLs, TLS, passwords and finding the primary.

use fencepost::ErrorKind;
use fencepost_backend_tests::{self as suite, Server};

use crate::NOT_OFFERED;
use crate::sql::{
    self, assert_invalid, assert_refused, connect, patient, with_login, with_query, works,
};

#[test]
fn a_bad_url_is_refused_before_any_io() {
    for (query, mention) in [
        ("ssl-mode=yes", "VERIFY_IDENTITY"),
        ("ssl-mode=VERIFY_CA", "needs ssl-ca"),
        ("ssl-cert=client.pem", "ssl-key"),
        ("enable-cleartext-plugin=true", "REQUIRED"),
        ("socket=relative", "absolute"),
        ("useSSL=maybe", "true or false"),
        ("sslmod=REQUIRED", "unknown parameter"),
    ] {
        assert_invalid(&format!("mysql://me@127.0.0.1/db?{query}"), mention);
    }
    assert_invalid("mysql://me@127.0.0.1", "database");
    assert_invalid("mysql://me@/db", "host");
}

pub(crate) fn takes_urls_as_people_write_them(server: &Server) {
    let (port, dir) = (server.info("port"), server.info("dir"));
    for url in [
        format!("mariadb://fencepost@localhost:{port}/fencepost\n"),
        format!("mysql+pymysql://fencepost@127.0.0.1:{port}/fencepost?charset=utf8mb4"),
        format!("mysql://fencepost@/fencepost?unix_socket={dir}/socket"),
        with_query(server.url(), "reconnect=true&connection_limit=1&connect_timeout=10"),
        with_query(server.url(), "useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC"),
    ] {
        works(&url);
    }
    assert_refused(&server.url().replace(&format!("{port}/"), &format!("{port}/no_")), &[], "no_");

    // Without TLS or a cached login, caching_sha2_password takes an RSA exchange.
    server.admin(&[
        "CREATE USER few IDENTIFIED BY 'p@ss word' WITH MAX_USER_CONNECTIONS 3",
        "GRANT ALL ON fencepost.* TO few",
    ]);
    let limited = with_query(&with_login(server.url(), "few:p%40ss%20word"), "ssl-mode=DISABLED");
    sql::makes_do_with_few_connections(&limited);
}

pub(crate) fn tls_and_passwords(server: &Server) {
    let (ca, other_ca) = (server.info("ca_file"), server.info("other_ca_file"));
    let (password, dir) = (server.info("password"), server.info("dir"));
    suite::passes_the_kit_without(server.url(), NOT_OFFERED);
    for query in [
        "".to_owned(),
        "ssl-mode=REQUIRED".to_owned(),
        "sslaccept=accept_invalid_certs".to_owned(),
        format!("ssl-mode=required&ssl-ca={other_ca}"),
        format!("ssl-mode=VERIFY_CA&ssl-ca={ca}"),
        format!("ssl_ca={ca}&ssl_verify_cert=true&ssl_verify_identity=true"),
    ] {
        works(&with_query(server.url(), &query));
    }
    for (query, mention) in [
        ("ssl-mode=DISABLED".to_owned(), "ssl-mode"),
        (format!("ssl-ca={other_ca}"), "certificate"),
        (format!("ssl-mode=VERIFY_IDENTITY&ssl-ca={other_ca}"), "certificate"),
        (format!("ssl-ca={ca}.absent"), "absent"),
        ("sslaccept=strict".to_owned(), "certificate"),
        (r#"ssl={"rejectUnauthorized":true}"#.to_owned(), "certificate"),
    ] {
        assert_refused(&with_query(server.url(), &query), &[&password], mention);
    }

    let wrong = with_login(server.url(), "fencepost:not-the-password");
    assert_refused(&wrong, &["not-the-password"], "password");

    server.admin(&["ALTER USER fencepost REQUIRE X509"]);
    assert_refused(server.url(), &[&password], "denied");
    works(&format!("{}&ssl-cert={dir}/server.crt&ssl-key={dir}/server.key", server.url()));

    server.admin(&["ALTER USER fencepost REQUIRE NONE"]);
    sql::misname(server);
    assert_refused(server.url(), &[&password], "not valid for name");
    works(&server.url().replace("VERIFY_IDENTITY", "VERIFY_CA"));

    server.stop();
    suite::is_unavailable(server.url(), &[&password]);
}

pub(crate) fn a_replica_never_says_yes(server: &Server) {
    // An administrator may write to a read-only server, so only fencepost's own check stops it.
    let client = connect(&server.info("admin_url"));
    let lease = client.claim("moved", patient()).unwrap();
    server.admin(&["SET GLOBAL read_only = ON"]);
    for error in
        [lease.validate().unwrap_err(), client.release("moved", &lease.export()).unwrap_err()]
    {
        assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
        assert!(error.message().contains("primary"), "{error}");
    }
    server.admin(&["SET GLOBAL read_only = OFF"]);
    assert!(lease.validate().unwrap());
}
