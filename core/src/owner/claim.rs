//! Starts a claim: checks its options, gives it a place in its name's queue, and runs its task.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use tokio::sync::oneshot;

use super::attempt::ClaimAttempt;
use super::contend::contend;
use super::fairness::Yielder;
use super::renewer::{Terms, hold};
use super::wait_queue::WaitQueues;
use super::waiter::{Wait, Waiter};
use super::{ClaimOptions, Lease};
use crate::backend::LeaseRef;
use crate::entry::Note;
use crate::lease::ClientState;
use crate::limits::MOST_QUEUED;
use crate::{Error, Result};

/// One claim, with what the core's own callers add to the user's options.
pub(crate) struct Claim<'a> {
    pub(crate) name: &'a str,
    pub(crate) options: ClaimOptions,
    pub(crate) purpose: Option<&'a str>,
    pub(crate) note: Option<Note>,
    /// The grant that it takes the place of.
    pub(crate) replaces: Option<LeaseRef>,
    /// It is one step of a larger call, which tells of its own conflict.
    pub(crate) is_step: bool,
    /// What that call waits for, if it takes part in fairness.
    pub(crate) contends_for: Option<Arc<str>>,
    /// Leases with the same phase and TTL are renewed together.
    pub(crate) renewal_phase: Option<u64>,
}

impl<'a> Claim<'a> {
    pub(crate) fn new(name: &'a str, options: ClaimOptions) -> Self {
        let (purpose, note, replaces, is_step, contends_for, renewal_phase) = Default::default();
        Self { name, options, purpose, note, replaces, is_step, contends_for, renewal_phase }
    }
}

/// A client's claims in one process.
pub(crate) struct Claims {
    pub(crate) client: Arc<ClientState>,
    pub(crate) yielder: Yielder,
    pub(crate) queues: Arc<WaitQueues>,
    /// The claims that have not been answered yet.
    pub(super) pending: AtomicUsize,
    /// Those of them that have found their name busy.
    pub(super) waiting: AtomicUsize,
}

impl Claims {
    pub(crate) fn new(client: &Arc<ClientState>) -> Arc<Self> {
        let (yielder, queues, pending, waiting) = Default::default();
        Arc::new(Self { client: Arc::clone(client), yielder, queues, pending, waiting })
    }

    pub(crate) fn waiters(&self) -> u64 {
        self.waiting.load(Relaxed) as u64
    }

    /// Makes a claim for the user.
    pub(crate) async fn claim(self: &Arc<Self>, claim: Claim<'_>) -> Result<Lease> {
        self.claim_undelivered(claim).await.inspect(Lease::mark_delivered)
    }

    /// Until the lease is marked as delivered, its release takes its `hold_at_least` away too.
    pub(crate) async fn claim_undelivered(self: &Arc<Self>, claim: Claim<'_>) -> Result<Lease> {
        ClientState::answer(self.start(claim)?).await
    }

    /// Refuses one more call, if too many are under way.
    pub(crate) fn check_room(&self) -> Result<()> {
        if self.pending.load(Relaxed) >= MOST_QUEUED {
            return Err(Error::unavailable(format!(
                "this client already has {MOST_QUEUED} claims under way; make fewer at once"
            )));
        }
        Ok(())
    }

    fn start(self: &Arc<Self>, claim: Claim<'_>) -> Result<oneshot::Receiver<Result<Lease>>> {
        let Claim { name, options, purpose, note, replaces, is_step, contends_for, renewal_phase } =
            claim;
        let (client, wait, hold_at_most) = (&self.client, options.wait, options.hold_at_most);
        let dispatcher = client.dispatcher()?;
        options.check(name, purpose, dispatcher.capabilities)?;
        if !is_step {
            self.check_room()?;
        }
        let mut request = options.into_request(client, name, purpose)?;
        note.iter().for_each(|note| request.details.set_note(note));
        request.replaces = replaces.map(Box::new);
        // Taken now and not in the task, so that waiters are served in the order of their calls.
        let place = match request.waiting && !request.supersede {
            true => self.queues.join(client, name, 0),
            false => WaitQueues::alone(client, name),
        };
        let (reply, answer) = oneshot::channel();
        let contends_for = contends_for.or_else(|| place.is_shared().then(|| place.name().clone()));
        let terms = Terms { hold_at_most, contends_for, renewal_phase };
        let mut waiter = Waiter { reply, place, wait: Wait::new(self, wait, is_step) };
        let attempt = ClaimAttempt::new(client, dispatcher, request);
        // Each stage is boxed, so that a waiter or a lease does not carry the space for the others.
        let claiming = Box::pin(async move {
            match waiter.wait_to_be_head(&attempt).await {
                Ok(()) => Box::pin(contend(attempt, waiter)).await,
                Err(error) => waiter.refuse(error),
            }
        });
        // Before the task, so that a watch that is ready at once costs the winner no renewal.
        client.start_watching();
        client.spawn(async move {
            if let Some(won) = claiming.await {
                Box::pin(hold(won, terms)).await;
            }
        })?;
        Ok(answer)
    }
}
