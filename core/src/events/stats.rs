//! A client's counters.

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::EventKind;

/// What a client holds now, and what has happened to it in this process.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Names held now.
    pub leases: u64,
    /// Machine IDs held now.
    pub machines: u64,
    /// The smallest time left on any of them. Alert when it nears zero.
    pub min_remaining: Option<Duration>,
    /// Grants.
    pub acquired: u64,
    /// Successful renewals.
    pub renewed: u64,
    /// Requests that failed and were tried again.
    pub retries: u64,
    /// Losses.
    pub lost: u64,
    /// Releases.
    pub released: u64,
    /// Waits that found their name or pinned ID taken.
    pub conflicts: u64,
    /// Events that a slow listener missed. None of them is a loss.
    pub events_dropped: u64,
}

#[derive(Default)]
pub(crate) struct Counters {
    by_kind: [AtomicU64; 6],
    dropped: AtomicU64,
}

impl Counters {
    pub(crate) fn count(&self, kind: EventKind) {
        self.by_kind[kind as usize].fetch_add(1, Ordering::Relaxed);
    }

    pub(crate) fn count_dropped(&self, events: u64) {
        self.dropped.fetch_add(events, Ordering::Relaxed);
    }

    pub(crate) fn snapshot(&self) -> Stats {
        let read = |kind: EventKind| self.by_kind[kind as usize].load(Ordering::Relaxed);
        Stats {
            acquired: read(EventKind::Acquired),
            renewed: read(EventKind::Renewed),
            retries: read(EventKind::Retrying),
            lost: read(EventKind::Lost),
            released: read(EventKind::Released),
            conflicts: read(EventKind::Conflict),
            events_dropped: self.dropped.load(Ordering::Relaxed),
            ..Stats::default()
        }
    }
}
