//! A client's queue of requests: starts the trips that the scheduler allows, and hands out replies.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::{Notify, oneshot};

use super::checked::CheckedBackend;
use super::overload::Overload;
use super::request::{Reply, Request};
use super::scheduler::{Job, Lane, Place, Scheduler};
use super::with_urgency;
use crate::events::log::warn;
use crate::limits::{MOST_QUEUED, REQUEST_LIMIT};
use crate::runtime::{Env, after, between, lock};
use crate::stores::BatchReply;
use crate::{Error, Result};

/// A renewal is overdue after a quarter of the time to its deadline, but no sooner than this.
const LEAST_WAIT: Duration = Duration::from_millis(250);
/// A batch that fails as a whole is sent again in this many parts. With only two, a bad request's
/// neighbour would fail so many times in a row that its renewal could run out of time.
const PARTS: usize = 8;
/// A server that asks for a longer pause is asked again after this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub(super) struct Queue {
    pub(super) backend: CheckedBackend,
    pub(super) env: Env,
    state: Mutex<State>,
    /// Breaks off the trip under way, on a store that takes only one at a time.
    preempt: Notify,
}

#[derive(Default)]
struct State {
    scheduler: Scheduler,
    overload: Overload,
    /// A task will start the trips, once the other tasks that are ready have had their turn.
    is_gathering: bool,
}

/// A request from its caller's side. Dropping it withdraws the request, or abandons its trip.
pub(super) struct Call<'a> {
    queue: &'a Arc<Queue>,
    lane: Lane,
    place: Place,
    overdue_at: u64,
    pub(super) method: &'static str,
    sent: oneshot::Receiver<u64>,
    sent_at: Option<u64>,
    reply: oneshot::Receiver<Result<Reply>>,
}

impl Queue {
    pub(super) fn new(backend: CheckedBackend, env: Env) -> Arc<Self> {
        Arc::new(Self { backend, env, state: Mutex::default(), preempt: Notify::new() })
    }

    pub(super) fn len(&self) -> usize {
        lock(&self.state).scheduler.total_queued()
    }

