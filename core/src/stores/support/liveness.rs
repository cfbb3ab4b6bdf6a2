//! Notices that a connection has gone silent, as after a NAT drop or a failover.
//!
//! Every network store uses this one rule. A connection that is found silent is retired, with the
//! others of its pool: they are probably dead too, and finding that out one at a time costs leases.

use std::sync::Mutex;
use std::time::Duration;

use futures_lite::future::or;
use futures_util::FutureExt;
use tokio::time::{Instant, sleep, sleep_until};

use crate::runtime::{Latch, lock};
use crate::{Error, Result};

/// Short enough that a lease with a TTL of 2 s can still renew on a new connection.
const LEAST_SILENCE: Duration = Duration::from_millis(700);
/// A distant or busy server is given this many of its recent round trips.
const ROUND_TRIPS_OF_SILENCE: u32 = 3;
/// Lets a reply be read that arrived while this process was paused or busy.
const SECOND_LOOK: Duration = Duration::from_millis(50);
/// A request that is dropped sooner than this was merely no longer wanted.
const LEAST_SILENCE_WHEN_DROPPED: Duration = Duration::from_millis(250);

/// Whether a connection, or a pool of them, can still be trusted.
pub(crate) struct Liveness {
    /// A reply to any request shows that the others are only queued.
    is_multiplexed: bool,
    last_reply: Mutex<Option<Reply>>,
    retired: Latch,
}

#[derive(Clone, Copy)]
struct Reply {
    at: Instant,
    /// The longest of the last few round trips.
    round_trip: Duration,
}

/// Retires the connection if its request is dropped after a silence.
struct Unanswered<'a> {
    liveness: &'a Liveness,
    sent_at: Instant,
}

impl Liveness {
    /// For one connection that carries many requests at once.
    #[cfg_attr(not(any(feature = "redis", feature = "etcd")), expect(dead_code))]
    pub(crate) fn multiplexed() -> Self {
        Self { is_multiplexed: true, ..Self::pooled() }
    }

    /// For a pool whose connections each carry one request at a time.
    pub(crate) fn pooled() -> Self {
        Self { is_multiplexed: false, last_reply: Mutex::default(), retired: Latch::default() }
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.is_set()
    }

    /// Later requests take a new connection. Those on their way may still be answered.
    pub(crate) fn retire(&self) {
        self.retired.set();
    }

    #[cfg_attr(feature = "redis", allow(dead_code, reason = "only the other stores wait for it"))]
    pub(crate) async fn retired(&self) {
        self.retired.wait().await;
    }

    /// Awaits the reply to `request`, which counts as sent now. Every request on the connection
    /// must pass through here.
    pub(crate) fn track<F: Future>(&self, request: F) -> impl Future<Output = F::Output> {
        let unanswered = Unanswered { liveness: self, sent_at: Instant::now() };
        request.inspect(move |_| unanswered.note_reply())
    }

    /// Gives up on `work` and retires the connection if that goes silent, so that the caller can
    /// try again on a new one within the request's own limit.
    ///
    /// Pass `is_retry` for that second try. It gets all the time that is left, because a request
    /// that is slow twice may be slow by nature.
    pub(crate) fn unless_silent<F: Future>(
        &self,
        is_retry: bool,
        work: F,
    ) -> impl Future<Output = Result<F::Output>> {
        or(work.map(Ok), async move {
            if is_retry {
                return std::future::pending().await;
            }
            self.silence().await;
            self.retire();
            Err(Error::unavailable("the connection has gone silent"))
        })
    }

    async fn silence(&self) {
        let sent_at = Instant::now();
        // Until the first reply, nothing says how far away the server is.
        let Some(Reply { round_trip, .. }) = *lock(&self.last_reply) else {
            return std::future::pending().await;
        };
        let limit = LEAST_SILENCE.max(round_trip * ROUND_TRIPS_OF_SILENCE);
        loop {
            let since = self.silent_since(sent_at);
            sleep_until(since + limit).await;
            let_replies_be_read().await;
            if self.silent_since(sent_at) == since {
                return;
            }
        }
    }

