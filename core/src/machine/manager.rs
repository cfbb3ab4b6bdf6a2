//! Keeps a machine supplied with an ID: acquires, holds, and acquires again after a loss.

use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::source::{Acquired, Attempt, Context, IdLease, Renewed, Usage};
use super::strategies::Resolved;
use crate::events::Listeners;
use crate::ids::generator::Generator;
use crate::ids::timeline::{ClockReading, Timeline};
use crate::lease::backoff::{Backoff, FIRST_RETRY};
use crate::lease::driver::{LATE_REPLY_LIMIT, RELEASE_LIMIT, Renewal, Renewer, drive};
use crate::lease::lifecycle::{Lifecycle, Policy};
use crate::lease::{ClientState, LeaseState};
use crate::limits::MIN_MACHINE_TTL;
use crate::runtime::{Latch, after, between, lock};
use crate::{Error, ErrorKind, Event, EventKind, Reason, Result, Subject};

const LONGEST_RETRY: Duration = Duration::from_secs(2);
/// How long calls wait, in all, for a first ID or for the one after a pause.
const CALL_WAIT_LIMIT: Duration = Duration::from_secs(5);

/// What a machine's handle shares with its managers, of which each process has its own.
#[derive(Default)]
pub(super) struct Published {
    /// The latest generator. Its manager keeps it alive for as long as the handle lives.
    pub(super) generator: AtomicPtr<Generator>,
    pub(super) listeners: Listeners<Event>,
}

pub(super) struct Manager {
    pub(super) client: Arc<ClientState>,
    started_at: u64,
    /// It asks a built-in store for another ID after a loss, so that comes soon and needs no host.
    reacquires_quickly: bool,
    published: Arc<Published>,
    state: Mutex<State>,
    changed: Notify,
    stop: Latch,
    finished: Latch,
}

#[derive(Default)]
struct State {
    /// None is ever freed, because a thread may still be using an old one, with no lock.
    generators: Vec<Arc<Generator>>,
    /// Why the last ID was lost, if an error was behind it.
    loss: Option<Error>,
    /// Why the last try for an ID failed.
    failure: Option<Error>,
    /// Whether a renewal of the last ID has failed since one last succeeded.
    has_renewal_failed: bool,
    /// When calls stop waiting for the ID that follows a pause. The first such call sets it.
    wait_after_pause_ends_at: Option<u64>,
}

/// What a wait for an ID found.
pub(super) enum Waited {
    Held,
    /// The manager has stopped for good.
    Over,
    /// The last failure, if any try has ended.
    Failed(Option<Error>),
}

impl Manager {
    pub(super) fn start(context: Context, published: &Arc<Published>) -> Result<Arc<Self>> {
        let client = Arc::clone(&context.client);
        let (state, changed, stop, finished) = Default::default();
        let (started_at, published) = (client.env.now(), Arc::clone(published));
        let reacquires_quickly = context.options.reacquire
            && matches!(context.source, Resolved::Pool { .. })
            && !context.dispatcher.is_plugin();
        let manager = Arc::new(Self {
            client,
            started_at,
            reacquires_quickly,
            published,
            state,
            changed,
            stop,
            finished,
        });
        let finish_on_drop = FinishOnDrop(Arc::clone(&manager));
        manager.client.spawn(async move {
            finish_on_drop.0.run(&context).await;
            drop(finish_on_drop);
        })?;
        Ok(manager)
    }

    /// Closes the guard now, and has the task give the ID back.
    pub(super) fn stop(&self) {
        self.stop.set();
        self.give_up(Reason::Released);
        self.announce_end();
    }

    fn announce_end(&self) {
        self.changed.notify_waiters();
        if self.stop.is_set() && self.finished.is_set() {
            self.published.listeners.end();
        }
    }

    pub(super) fn give_up(&self, reason: Reason) {
        let generator = lock(&self.state).generators.last().cloned();
        generator.iter().for_each(|generator| generator.lease_state.give_up(reason));
    }

    /// Waits, but not for long, until the backend has heard of the release.
    pub(super) async fn finished(self: Arc<Self>) {
        if !self.finished.is_set() {
            let client = Arc::clone(&self.client);
            let wait = async move {
                Ok(self.client.env.within(RELEASE_LIMIT, self.finished.wait()).await)
            };
            drop(client.run(wait).await);
        }
    }

    /// Until when a call that finds no ID should wait for one, if at all.
    ///
    /// An ID that expired though no renewal failed was lost to a pause, such as a serverless
    /// freeze. The store is then probably well, and the next ID a moment away.
    pub(super) fn calls_wait_until(&self) -> Option<u64> {
        let mut state = lock(&self.state);
        let Some(last) = state.generators.last().map(|generator| &generator.lease_state) else {
            return Some(after(self.started_at, CALL_WAIT_LIMIT));
        };
        let was_paused = last.check() == Err(Reason::Expired)
            && !last.was_given_up()
            && !state.has_renewal_failed;
        if !was_paused || !self.reacquires_quickly || self.stop.is_set() || self.client.is_closing()
        {
            return None;
        }
        let now = self.client.env.now();
        let until = *state.wait_after_pause_ends_at.get_or_insert(after(now, CALL_WAIT_LIMIT));
        (now < until).then_some(until)
    }

