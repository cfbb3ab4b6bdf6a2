//! Clocks, threads, fork and exit: what the rest of the core needs of its process.

pub(crate) mod block;
pub(crate) mod env;
pub(crate) mod executor;
pub(crate) mod exit;
pub(crate) mod fork;
mod latch;
pub(crate) mod os;
pub(crate) mod workers;

use std::any::Any;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

// The lock-free files take their atomics from here, so that the model checker can swap them.
pub(crate) use std::sync::atomic;

pub(crate) use env::Env;
pub(crate) use latch::Latch;

/// Locks `mutex`. No lock in the core is held across a half-made change, so poison means nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

pub(crate) fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// The boot-clock time `duration` after `time`. An infinite wait saturates.
pub(crate) fn after(time: u64, duration: Duration) -> u64 {
    time.saturating_add(nanos(duration))
}

/// The span from `earlier` to `later` on the boot clock, or zero.
pub(crate) fn between(earlier: u64, later: u64) -> Duration {
    Duration::from_nanos(later.saturating_sub(earlier))
}

/// The message of a caught panic.
pub fn panic_message(payload: &(dyn Any + Send)) -> &str {
    let literal = payload.downcast_ref::<&str>().copied();
    literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str)).unwrap_or("no message")
}
