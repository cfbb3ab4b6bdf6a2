//! URLs that must not work.

use std::time::Instant;

use fencepost::blocking::Client;
use fencepost::{Error, ErrorKind};

use crate::support::{PATIENCE, client, lasting};

/// A claim that is willing to wait gets `BackendError` at once, and nothing shows any of `secrets`.
pub fn is_refused(url: &str, secrets: &[&str]) -> Error {
    let (client, started) = (client(url), Instant::now());
    let error = client.claim("job", lasting().wait(PATIENCE)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::BackendError, "{error}");
    assert!(started.elapsed() < PATIENCE, "the claim waited on");
    shows_none_of(secrets, &client, &error);
    error
}

/// A claim gets `Unavailable`, and nothing shows any of `secrets`. Point it at a stopped server.
pub fn is_unavailable(url: &str, secrets: &[&str]) -> Error {
    let client = client(url);
    let error = client.claim("job", lasting()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unavailable, "{error}");
    shows_none_of(secrets, &client, &error);
    error
}

fn shows_none_of(secrets: &[&str], client: &Client, error: &Error) {
    let shown = format!("{error} {error:?} {client:?} {:?}", client.diagnose());
    for secret in secrets {
        assert!(!shown.contains(secret), "a secret shows in: {shown}");
    }
    client.close();
}
