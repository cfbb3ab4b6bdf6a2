//! The stored format is frozen. Never edit the fixture: a new format gets a new file.
//!
//! It is as version 0.1 wrote it, less the server's own fields, and with later expiries.

use fencepost_backend_tests::{
    Server, eventually, reads_the_whole_fixture, refuses_the_whole_fixture,
};

use crate::{connect, objects, patiently, start};

const FORMAT_1: &str = include_str!("../../fixtures/kubernetes/format-1.json");
const LIVE_TOKEN: u64 = 199;
const CEILING_MS: u64 = 1_798_181_711_066;

fn load(fixture: &str) -> Option<Server> {
    let server = start()?;
    server.admin_with_stdin(&["create", "-f", "-"], fixture);
    Some(server)
}

#[test]
fn format_1_is_read_whole() {
    let Some(server) = load(FORMAT_1) else { return };
    reads_the_whole_fixture(&connect(server.url()), LIVE_TOKEN, CEILING_MS);
}

#[test]
fn a_newer_format_is_refused_and_left_alone() {
    let newer = FORMAT_1.replace(r#""fencepost/format": "1""#, r#""fencepost/format": "2""#);
    let Some(server) = load(&newer) else { return };
    let everything = || objects(&server, "fencepost/kind");
    let before = everything();
    let client = connect(server.url());
    refuses_the_whole_fixture(&client);
    // A sweep, seen to clear an object of this format, passes over them too.
    let briefly = || patiently().hold_at_least(std::time::Duration::from_secs(1));
    drop(client.claim("swept", briefly()).unwrap());
    eventually("a sweep", || {
        drop(client.claim("nudge", patiently()).unwrap());
        everything() == before
    });
}
