//! Renews a lease when `lifecycle` says to, until it ends.

use std::future::Future;
use std::time::Duration;

use super::lifecycle::{Lifecycle, Step};
use super::{ClientState, LeaseState};
use crate::dispatch::Priority;
use crate::runtime::{Env, after, between};
use crate::{Error, ErrorKind, Event, EventKind, Reason, Result};

/// How long a release may take once it is sent, retries included, and how long a caller waits for it.
pub(crate) const RELEASE_LIMIT: Duration = Duration::from_secs(2);
/// How long a request whose caller has gone is still awaited, so that its grant can be released.
pub(crate) const LATE_REPLY_LIMIT: Duration = Duration::from_secs(30);
/// How long a release may wait behind others.
const RELEASE_QUEUE_LIMIT: Duration = Duration::from_secs(30);
const RELEASE_TRIES: usize = 3;

pub(crate) enum Renewal {
    /// For this long, from when the request was sent.
    Granted(Duration, u64),
    /// The backend says that it is lost. The error is a plug-in's own message, if it gave one.
    Lost(Reason, Option<Error>),
}

/// What differs between owning a name and holding a machine ID.
pub(crate) trait Renewer: Send {
    /// Renews a lease that ends at `deadline`. An error leaves the outcome unknown.
    fn renew(&mut self, now: u64, deadline: u64) -> impl Future<Output = Result<Renewal>> + Send;
    /// How errors refer to the renewal.
    fn renew_label(&self) -> String;
    fn client(&self) -> &ClientState;
    fn event(&self, kind: EventKind) -> Event;
    fn emit(&self, event: Event);
}

/// Keeps the lease until its guard closes, for whatever reason, and then reports that.
pub(crate) async fn drive(
    lease_state: &LeaseState,
    mut life: Lifecycle,
    renewer: &mut impl Renewer,
) -> Reason {
    let env = &lease_state.env;
    let held_since = env.now();
    let mut cause = None;
    let reason = loop {
        let now = match lease_state.check() {
            Ok(now) => now,
            Err(reason) => break reason,
        };
        match life.step(now) {
            Step::Expired => lease_state.lose(Reason::Expired),
            Step::Wait { until } => tokio::select! {
                biased;
                () = lease_state.enforce_limits() => {}
                () = lease_state.renew_now.notified() => life.renew_now(),
                () = env.sleep_until(until) => {}
            },
            Step::Renew { give_up_at } => {
                // Boxed, so that an idle lease does not carry the space for a request.
                let request = Box::pin(env.before(give_up_at, renewer.renew(now, life.deadline())));
                let answer = tokio::select! {
                    biased;
                    () = lease_state.enforce_limits() => continue,
                    answer = request => answer,
                };
                let silence =
                    || Err(Error::no_answer(&renewer.renew_label(), between(now, give_up_at)));
                cause = apply(answer.unwrap_or_else(silence), now, lease_state, &mut life, renewer);
            }
        }
    };
    let now = env.now();
    let mut event = match reason {
        Reason::Released => renewer.event(EventKind::Released),
        Reason::Detached => Event { reason: Some(reason), ..renewer.event(EventKind::Released) },
        _ => Event { reason: Some(reason), cause, ..renewer.event(EventKind::Lost) },
    };
    event = event.lasting(between(held_since, now)).leaving(between(now, life.deadline()));
    renewer.emit(event);
    reason
}

/// Feeds a renewal's answer to the state machine and the guard. Returns what went wrong, if anything.
fn apply(
    answer: Result<Renewal>,
    asked_at: u64,
    lease_state: &LeaseState,
    life: &mut Lifecycle,
    renewer: &impl Renewer,
) -> Option<Error> {
    let now = lease_state.env.now();
    let event = |kind, deadline| {
        renewer.event(kind).lasting(between(asked_at, now)).leaving(between(now, deadline))
    };
    match answer {
        Ok(Renewal::Granted(ttl, sent_at)) => {
            renewer.client().note_renewal_margin(between(now, life.deadline()));
            life.sent_at(sent_at);
            match life.renewed(ttl, now).and_then(|deadline| lease_state.move_deadline(deadline)) {
                Ok(()) => renewer.emit(event(EventKind::Renewed, life.deadline())),
                Err(Reason::IllegalTtl) => {
                    lease_state.give_up(Reason::IllegalTtl);
                    return Some(Error::backend(format!(
                        "{} granted only {ttl:?}",
                        renewer.renew_label()
                    )));
                }
                Err(reason) => lease_state.lose(reason),
            }
            None
        }
        Ok(Renewal::Lost(reason, cause)) => {
            lease_state.lose(reason);
            cause
        }
        Err(error) => {
            let (attempt, delay) = life.uncertain(now, lease_state.env.random());
            let retrying = event(EventKind::Retrying, life.deadline());
            renewer.emit(retrying.trying_again(attempt, delay).caused_by(&error));
            Some(error)
        }
    }
}

/// Releases a lease if it can; otherwise the TTL ends it. It retries at once, since the first try
/// may have used a dead connection. Says whether the backend was still unavailable.
pub(crate) async fn release_with_retries<T, F>(
    env: &Env,
    mut release: impl FnMut(Priority) -> F,
) -> bool
where
    F: Future<Output = Result<T>>,
{
    let started_at = env.now();
    let (sent_by, mut limit) = (after(started_at, RELEASE_QUEUE_LIMIT), RELEASE_LIMIT);
    for _ in 0..RELEASE_TRIES {
        let outcome = Box::pin(release(Priority::Release { sent_by, limit })).await;
        limit = RELEASE_LIMIT.saturating_sub(between(started_at, env.now()));
        if !outcome.is_err_and(|error| error.kind() == ErrorKind::Unavailable) {
            return false;
        }
        if limit.is_zero() {
            break;
        }
    }
    true
}
