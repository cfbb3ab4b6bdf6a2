//! What the core tells its host: events, counters and log records.

mod event;
pub(crate) mod log;
mod mailbox;
mod stats;

pub use event::{Event, EventKind, Subject};
pub use log::{LogLevel, LogRecord};
pub use mailbox::{Inbox, Subscription};
pub(crate) use mailbox::{Letter, Listeners};
pub(crate) use stats::Counters;
pub use stats::Stats;