    /// Within a lane, a smaller `deadline` goes first. A renewal's is that of its lease.
    pub(super) fn submit(
        self: &Arc<Self>,
        lane: Lane,
        deadline: u64,
        request: Request,
    ) -> Result<Call<'_>> {
        let now = self.env.now();
        let overdue_at = match lane {
            Lane::Renewal => after(now, (between(now, deadline) / 4).max(LEAST_WAIT)),
            _ => u64::MAX,
        };
        let ((tell_sent, sent), (tell_reply, reply)) = (oneshot::channel(), oneshot::channel());
        let (method, limits) = (request.method(), self.backend.trip_limits());
        // With a connection for each trip, batches form anyway, when all are in use.
        let can_share_trip = !limits.has_connection_per_trip
            && request.batch(&limits).is_some_and(|(_, most)| most > 1);
        let job = Job {
            request,
            overdue_at,
            most_in_batch: usize::MAX,
            sent: Some(tell_sent),
            reply: tell_reply,
        };
        let mut state = lock(&self.state);
        // The other lanes have at most one request for each lease or claim, and claims are bounded.
        if lane == Lane::Read && state.scheduler.queued(lane) >= MOST_QUEUED {
            return Err(Error::unavailable(format!(
                "this client already has {MOST_QUEUED} reads waiting to be sent; make fewer at once"
            )));
        }
        let place = state.scheduler.push(lane, deadline, job);
        // During a backlog, a claim that is not sent at once is refused.
        let should_gather = can_share_trip
            && state.scheduler.trips(lane) > 0
            && !state.overload.has_lasting_backlog(now);
        let was_gathering = should_gather && std::mem::replace(&mut state.is_gathering, true);
        drop(state);
        if !should_gather {
            self.start_trips();
        } else if !was_gathering {
            drop(self.env.spawn(Arc::clone(self).gather()));
        }
        Ok(Call { queue: self, lane, place, overdue_at, method, sent, sent_at: None, reply })
    }

    /// Whether the server or a lasting backlog of renewals leaves no room for claims.
    pub(super) fn has_no_room(&self) -> bool {
        let (now, state) = (self.env.now(), lock(&self.state));
        state.scheduler.paused_by(now).is_some() || state.overload.has_lasting_backlog(now)
    }

    /// The error of a request that was still in the queue after `waited`.
    pub(super) fn never_sent(&self, method: &str, waited: Duration) -> Error {
        let (now, state) = (self.env.now(), lock(&self.state));
        let label = self.backend.label(method).to_string();
        match state.scheduler.paused_by(now) {
            Some(refusal) => refusal.clone(),
            None if !state.overload.is_store_answering(now) => Error::no_answer(&label, waited),
            None if state.overload.renewals_are_waiting(now) => Error::unavailable(format!(
                "{label} was not sent: this client can only just renew the leases that it holds; \
                 hold fewer, use longer TTLs, or give the store more capacity"
            )),
            None => Error::unavailable(format!(
                "{label} was not sent in {waited:.1?}: this client has {} requests queued, and the \
                 store is not answering them fast enough; pass a longer wait, or make fewer at once",
                state.scheduler.total_queued()
            )),
        }
    }

    /// Lets requests that are ready together share a trip. None of them waits for an answer.
    async fn gather(self: Arc<Self>) {
        tokio::task::yield_now().await;
        lock(&self.state).is_gathering = false;
        self.start_trips();
    }

    fn start_trips(self: &Arc<Self>) {
        let (now, limits) = (self.env.now(), self.backend.trip_limits());
        let mut state = lock(&self.state);
        let State { scheduler, overload, .. } = &mut *state;
        let is_overdue = scheduler.has_overdue_renewal(now);
        let trips: Vec<_> = std::iter::from_fn(|| scheduler.next_trip(now, &limits)).collect();
        let must_preempt = scheduler.must_preempt(now, &limits);
        let waiting = scheduler.queued(Lane::Renewal);
        let must_warn = overload.note_renewals(now, is_overdue || waiting > 0, is_overdue);
        drop(state);
        if must_preempt {
            self.preempt.notify_waiters();
        }
        if must_warn {
            warn(format!(
                "renewals are waiting for {}, which is not keeping up with them, so leases may be \
                 lost; hold fewer, use longer TTLs, or give the store more capacity",
                self.backend.description()
            ));
        }
        for (lane, mut jobs) in trips {
            for sent in jobs.iter_mut().filter_map(|(_, job)| job.sent.take()) {
                let _ = sent.send(now);
            }
            let slot = Slot { queue: Arc::clone(self), lane, sent_at: now, was_answered: false };
            // This runs on the library's thread, so starting a task cannot fail.
            drop(self.env.spawn(Arc::clone(self).make_trip(slot, jobs)));
        }
    }

    async fn make_trip(self: Arc<Self>, slot: Slot, jobs: Vec<(Place, Job)>) {
        let (lane, limits) = (slot.lane, self.backend.trip_limits());
        let (mut jobs, mut slot) = (jobs, Some(slot));
        let times_out_at = after(self.env.now(), REQUEST_LIMIT);
        let (requests, mut callers): (Vec<_>, Vec<_>) =
            jobs.iter_mut().map(|(_, job)| (&job.request, &mut job.reply)).unzip();
        let outcome = {
            let mut call =
                std::pin::pin!(with_urgency(lane.is_urgent(), self.backend.send(&requests)));
            loop {
                tokio::select! {
                    biased;
                    outcome = &mut call => break Some(outcome),
                    () = all_have_left(&mut callers) => return,
                    () = self.preempt.notified(), if slot.is_some() => break None,
                    // Other callers leave at their time limit. A claim's stays, to release a late grant.
                    () = self.env.sleep_until(times_out_at), if lane == Lane::Claim && slot.is_some() => {
                        if limits.has_connection_per_trip {
                            let label = self.backend.label(requests[0].method()).to_string();
                            break Some(Err(Error::no_answer(&label, REQUEST_LIMIT)));
                        }
                        slot = None;
                    }
                }
            }
        };
        if let Some(slot) = &mut slot {
            slot.was_answered = matches!(outcome, Some(Ok(_)));
        }
        self.hand_out(lane, jobs, outcome);
    }

    /// `outcome` is `None` for a trip that was broken off.
    fn hand_out(
        self: &Arc<Self>,
        lane: Lane,
        jobs: Vec<(Place, Job)>,
        outcome: Option<Result<BatchReply<Reply>>>,
    ) {
        match outcome {
            Some(Ok(BatchReply::Each(replies))) => {
                let mut again = Vec::new();
                for ((place, job), reply) in jobs.into_iter().zip(replies) {
                    match reply {
                        Err(error) if error.retry_after() == Some(Duration::ZERO) => {
                            again.push((place, job));
                        }
                        reply => drop(job.reply.send(reply)),
                    }
                }
                self.put_back(lane, again, 1);
            }
            Some(Ok(BatchReply::SendSeparately)) => {
                // Splitting finds one bad request among hundreds in a few trips. A batch of claims
                // is small, and may have waited for a lock, which each part would do again.
                let most_in_batch = if lane.is_urgent() { jobs.len().div_ceil(PARTS) } else { 1 };
                self.put_back(lane, jobs, most_in_batch);
            }
            Some(Err(error)) if error.retry_after() != Some(Duration::ZERO) => {
                self.obey_retry_after(&error);
                jobs.into_iter().for_each(|(_, job)| drop(job.reply.send(Err(error.clone()))));
            }
            Some(Err(_)) | None => self.put_back(lane, jobs, usize::MAX),
        }
    }

    fn put_back(&self, lane: Lane, jobs: Vec<(Place, Job)>, most_in_batch: usize) {
        let mut state = lock(&self.state);
        for (place, mut job) in jobs.into_iter().filter(|(_, job)| !job.reply.is_closed()) {
            job.most_in_batch = job.most_in_batch.min(most_in_batch);
            state.scheduler.put_back(lane, place, job);
        }
    }

    /// Holds back reads and claims, if `refusal` asks for that.
    pub(super) fn obey_retry_after(self: &Arc<Self>, refusal: &Error) {
        let Some(pause) = refusal.retry_after().map(|pause| pause.min(LONGEST_PAUSE)) else {
            return;
        };
        lock(&self.state).scheduler.pause(self.env.now(), pause, refusal);
        let (queue, env) = (Arc::downgrade(self), self.env.clone());
        drop(self.env.spawn(async move {
            env.sleep(pause).await;
            queue.upgrade().iter().for_each(Self::start_trips);
        }));
    }
}

