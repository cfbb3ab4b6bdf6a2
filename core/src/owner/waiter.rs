//! A claim from its caller's side: its place in the queue, its time limits, and its answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_lite::future::or;
use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::Lease;
use super::attempt::ClaimAttempt;
use super::claim::Claims;
use super::wait_queue::Place;
use crate::lease::ClientState;
use crate::lease::backoff::Backoff;
use crate::limits::REQUEST_LIMIT;
use crate::runtime::{after, between, nanos};
use crate::{Error, ErrorKind, Event, EventKind, Result, Subject};

/// The last request of a wait may be answered this long after the wait has ended.
const LAST_ANSWER_LIMIT: Duration = Duration::from_secs(1);
/// The longest pause after a request that failed.
pub(super) const LONGEST_RETRY: Duration = Duration::from_secs(1);

pub(super) type Reply = oneshot::Sender<Result<Lease>>;

pub(super) struct Waiter {
    pub(super) reply: Reply,
    pub(super) place: Place,
    pub(super) wait: Wait,
}

/// The times of one claim. It counts in the client's stats for as long as it lives.
pub(crate) struct Wait {
    pub(crate) claims: Arc<Claims>,
    pub(super) started_at: u64,
    pub(crate) until: u64,
    has_met_conflict: bool,
    /// It is one step of a larger call, which tells of its own conflict.
    is_step: bool,
}

impl Waiter {
    pub(super) async fn wait_to_be_head(&mut self, attempt: &ClaimAttempt) -> Result<()> {
        let (name, silence) = (&attempt.request.name, |waited| attempt.not_answered(waited));
        let waiting = self.place.wait_to_be_head(&mut self.wait, name, silence);
        unless_abandoned(&attempt.client, &mut self.reply, waiting).await?
    }

    /// Gives up the place, and then answers the caller.
    pub(super) fn refuse<T>(self, error: Error) -> Option<T> {
        drop((self.place, self.wait));
        drop(self.reply.send(Err(error)));
        None
    }
}

/// The output of `work`, unless the caller goes or the client closes first.
pub(super) fn unless_abandoned<F: Future>(
    client: &ClientState,
    reply: &mut Reply,
    work: F,
) -> impl Future<Output = Result<F::Output>> {
    or(work.map(Ok), or(reply.closed(), client.closing()).map(|()| Err(Error::closed())))
}

impl Wait {
    pub(crate) fn new(claims: &Arc<Claims>, wait: Duration, is_step: bool) -> Self {
        claims.pending.fetch_add(1, Relaxed);
        let (claims, started_at) = (Arc::clone(claims), claims.client.env.now());
        Self {
            claims,
            started_at,
            until: after(started_at, wait),
            has_met_conflict: false,
            is_step,
        }
    }

    pub(crate) fn left(&self) -> Duration {
        between(self.claims.client.env.now(), self.until)
    }

    /// The last request gets a little time past the wait, and the first gets all of its limit.
    pub(super) fn answer_by(&self) -> u64 {
        after(self.until, LAST_ANSWER_LIMIT).max(after(self.started_at, REQUEST_LIMIT))
    }

    /// No request is sent after this.
    pub(super) fn send_by(&self) -> u64 {
        self.answer_by() - nanos(LAST_ANSWER_LIMIT)
    }

    /// Emits this claim's one `conflict`, the first time.
    pub(crate) fn note_conflict(&mut self, name: &str, busy: &Error) {
        if !self.is_step && !std::mem::replace(&mut self.has_met_conflict, true) {
            self.claims.waiting.fetch_add(1, Relaxed);
            self.claims.client.emit(&self.event(EventKind::Conflict, name, self.started_at, busy));
        }
    }

    pub(super) fn note_retry(
        &self,
        name: &str,
        asked_at: u64,
        error: &Error,
        retries: &Backoff,
        delay: Duration,
    ) {
        let event = self.event(EventKind::Retrying, name, asked_at, error);
        self.claims.client.emit(&event.trying_again(retries.attempt(), delay));
    }

    /// Pauses after a step of a larger call has failed, unless that ends the call.
    pub(crate) async fn pause_after(
        &self,
        name: &str,
        error: Error,
        retries: &mut Backoff,
    ) -> Result<()> {
        if error.kind() != ErrorKind::Unavailable || self.left().is_zero() {
            return Err(error);
        }
        let env = &self.claims.client.env;
        let delay = retries.next(LONGEST_RETRY, env.random()).min(self.left());
        self.note_retry(name, env.now(), &error, retries, delay);
        env.sleep(delay).await;
        Ok(())
    }

    fn event(&self, kind: EventKind, name: &str, since: u64, cause: &Error) -> Event {
        let lasted = between(since, self.claims.client.env.now());
        Event::new(kind, Subject::Lease, name).lasting(lasted).caused_by(cause)
    }
}

impl Drop for Wait {
    fn drop(&mut self) {
        self.claims.pending.fetch_sub(1, Relaxed);
        self.claims.waiting.fetch_sub(self.has_met_conflict.into(), Relaxed);
    }
}
