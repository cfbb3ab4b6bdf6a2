//! The script that fences a write in Redis.

use fencepost::MAX_TOKEN;
use fencepost_backend_tests::{Options, Server};

use crate::{connect, patiently};

const SCRIPT: &str = include_str!("../../../../examples/fencing/redis_fence.lua");

#[test]
fn a_former_owners_write_is_refused() {
    let Some(server) = Server::start("redis-cluster", Options::new()) else { return };
    let write = |token: &str, value: &str| {
        server.try_admin(&["EVAL", SCRIPT, "2", "{report}:fence", "{report}", token, "SET", value])
    };
    let client = connect(server.url());
    let former = client.claim("report", patiently()).unwrap();
    write(&former.token().to_string(), "first").unwrap();
    let current = client.claim("report", patiently().supersede(true)).unwrap();
    write(&current.token().to_string(), "second").unwrap();
    write(&current.token().to_string(), "third").unwrap();
    assert!(write(&former.token().to_string(), "stale").unwrap_err().contains("FENCED"));
    for bad in ["", "0", "-1", "1e17", "nan", "9007199254740992"] {
        assert!(write(bad, "bad").unwrap_err().contains("must be a fencing token"), "{bad}");
    }
    assert_eq!(server.admin(&["GET", "{report}"]), "third");

    write(&MAX_TOKEN.to_string(), "last").unwrap();
    assert!(write(&(MAX_TOKEN - 1).to_string(), "stale").unwrap_err().contains("FENCED"));
}

#[test]
fn the_manual_quotes_the_script() {
    let manual = include_str!("../../../../docs/backends/redis.md");
    let quoted = manual.split("```lua\n").nth(1).unwrap().split("```").next().unwrap();
    for line in quoted.lines() {
        assert!(SCRIPT.contains(line), "{line}");
    }
}