    /// The latest error that explains why there is no ID.
    pub(super) fn last_error(&self) -> Option<Error> {
        let state = lock(&self.state);
        state.failure.clone().or_else(|| state.loss.clone())
    }

    /// Waits for an ID until `until`, or until `first_answer_by` if no try has ended by then.
    pub(super) async fn wait(self: Arc<Self>, until: u64, first_answer_by: u64) -> Result<Waited> {
        loop {
            let changed = self.changed.notified();
            let (is_held, failure) = {
                let state = lock(&self.state);
                (
                    state
                        .generators
                        .last()
                        .is_some_and(|generator| generator.lease_state.check().is_ok()),
                    state.failure.clone(),
                )
            };
            let limit = match &failure {
                _ if is_held => return Ok(Waited::Held),
                _ if self.stop.is_set() => return Ok(Waited::Over),
                Some(error) if !error.kind().may_pass() => return Ok(Waited::Failed(failure)),
                _ if self.finished.is_set() => return Ok(Waited::Over),
                Some(_) => until,
                None => until.max(first_answer_by),
            };
            if self.client.env.before(limit, changed).await.is_none() {
                return Ok(Waited::Failed(failure));
            }
        }
    }

    async fn stopped(&self) {
        tokio::select! {
            biased;
            () = self.stop.wait() => {}
            () = self.client.closing() => {}
        }
    }

    /// False if it was stopped first.
    async fn pause(&self, delay: Duration) -> bool {
        self.client.env.within(delay, self.stopped()).await.is_none()
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_waiters();
    }

    fn emit(&self, event: Event) {
        self.client.emit(&event);
        self.published.listeners.post(&event);
    }

    async fn run(&self, context: &Context) {
        let (env, options) = (&self.client.env, &context.options);
        let (mut carried, mut backoff) = (None, Backoff::starting_at(FIRST_RETRY));
        loop {
            let started_at = env.now();
            let Some((acquired, life)) = self.acquire(context, carried).await else { return };
            let held_since = env.now();
            let (reason, time) = self.hold(context, acquired, life, started_at).await;
            // After a confirmed loss, a deterministic strategy could only give someone else's ID.
            let is_final = context.source.is_deterministic() && reason != Reason::Expired;
            if reason == Reason::Released || !options.reacquire || is_final {
                return;
            }
            if between(held_since, env.now()) > MIN_MACHINE_TTL {
                backoff.reset();
            }
            carried = Some(time);
            if !self.pause(backoff.next(options.renew_every, env.random())).await {
                return;
            }
        }
    }

    /// Tries until it has an ID, is stopped, or sees that it never will have one.
    async fn acquire(
        &self,
        context: &Context,
        carried: Option<ClockReading>,
    ) -> Option<(Acquired, Lifecycle)> {
        let (env, options) = (&self.client.env, &context.options);
        let fail = |error: &Error| self.update(|state| state.failure = Some(error.clone()));
        let attempt = Attempt { claim_id: env.unique_id().inspect_err(fail).ok()?, carried };
        let (mut backoff, mut told_of_conflict) = (Backoff::starting_at(FIRST_RETRY), false);
        loop {
            let sent_at = env.now();
            let mut request = Box::pin(try_acquire(context, &attempt));
            let error = tokio::select! {
                biased;
                result = &mut request => match result {
                    Ok(won) => return Some(won),
                    Err(error) => error,
                },
                () = self.stopped() => {
                    if let Some(Ok((late, _))) = env.within(LATE_REPLY_LIMIT, request).await {
                        late.id_lease.release_unused(context).await;
                    }
                    return None;
                }
            };
            let event = |kind| {
                Event::new(kind, Subject::Machine, &options.pool)
                    .lasting(between(sent_at, env.now()))
                    .caused_by(&error)
            };
            let cap = if error.kind().may_pass() {
                LONGEST_RETRY
            } else {
                options.renew_every.max(LONGEST_RETRY)
            };
            let delay = backoff.next(cap, env.random());
            let is_final =
                context.source.is_deterministic() && error.reason() == Some(Reason::IllegalTtl);
            if error.kind() == ErrorKind::Busy {
                if !std::mem::replace(&mut told_of_conflict, true) {
                    self.emit(event(EventKind::Conflict));
                }
            } else if !is_final {
                self.emit(event(EventKind::Retrying).trying_again(backoff.attempt(), delay));
            }
            fail(&error);
            if is_final || !self.pause(delay).await {
                return None;
            }
        }
    }