async fn all_have_left(callers: &mut Vec<&mut oneshot::Sender<Result<Reply>>>) {
    while let Some(caller) = callers.last_mut() {
        caller.closed().await;
        callers.pop();
    }
}

/// A trip's share of the store's capacity. Dropping it lets the next trip start.
struct Slot {
    queue: Arc<Queue>,
    lane: Lane,
    sent_at: u64,
    was_answered: bool,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let now = self.queue.env.now();
        let mut state = lock(&self.queue.state);
        let State { scheduler, overload, .. } = &mut *state;
        if self.was_answered {
            overload.note_answer(now);
            scheduler.window.answered(self.sent_at, now, scheduler.total_in_flight());
        } else {
            scheduler.window.shrink_if_slow(self.sent_at, now);
        }
        scheduler.trip_ended(self.lane);
        drop(state);
        self.queue.start_trips();
    }
}

impl Call<'_> {
    /// When it left the queue, if it has.
    pub(super) fn sent_at(&mut self) -> Option<u64> {
        self.sent_at = self.sent_at.or_else(|| self.sent.try_recv().ok());
        self.sent_at
    }

    /// Waits until it leaves the queue, and says when that was.
    pub(super) async fn sent(&mut self) -> u64 {
        if let Some(sent_at) = self.sent_at() {
            return sent_at;
        }
        // The job is dropped only once it has been sent, or by this call's own `drop`.
        let sent_at = while_queued(self.queue, self.overdue_at, &mut self.sent).await;
        *self.sent_at.insert(sent_at.unwrap_or_default())
    }

    pub(super) async fn reply(&mut self) -> Result<Reply> {
        let reply = while_queued(self.queue, self.overdue_at, &mut self.reply).await;
        reply.unwrap_or_else(|_| Err(Error::internal("a task of fencepost's panicked")))
    }
}

/// Awaits `event`, and has the scheduler look again when the request becomes overdue.
async fn while_queued<F: Future + Unpin>(
    queue: &Arc<Queue>,
    overdue_at: u64,
    mut event: F,
) -> F::Output {
    if overdue_at != u64::MAX {
        match queue.env.before(overdue_at, &mut event).await {
            Some(output) => return output,
            None => queue.start_trips(),
        }
    }
    event.await
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        let withdrawn = lock(&self.queue.state).scheduler.withdraw(self.lane, self.place);
        drop(withdrawn);
    }
}
