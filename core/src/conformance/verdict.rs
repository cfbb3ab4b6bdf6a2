//! How the check of one property ends.

use super::Outcome;
use crate::Error;

pub(super) type Check<T = ()> = Result<T, Stop>;

pub(super) enum Stop {
    Failed(String),
    NotOffered,
    /// A lease may have run out before the answer came, so the answer proves nothing.
    TooSlow,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error.to_string())
    }
}

/// Fails the property, with a formatted reason, unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($reason:tt)+) => {
        match $condition {
            true => {}
            false => return Err($crate::conformance::verdict::Stop::Failed(format!($($reason)+))),
        }
    };
}
pub(super) use ensure;

pub(super) fn needs(offered: bool) -> Check {
    if offered { Ok(()) } else { Err(Stop::NotOffered) }
}

/// For one part of a property, which holds without that part.
pub(super) fn if_offered(part: Check) -> Check {
    match part {
        Err(Stop::NotOffered) => Ok(()),
        other => other,
    }
}

pub(super) fn outcome(check: Check) -> Outcome {
    match check {
        Ok(()) => Outcome::Passed,
        Err(Stop::Failed(reason)) => Outcome::Failed(reason),
        Err(Stop::NotOffered) => Outcome::NotOffered,
        Err(Stop::TooSlow) => Outcome::Failed("leases ran out before answers came".to_owned()),
    }
}
