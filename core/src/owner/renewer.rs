//! Hands a granted name to its caller, renews it until it ends, and releases it.

use std::sync::Arc;
use std::time::Duration;

use super::Lease;
use super::attempt::ClaimAttempt;
use super::claim::Claims;
use super::lease::Shared;
use super::waiter::{LONGEST_RETRY, Reply};
use crate::backend::{Ending, Grant, Interest, LeaseRef, Standing};
use crate::dispatch::Dispatcher;
use crate::lease::driver::{RELEASE_LIMIT, Renewal, Renewer, drive, release_with_retries};
use crate::lease::lifecycle::{Lifecycle, Policy};
use crate::lease::{ClientState, LeaseState, data_loss};
use crate::runtime::{after, between};
use crate::{Error, Event, EventKind, Reason, Result, Subject};

/// A plug-in that reports what is left of a 1 s grant falls a little short of 1 s.
pub(super) const POLICY: Policy =
    Policy { min_ttl: Duration::from_millis(900), renew_every: Duration::MAX };

pub(super) struct Won {
    pub(super) attempt: ClaimAttempt,
    pub(super) interest: Interest,
    pub(super) grant: Grant,
    pub(super) life: Lifecycle,
    pub(super) started_at: u64,
    pub(super) reply: Reply,
    pub(super) claims: Arc<Claims>,
}

/// What a claim asked for that the store is not told.
pub(super) struct Terms {
    pub(super) hold_at_most: Option<Duration>,
    /// What it waited for, if it takes part in fairness.
    pub(super) contends_for: Option<Arc<str>>,
    pub(super) renewal_phase: Option<u64>,
}

/// Why a lease that had time left by the holder's clock is not current.
pub(super) fn loss(standing: Standing) -> Option<Reason> {
    match standing {
        Standing::Current => None,
        Standing::Superseded => Some(Reason::Superseded),
        Standing::Gone => Some(Reason::Revoked),
    }
}

struct NameRenewer {
    shared: Arc<Shared>,
    dispatcher: Arc<Dispatcher>,
    ttl: Duration,
}

impl NameRenewer {
    /// Keeps trying through an outage until `retry_until`, or until the client closes.
    async fn release(&self, ending: Ending, retry_until: u64) {
        let Shared { client, grant, .. } = &*self.shared;
        let release = |priority| self.dispatcher.release(grant, ending, priority);
        while release_with_retries(&client.env, release).await
            && client.env.now() < retry_until
            && client.env.within(LONGEST_RETRY, client.closing()).await.is_none()
        {}
    }
}

impl Renewer for NameRenewer {
    async fn renew(&mut self, _now: u64, deadline: u64) -> Result<Renewal> {
        let is_renewed_in_full = !self.dispatcher.is_plugin();
        let lease = LeaseRef { is_renewed_in_full, ..self.shared.grant.clone() };
        let (token, renewal) = (lease.token, self.dispatcher.renew(lease, self.ttl, deadline));
        let (standing, sent_at) = renewal.await?;
        data_loss::note_use(
            &self.shared.client,
            &self.dispatcher,
            token,
            standing != Standing::Current,
        );
        let granted = Renewal::Granted(self.ttl, sent_at);
        Ok(loss(standing).map_or(granted, |reason| Renewal::Lost(reason, None)))
    }

    fn client(&self) -> &ClientState {
        &self.shared.client
    }

    fn renew_label(&self) -> String {
        self.dispatcher.label(if self.dispatcher.capabilities.renew { "renew" } else { "validate" })
    }

    fn event(&self, kind: EventKind) -> Event {
        let grant = &self.shared.grant;
        Event { token: Some(grant.token), ..Event::new(kind, Subject::Lease, &grant.name) }
    }

    fn emit(&self, event: Event) {
        self.shared.client.emit(&event);
    }
}

pub(super) async fn hold(won: Box<Won>, terms: Terms) {
    let undelivered_ending = won.attempt.undelivered_ending();
    // The braces free the box now.
    let Won {
        attempt: ClaimAttempt { client, dispatcher, request, .. },
        interest,
        grant,
        mut life,
        started_at,
        reply,
        claims,
    } = *{ won };
    terms.renewal_phase.into_iter().for_each(|phase| life.renew_in_step(phase));
    // A backend that granted less than it was asked for is not asked for more by a renewal.
    let (token, ttl) = (grant.token, request.ttl.min(grant.ttl.unwrap_or(request.ttl)));
    let hold_at_least = request.hold_at_least;
    let lease_state = LeaseState::new(&client.env, life.deadline(), &interest.wake);
    let _registration = client.register(Subject::Lease, &request.name, &lease_state);
    let shared = Shared::new(&client, &lease_state, Arc::unwrap_or_clone(request), token);
    let mut renewer = NameRenewer { shared: Arc::clone(&shared), dispatcher, ttl };

    let now = client.env.now();
    let acquired = renewer.event(EventKind::Acquired).lasting(between(started_at, now));
    renewer.emit(acquired.leaving(between(now, life.deadline())));
    terms.hold_at_most.into_iter().for_each(|span| lease_state.hold_at_most(span));
    // If the caller has gone, the lease is dropped here, which releases it.
    drop(reply.send(match lease_state.was_given_up() {
        true => Err(Error::closed()),
        false => Ok(Lease::new(Arc::clone(&shared))),
    }));

    data_loss::note_use(&client, &renewer.dispatcher, token, false);

    let reason = drive(&lease_state, life, &mut renewer).await;
    shared.notify(reason);
    if reason == Reason::Overdue {
        lease_state.wait_out_margin(ttl).await;
    }
    // An expired lease is not released: the rest of its TTL is the time that its work has to stop.
    let is_given_up = lease_state.was_given_up() && reason != Reason::Detached;
    let ending = if shared.was_delivered() { Ending::Released } else { undelivered_ending };
    // But no work was done under one that its caller never got, and its hold must go.
    let hold_ends_at = if ending == Ending::Revoked { after(now, hold_at_least) } else { 0 };
    if is_given_up || reason == Reason::Overdue || client.env.now() < hold_ends_at {
        let mut releasing = Box::pin(renewer.release(ending, hold_ends_at));
        if client.env.within(RELEASE_LIMIT, &mut releasing).await.is_none() {
            lease_state.stop_waiting_for_release();
            releasing.await;
        }
    }
    terms.contends_for.iter().for_each(|name| claims.yielder.note_release(&client, name, now));
    // The store does not know of this client's own waiters, so it may not report this.
    client.changes().ended(&shared.grant.name, Some(token));
}