    fn silent_since(&self, sent_at: Instant) -> Instant {
        let last_reply = lock(&self.last_reply).filter(|_| self.is_multiplexed);
        last_reply.map_or(sent_at, |reply| reply.at.max(sent_at))
    }
}

/// A reply that has arrived passes through the driver's tasks, which may be queued behind
/// thousands of others. A timer that fires on time shows that they have had their turn.
async fn let_replies_be_read() {
    loop {
        let started = Instant::now();
        sleep(SECOND_LOOK).await;
        if started.elapsed() < SECOND_LOOK * 3 / 2 {
            return;
        }
    }
}

impl Unanswered<'_> {
    fn note_reply(self) {
        let (at, mut last) = (Instant::now(), lock(&self.liveness.last_reply));
        let earlier = last.map_or(Duration::ZERO, |last| last.round_trip * 3 / 4);
        *last = Some(Reply { at, round_trip: earlier.max(at - self.sent_at) });
        std::mem::forget(self);
    }
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        let usual = lock(&self.liveness.last_reply).map_or(Duration::ZERO, |last| last.round_trip);
        let silence = self.liveness.silent_since(self.sent_at).elapsed();
        if silence >= LEAST_SILENCE_WHEN_DROPPED.max(usual) {
            self.liveness.retire();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use tokio::time::timeout;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// How long a request that is never answered takes to be given up, within a minute.
    async fn time_to_notice(liveness: &Liveness, is_retry: bool) -> Option<Duration> {
        let started = Instant::now();
        let request = liveness.unless_silent(is_retry, liveness.track(pending::<()>()));
        timeout(60 * SECOND, request).await.ok().map(|_| started.elapsed())
    }

    #[tokio::test(start_paused = true)]
    async fn silence_is_judged_by_the_round_trip() {
        for (round_trip_ms, noticed_ms) in [(1, 750), (1000, 3050)] {
            let liveness = Liveness::pooled();
            liveness.track(sleep(Duration::from_millis(round_trip_ms))).await;
            assert!(!liveness.is_retired());
            let noticed = time_to_notice(&liveness, false).await;
            assert_eq!(noticed, Some(Duration::from_millis(noticed_ms)));
            assert!(liveness.is_retired());
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_first_request_and_a_retry_get_all_their_time() {
        let liveness = Liveness::pooled();
        assert_eq!(time_to_notice(&liveness, false).await, None);
        liveness.track(async {}).await;
        assert_eq!(time_to_notice(&liveness, true).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn replies_to_others_count_only_on_a_multiplexed_connection() {
        for (liveness, noticed_ms) in [(Liveness::multiplexed(), 5750), (Liveness::pooled(), 750)] {
            liveness.track(async {}).await;
            let others = async {
                for _ in 0..50 {
                    liveness.track(sleep(SECOND / 10)).await;
                }
            };
            let (noticed, ()) = tokio::join!(time_to_notice(&liveness, false), others);
            assert_eq!(noticed, Some(Duration::from_millis(noticed_ms)));
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_thread_is_not_taken_for_a_silent_connection() {
        let liveness = Liveness::pooled();
        liveness.track(async {}).await;
        // Each turn of the thread's queue takes 300 ms, and the reply is read in the tenth.
        let reply = async {
            for _ in 0..10 {
                tokio::time::advance(Duration::from_millis(300)).await;
            }
        };
        assert!(liveness.unless_silent(false, liveness.track(reply)).await.is_ok());
        assert!(!liveness.is_retired());
    }

    #[tokio::test(start_paused = true)]
    async fn a_dropped_request_retires_the_connection_only_after_a_silence() {
        for (waited, is_retired) in [(SECOND / 10, false), (SECOND / 2, true)] {
            let liveness = Liveness::pooled();
            assert!(timeout(waited, liveness.track(pending::<()>())).await.is_err());
            assert_eq!(liveness.is_retired(), is_retired);
        }
    }
}
