//! Leased machine IDs and fenced ownership.
#![allow(dead_code, unused_imports, unreachable_pub)]
pub mod backend;
mod entry;
mod error;
mod events;
mod limits;
mod reason;
mod runtime;
pub use entry::{Entry, Metadata};
pub use error::{Error, ErrorKind, Result};
pub use events::{Event, EventKind, Inbox, Stats, Subject, Subscription};
pub use limits::{MAX_BATCH, MAX_TOKEN};
pub use reason::Reason;
