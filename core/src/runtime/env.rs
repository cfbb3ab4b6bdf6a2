//! A client's clocks, random numbers and tasks: the real ones, or those of a simulation.

use std::future::Future;
use std::sync::Arc;
use std::time::Duration;

use futures_lite::future::or;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::{after, between, executor, os};
use crate::{Error, Result};

/// tokio's timers stop during a suspend, so a long sleep looks at the boot clock this often.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Replaces the clocks and the executor, to run the real core in virtual time.
pub trait Environment: Send + Sync + 'static {
    /// Nanoseconds on a clock that never goes back and counts suspend.
    fn boot_ns(&self) -> u64;
    /// Nanoseconds since 1970 on the wall clock.
    fn unix_ns(&self) -> u64;
    /// Random bits.
    fn random(&self) -> u64;
    /// Completes after about `duration` on the boot clock.
    fn sleep(&self, duration: Duration) -> BoxFuture<'static, ()>;
    /// Runs `task` in the background.
    fn spawn(&self, task: BoxFuture<'static, ()>);
}

#[derive(Clone, Default)]
pub(crate) struct Env(pub(crate) Option<Arc<dyn Environment>>);

impl Env {
    pub(crate) fn is_real(&self) -> bool {
        self.0.is_none()
    }

    /// The boot clock, in nanoseconds. Every deadline is on this clock.
    #[inline]
    pub(crate) fn now(&self) -> u64 {
        match &self.0 {
            None => os::boot_ns(),
            Some(custom) => custom.boot_ns(),
        }
    }

    pub(crate) fn unix_ns(&self) -> u64 {
        self.0.as_ref().map_or_else(os::unix_ns, |custom| custom.unix_ns())
    }

    pub(crate) fn unix_ms(&self) -> u64 {
        self.unix_ns() / 1_000_000
    }

    /// Bits for jitter and tie-breaks, where the clock will do if the system has no better.
    pub(crate) fn random(&self) -> u64 {
        match &self.0 {
            None => getrandom::u64().unwrap_or_else(|_| os::boot_ns()),
            Some(custom) => custom.random(),
        }
    }

    /// 128 random bits in hex. They come from the kernel each time, so a fork cannot repeat them.
    pub(crate) fn unique_id(&self) -> Result<String> {
        if let Some(custom) = &self.0 {
            return Ok(format!("{:016x}{:016x}", custom.random(), custom.random()));
        }
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| {
            Error::internal(format!("the system gave no random bytes: {error}"))
        })?;
        Ok(format!("{:032x}", u128::from_be_bytes(bytes)))
    }

    pub(crate) fn spawn(&self, task: impl Future<Output = ()> + Send + 'static) -> Result<()> {
        match &self.0 {
            None => drop(executor::runtime()?.spawn(task)),
            Some(custom) => custom.spawn(Box::pin(task)),
        }
        Ok(())
    }

    /// Like every timer here, this works only inside a task that [`spawn`](Self::spawn) started.
    pub(crate) async fn sleep_until(&self, time: u64) {
        loop {
            let left = between(self.now(), time);
            match &self.0 {
                _ if left.is_zero() => return,
                None => tokio::time::sleep(left.min(LONGEST_SLEEP)).await,
                Some(custom) => custom.sleep(left).await,
            }
        }
    }

    pub(crate) async fn sleep(&self, duration: Duration) {
        self.sleep_until(after(self.now(), duration)).await;
    }

    /// The output of `work`, or `None` if `time` comes first.
    ///
    /// An `async fn` would keep room for `work` twice, and such wrappers nest several deep.
    pub(crate) fn before<F: Future>(
        &self,
        time: u64,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> {
        or(work.map(Some), self.sleep_until(time).map(|()| None))
    }

    /// The output of `work`, or `None` if it is not ready `limit` from now.
    pub(crate) fn within<F: Future>(
        &self,
        limit: Duration,
        work: F,
    ) -> impl Future<Output = Option<F::Output>> {
        self.before(after(self.now(), limit), work)
    }
}