    /// Holds one ID to its end. Returns why it ended, and the generator's time.
    async fn hold(
        &self,
        context: &Context,
        acquired: Acquired,
        life: Lifecycle,
        started_at: u64,
    ) -> (Reason, ClockReading) {
        let (env, options) = (&self.client.env, &context.options);
        let Acquired { id, start, time_grant, id_lease } = acquired;
        let uses_backend = matches!(context.source, Resolved::Pool { .. });
        let interest = uses_backend.then(|| self.client.listen(""));
        let renew_now =
            interest.as_ref().map(|interest| Arc::clone(&interest.wake)).unwrap_or_default();
        let lease_state = LeaseState::new(env, life.deadline(), &renew_now);
        let _registration = self.client.register(Subject::Machine, &options.pool, &lease_state);
        let timeline = Timeline::new(start, time_grant, options.max_drift);
        let generator = Generator::new(&lease_state, id, options.layout, options.spread, timeline);
        let mut renewer = MachineRenewer {
            manager: self,
            context,
            generator: Arc::clone(&generator),
            id_lease,
            is_ours: true,
        };

        self.update(|state| {
            // Under the lock that `stop` takes next, so that either this or `stop` closes the guard.
            if self.stop.is_set() {
                lease_state.give_up(Reason::Released);
            }
            (state.loss, state.failure) = (None, None);
            (state.has_renewal_failed, state.wait_after_pause_ends_at) = (false, None);
            state.generators.push(Arc::clone(&generator));
            self.published.generator.store(Arc::as_ptr(&generator).cast_mut(), Ordering::Release);
            let event = renewer.event(EventKind::Acquired).lasting(between(started_at, env.now()));
            self.emit(event.leaving(between(env.now(), life.deadline())));
        });

        let reason = drive(&lease_state, life, &mut renewer).await;
        // The generator closes first: only then is it known how far the ceiling can come down.
        let (used_ms, time) = generator.close();
        let window_ends_at = generator.window_ends_at();
        if reason == Reason::Released && !uses_backend && window_ends_at > env.now() {
            // A strategy's ID is released when the window ends. The caller need not wait for that.
            self.finished.set();
            self.announce_end();
        }
        let usage = Usage { used_ms, is_ours: renewer.is_ours, window_ends_at };
        renewer.id_lease.finish(context, usage).await;
        (reason, time)
    }
}

async fn try_acquire(context: &Context, attempt: &Attempt) -> Result<(Acquired, Lifecycle)> {
    let acquired = context.acquire(attempt).await?;
    let policy = Policy { min_ttl: MIN_MACHINE_TTL, renew_every: context.options.renew_every };
    match Lifecycle::start(
        policy,
        acquired.time_grant.from.boot,
        acquired.time_grant.ttl,
        context.client.env.now(),
    ) {
        Ok(life) => Ok((acquired, life)),
        Err(_) => {
            acquired.id_lease.release_unused(context).await;
            Err(Error::unavailable("the machine ID was already past its deadline when it arrived"))
        }
    }
}

/// Marks the manager finished however its task ends.
struct FinishOnDrop(Arc<Manager>);

impl Drop for FinishOnDrop {
    fn drop(&mut self) {
        self.0.finished.set();
        self.0.announce_end();
    }
}

struct MachineRenewer<'a> {
    manager: &'a Manager,
    context: &'a Context,
    generator: Arc<Generator>,
    id_lease: IdLease,
    is_ours: bool,
}

impl Renewer for MachineRenewer<'_> {
    async fn renew(&mut self, now: u64, deadline: u64) -> Result<Renewal> {
        Ok(
            match self
                .id_lease
                .renew(self.context, self.generator.renewal_target(now), deadline)
                .await?
            {
                Renewed::Kept(time_grant) => {
                    self.generator.allow(time_grant);
                    Renewal::Granted(time_grant.ttl, now)
                }
                Renewed::Lost(reason, cause) => {
                    self.is_ours = false;
                    Renewal::Lost(reason, cause)
                }
            },
        )
    }

    fn renew_label(&self) -> String {
        self.id_lease.renew_label(self.context)
    }

    fn client(&self) -> &ClientState {
        &self.manager.client
    }

    fn event(&self, kind: EventKind) -> Event {
        let event = Event::new(kind, Subject::Machine, &self.context.options.pool);
        Event { machine_id: Some(self.generator.machine_id), ..event }
    }

    fn emit(&self, event: Event) {
        match event.kind {
            EventKind::Renewed | EventKind::Retrying => {
                lock(&self.manager.state).has_renewal_failed = event.kind == EventKind::Retrying;
            }
            // Before the listeners are told, so that an error that one of them gets has the cause.
            _ => self.manager.update(|state| state.loss = event.cause.clone()),
        }
        self.manager.emit(event);
    }
}
