//! The stored format is frozen. Never edit the fixture: a new format gets a new file.

use fencepost::ErrorKind;
use fencepost_backend_tests::{
    Options, Server, reads_the_whole_fixture, refuses_the_whole_fixture,
};

use crate::{connect, patiently};

/// Each key, its value, and whether it is on an etcd lease.
const FORMAT_1: &str = include_str!("../../fixtures/etcd/format-1.json");
/// The revision at which a fresh server takes the third key.
const LIVE_TOKEN: u64 = 4;
const CEILING_MS: u64 = 1_798_181_713_826;

fn load(fixture: &str) -> Option<Server> {
    let server = Server::start("etcd", Options::new())?;
    let granted = server.admin(&["lease", "grant", "3600"]);
    let lease = granted.split(' ').nth(1).unwrap();
    for (key, value, timed) in serde_json::from_str::<Vec<(String, String, bool)>>(fixture).unwrap()
    {
        server.admin(&["put", "--lease", if timed { lease } else { "0" }, &key, &value]);
    }
    Some(server)
}

#[test]
fn format_1_is_read_whole() {
    let Some(server) = load(FORMAT_1) else { return };
    reads_the_whole_fixture(&connect(server.url()), LIVE_TOKEN, CEILING_MS);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let newer = FORMAT_1.replace(r#"{\"format\":1"#, r#"{\"format\":2"#);
    let Some(server) = load(&newer) else { return };
    let everything = || server.admin(&["get", "--prefix", ""]);
    let before = everything();
    refuses_the_whole_fixture(&connect(server.url()));
    assert_eq!(everything(), before);
}

#[test]
fn something_else_in_our_keys_is_an_error_and_never_a_grant() {
    let foreign = r#"[["fencepost/default/name/live/job", "hello", false]]"#;
    let Some(server) = load(foreign) else { return };
    let error = connect(server.url()).claim("job", patiently().supersede(true)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
}
