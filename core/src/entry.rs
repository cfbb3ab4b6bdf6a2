//! A lease as someone other than its holder sees it.

use std::collections::BTreeMap;
use std::time::Duration;

/// The holder's own notes on a lease: at most 4 KiB of keys and values together.
pub type Metadata = BTreeMap<String, String>;

/// The facts of a grant, as the backend reported them.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The name that is held.
    pub name: String,
    /// The fencing token.
    pub token: u64,
    /// The holder's label. It is for people, and proves nothing.
    pub owner: String,
    /// The purpose of a maintenance claim.
    pub purpose: Option<String>,
    /// The holder's metadata.
    pub metadata: Metadata,
    /// When it was claimed, in Unix milliseconds on the holder's clock.
    pub acquired_at_ms: u64,
    /// How long the backend would keep it without another renewal.
    pub remaining: Duration,
}
