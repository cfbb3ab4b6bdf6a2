//! Real servers for tests: a client of `python3 tests/servers serve`.
//!
//! `tests/servers/__init__.py` lists the kinds, the node names and the keys of `info`. Every call
//! blocks until it is done, and panics if it fails.
//!
//! ```no_run
//! use fencepost_test_servers::{Options, Server};
//!
//! let Some(server) = Server::start("redis", Options::new().tls().password()) else { return };
//! assert_eq!(server.admin(&["PING"]), "PONG");
//! let proxy = server.proxy();
//! println!("connect to {}", proxy.url());
//! proxy.blackhole();
//! ```

mod harness;
mod proxy;
mod server;

pub use proxy::Proxy;
pub use server::{Node, Options, Server};

/// The path of the thread-safe libfaketime, or `None` on the terms of [`Server::start`].
pub fn libfaketime() -> Option<std::path::PathBuf> {
    harness::Harness::launch(&["path", "libfaketime"]).map(|(_, path)| path.into())
}
