//! What a URL may say. None of this connects.

use fencepost::{ClientOptions, ErrorKind};

#[test]
fn urls_are_accepted_as_people_paste_them() {
    for url in [
        "redis://localhost",
        "redis://localhost/\n",
        "valkey://default:secret@[::1]:6380/15",
        "valkeys://:secret@localhost?db=2&restart_grace=2.5",
        "rediss://localhost/1?db=1&ssl_cert_reqs=none",
        "rediss://localhost?ssl_cert_reqs=CERT_REQUIRED&ssl_check_hostname=False&cert=both.pem",
        "redis+sentinel://me:secret@localhost,127.0.0.1:26380/main/3?sentinel_password=other",
        "rediss+cluster://localhost:7000,localhost:7001/0?ssl_ca_certs=ca.pem&restart_grace=3m",
    ] {
        fencepost::connect(ClientOptions::new().url(url)).unwrap();
    }
}

#[test]
fn a_bad_url_is_refused_with_its_cause() {
    for (url, cause) in [
        ("redis://", "no host"),
        ("redis://:hunter2@localhost/zero", "must be a number"),
        ("redis://localhost/1?db=2", "given twice"),
        ("redis://:hunter2@localhost?password=hunter22", "given twice"),
        ("redis://localhost:1,localhost:2", "several hosts"),
        ("redis://localhost?cacert=ca.pem", "rediss"),
        ("redis://localhost?timeout=1", "unknown parameter"),
        ("redis://localhost?sentinel_password=hunter2", "redis+sentinel://"),
        ("redis://localhost?restart_grace=-1", "restart_grace"),
        ("redis://localhost?restart_grace=nan", "restart_grace"),
        ("redis://localhost?restart_grace=25h", "restart_grace"),
        ("rediss://localhost?ssl_cert_reqs=maybe", "ssl_cert_reqs"),
        ("rediss://localhost?key=client.key", "no cert="),
        ("redis+sentinel://localhost", "no service"),
        ("redis+cluster://localhost/1", "only database 0"),
        ("redis+ring://localhost", "unknown scheme"),
    ] {
        let error = fencepost::connect(ClientOptions::new().url(url)).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidArgument, "{url}");
        assert!(error.message().contains(cause), "{url}: {error}");
        assert!(!error.message().contains("hunter2"), "{error}");
    }
}
