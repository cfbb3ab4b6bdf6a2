//! The events that a client emits about its leases, its machine IDs and its store.

use std::time::Duration;

use super::{LogLevel, Message};
use crate::{Error, Reason};

/// What happened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EventKind {
    /// A name or machine ID was granted. `duration` is how long that took.
    Acquired,
    /// A renewal succeeded. `duration` is the round trip.
    Renewed,
    /// A request failed and will be tried again. `duration` is how long it took to fail.
    Retrying,
    /// The lease ended against its holder's will. `duration` is how long it was held.
    Lost,
    /// The holder gave it up. `duration` is how long it was held.
    Released,
    /// Someone else has the name or the pinned machine ID. Told once for each wait.
    Conflict,
    /// The store has failed over, restarted or been restored, and may have lost writes. Told once
    /// for each loss, to the clients that were running and to the first that arrives after it.
    DataLoss,
}

impl EventKind {
    /// The spelling that every language uses, such as `"acquired"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Acquired => "acquired",
            Self::Renewed => "renewed",
            Self::Retrying => "retrying",
            Self::Lost => "lost",
            Self::Released => "released",
            Self::Conflict => "conflict",
            Self::DataLoss => "data_loss",
        }
    }

    pub(crate) fn bit(self) -> u32 {
        1 << self as u32
    }

    pub(crate) fn log_level(self) -> LogLevel {
        match self {
            Self::Lost | Self::DataLoss => LogLevel::Warning,
            Self::Retrying => LogLevel::Info,
            _ => LogLevel::Debug,
        }
    }
}

/// What an event is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Subject {
    /// Ownership of a name.
    Lease,
    /// A machine ID.
    Machine,
    /// The store itself.
    Store,
}

impl Subject {
    /// `"lease"`, `"machine"` or `"store"`.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Lease => "lease",
            Self::Machine => "machine",
            Self::Store => "store",
        }
    }
}

/// One step in the life of a lease or a machine ID, or news of the store.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Event {
    /// What happened.
    pub kind: EventKind,
    /// To what.
    pub subject: Subject,
    /// The lease's name, the machine's pool, or the store's namespace.
    pub name: String,
    /// The lease's token, once it has one.
    pub token: Option<u64>,
    /// The machine's ID, once it has one.
    pub machine_id: Option<u64>,
    /// See [`EventKind`].
    pub duration: Duration,
    /// The time that was left before the deadline, once there is one.
    pub remaining: Option<Duration>,
    /// For `Retrying`: how many tries in a row have failed.
    pub attempt: Option<u32>,
    /// For `Retrying`: the pause before the next try.
    pub delay: Option<Duration>,
    /// For `Lost`: why. For `Released`: `detached` after a hand-off.
    pub reason: Option<Reason>,
    /// The error behind `Retrying` and `Conflict`, and behind `Lost` if there was one.
    pub cause: Option<Error>,
    /// 1, unless the listener was 65,536 events behind: then this loss stands for later ones too.
    pub count: u64,
}

impl Event {
    pub(crate) fn new(kind: EventKind, subject: Subject, name: &str) -> Self {
        Self {
            kind,
            subject,
            name: name.to_owned(),
            token: None,
            machine_id: None,
            duration: Duration::ZERO,
            remaining: None,
            attempt: None,
            delay: None,
            reason: None,
            cause: None,
            count: 1,
        }
    }

    pub(crate) fn lasting(self, duration: Duration) -> Self {
        Self { duration, ..self }
    }

    pub(crate) fn leaving(self, remaining: Duration) -> Self {
        Self { remaining: Some(remaining), ..self }
    }

    pub(crate) fn caused_by(self, cause: &Error) -> Self {
        Self { cause: Some(cause.clone()), ..self }
    }

    pub(crate) fn trying_again(self, attempt: u32, delay: Duration) -> Self {
        Self { attempt: Some(attempt), delay: Some(delay), ..self }
    }
}

impl std::fmt::Display for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.subject, self.machine_id) {
            (Subject::Store, _) => {
                return write!(
                    f,
                    "the store of namespace {:?} has failed over, restarted or been restored, and may \
                     have lost leases; until their holders find out, only tokens keep two apart",
                    self.name
                );
            }
            (Subject::Lease, _) => write!(f, "lease {:?}", self.name)?,
            (Subject::Machine, Some(id)) => write!(f, "machine ID {id} in pool {:?}", self.name)?,
            (Subject::Machine, None) => write!(f, "machine in pool {:?}", self.name)?,
        }
        if let Some(token) = self.token {
            write!(f, " (token {token})")?;
        }
        write!(f, ": {} after {:.1?}", self.kind.as_str(), self.duration)?;
        if let Some(reason) = self.reason {
            write!(f, ", {reason}: {}", reason.explanation())?;
        }
        if let (Some(attempt), Some(delay)) = (self.attempt, self.delay) {
            write!(f, ", attempt {attempt}, next in {delay:.1?}")?;
        }
        if let Some(remaining) = self.remaining.filter(|it| !it.is_zero()) {
            write!(f, ", {remaining:.1?} left")?;
        }
        self.cause.iter().try_for_each(|cause| write!(f, "; cause: {cause}"))
    }
}

impl Message for Event {
    fn class(&self) -> u32 {
        self.kind.bit()
    }

    fn must_deliver(&self) -> bool {
        matches!(self.kind, EventKind::Lost | EventKind::DataLoss)
    }

    fn merge_next(&mut self) {
        self.count += 1;
    }
}
