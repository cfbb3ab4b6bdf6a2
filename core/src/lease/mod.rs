//! One lease life cycle for both jobs.
//!
//! [`lifecycle`] computes deadlines and says what to do next, with no clock and no I/O.
//! [`driver`] does it. [`guard`] is what the holder's threads look at meanwhile.

pub(crate) mod backoff;
pub(crate) mod driver;
mod guard;
mod holding;
pub(crate) mod lifecycle;
mod session;
#[cfg(test)]
mod tests;

pub(crate) use holding::Holding;
pub(crate) use session::Session;
