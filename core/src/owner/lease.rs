//! The holder's handle on a name.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::delivery::Delivery;
use super::listeners::OnceListeners;
use super::renewer::loss;
use super::{export, fence_lost, hand_off, unverifiable};
use crate::backend::{ClaimRequest, Details, LeaseRef};
use crate::entry::Note;
use crate::lease::{ClientState, LeaseState};
use crate::runtime::fork::ProcessBound;
use crate::runtime::{Latch, millis};
use crate::{Metadata, Reason, Result, Subscription};

pub(super) struct Shared {
    pub(super) client: Arc<ClientState>,
    pub(super) grant: LeaseRef,
    pub(super) lease_state: Arc<LeaseState>,
    pub(super) details: Details,
    pub(super) note: Option<Box<Note>>,
    delivered: AtomicBool,
    recalled: Latch,
    on_end: OnceListeners<Reason>,
    /// Told whether it was recalled, or ended without that.
    on_recall: OnceListeners<bool>,
}

impl Shared {
    pub(super) fn new(
        client: &Arc<ClientState>,
        lease_state: &Arc<LeaseState>,
        request: ClaimRequest,
        token: u64,
    ) -> Arc<Self> {
        let ClaimRequest { namespace, name, claim_id, mut details, .. } = request;
        let grant = LeaseRef { namespace, name, token, claim_id, is_renewed_in_full: false };
        let (client, lease_state) = (Arc::clone(client), Arc::clone(lease_state));
        let (delivered, recalled, on_end, on_recall) = Default::default();
        let note = details.take_note(&grant.name).map(Box::new);
        Arc::new(Self {
            client,
            grant,
            lease_state,
            details,
            note,
            delivered,
            recalled,
            on_end,
            on_recall,
        })
    }

    pub(super) fn was_delivered(&self) -> bool {
        self.delivered.load(Ordering::Acquire)
    }

    pub(super) fn notify(&self, reason: Reason) {
        self.on_recall.notify(self.recalled.is_set());
        self.on_end.notify(reason);
    }

    /// Whether it was recalled, once that can no longer change.
    fn recall_outcome(&self) -> Option<bool> {
        let has_ended = self.lease_state.check().is_err();
        let is_recalled = self.recalled.is_set();
        (is_recalled || has_ended).then_some(is_recalled)
    }

    /// Why the lease is not current, or `None` if it is.
    async fn verify(self: Arc<Self>) -> Result<Option<Reason>> {
        let standing = self.client.dispatcher()?.validate(&self.grant).await?;
        loss(standing).into_iter().for_each(|reason| self.lease_state.lose(reason));
        Ok(self.lease_state.check().err())
    }
}

/// Ownership of a name. It renews itself until it is released, dropped or lost, and once lost it
/// never comes back.
#[must_use = "dropping a lease releases it"]
pub struct Lease {
    lease_state: ProcessBound<Arc<LeaseState>>,
    shared: ProcessBound<Arc<Shared>>,
    pub(crate) release_on_drop: bool,
}

impl Lease {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let lease_state = ProcessBound::new(Arc::clone(&shared.lease_state));
        Self { lease_state, shared: ProcessBound::new(shared), release_on_drop: true }
    }

    pub(crate) fn mark_delivered(&self) {
        self.shared.delivered.store(true, Ordering::Release);
    }

    pub(crate) fn mark_undelivered(&self) {
        self.shared.delivered.store(false, Ordering::Release);
    }

    pub(crate) fn give_back_ticket(&self, ticket: &str) {
        if let Some(shared) = self.shared.own() {
            hand_off::discard_ticket(&shared.client, ticket);
        }
    }

    /// Another handle on the same lease, which does not release it when it is dropped.
    pub(crate) fn share(&self) -> Self {
        let mut other = Self::new(Arc::clone(&self.shared));
        other.keep_on_drop();
        other
    }

    /// Starts `hold_at_most`, for a call that succeeds later than its grant.
    pub(crate) fn limit_hold(&self, hold_at_most: Option<Duration>) {
        hold_at_most.into_iter().for_each(|span| self.lease_state.hold_at_most(span));
    }

    /// Asks the holder to release it within `drain`.
    pub(crate) fn recall(&self, drain: Duration) {
        if self.held() && !self.recalled() {
            self.shared.recalled.set();
            self.lease_state.drain(drain);
            self.shared.on_recall.notify(true);
        }
    }

    pub(crate) fn give_up(&self, reason: Reason) {
        self.lease_state.give_up(reason);
    }

    /// The name.
    pub fn name(&self) -> &str {
        &self.shared.grant.name
    }

    /// The namespace of the name, which `fencepost_assert` needs too.
    pub fn namespace(&self) -> &str {
        &self.shared.grant.namespace
    }

    /// The fencing token: larger than that of every earlier grant of the name.
    #[inline]
    pub fn token(&self) -> u64 {
        self.shared.grant.token
    }

    /// Which permit or shard this is, from 0. `None` for other leases.
    pub fn index(&self) -> Option<u32> {
        self.shared.note.as_ref()?.size?;
        self.name().rsplit_once('/')?.1.parse().ok()
    }

    /// The holder's label.
    pub fn owner(&self) -> &str {
        &self.shared.details.owner
    }

    /// The purpose of a maintenance claim.
    pub fn purpose(&self) -> Option<&str> {
        self.shared.details.purpose.as_deref()
    }

    /// The metadata that it was claimed with.
    pub fn metadata(&self) -> &Metadata {
        &self.shared.details.metadata
    }

    /// When it was claimed, in Unix milliseconds.
    pub fn acquired_at_ms(&self) -> u64 {
        self.shared.details.acquired_at_ms
    }

    /// The time to its local deadline, or to being overdue if that is sooner. Zero once it has ended.
    pub fn remaining(&self) -> Duration {
        self.lease_state.remaining().unwrap_or_default()
    }

    /// Why it has ended, or `None` while it is held. As cheap as [`held`](Self::held).
    #[inline]
    pub fn reason(&self) -> Option<Reason> {
        self.lease_state.check().err()
    }

    /// Whether it is held, by one look at the clock: no I/O, no lock, no allocation.
    ///
    /// It is right after any pause. It learns of a supersede or revoke only once the backend has
    /// told it; [`assert_current`](Self::assert_current) and the token cover that gap.
    #[inline]
    pub fn held(&self) -> bool {
        self.lease_state.check().is_ok()
    }

    /// As [`held`](Self::held), but a no is a `FenceLost` that names `operation`.
    #[inline]
    pub fn check(&self, operation: Option<&str>) -> Result<()> {
        match self.reason() {
            None => Ok(()),
            Some(reason) => Err(fence_lost(self.name(), self.token(), reason, operation)),
        }
    }

    /// Starts `hold_at_most` again, with no I/O. It never postpones a shard's `drain`.
    ///
    /// Fails `FenceLost` once the lease has ended.
    pub fn heartbeat(&self) -> Result<()> {
        self.lease_state.heartbeat().map_err(|why| fence_lost(self.name(), self.token(), why, None))
    }

    /// Asks the backend whether this is still the name's lease. A no ends it.
    pub async fn validate(&self) -> Result<bool> {
        Ok(self.verify().await?.is_none())
    }

    /// As [`validate`](Self::validate), but every failure is a `FenceLost` that names `operation`.
    ///
    /// If the backend could not be asked the reason is `unverifiable`, and the lease goes on.
    pub async fn assert_current(&self, operation: &str) -> Result<()> {
        match self.verify().await {
            Ok(None) => Ok(()),
            Ok(Some(reason)) => Err(fence_lost(self.name(), self.token(), reason, Some(operation))),
            Err(error) => Err(unverifiable(self.name(), self.token(), operation, &error)),
        }
    }

    async fn verify(&self) -> Result<Option<Reason>> {
        if let Some(reason) = self.reason() {
            return Ok(Some(reason));
        }
        let verdict = self.shared.client.run(Arc::clone(&self.shared).verify()).await;
        self.reason().map_or(verdict, |reason| Ok(Some(reason)))
    }

    /// Calls `listener` once, on a library thread, after the guard has closed. If the lease is lost
    /// already it is called now, on this thread. The holder's own release or detach does not
    /// call it.
    pub fn on_lost(&self, listener: impl FnOnce(Reason) + Send + 'static) -> Subscription {
        let listener = move |reason: Reason| {
            if reason.is_loss() {
                listener(reason);
            }
        };
        let Some(shared) = self.shared.own() else {
            listener(Reason::Forked);
            return Subscription::new(|| {});
        };
        let owner = Arc::downgrade(shared);
        shared.on_end.add(Box::new(listener), || self.reason(), owner, |it| &it.on_end)
    }

    /// Whether its group wants this shard back. The guard stays open until it is released, or for
    /// the group's `drain`. Other leases are never recalled.
    #[inline]
    pub fn recalled(&self) -> bool {
        self.shared.recalled.is_set()
    }

    /// Calls `listener` once, on a library thread, when the shard is recalled. If it has been
    /// already it is called now, on this thread.
    pub fn on_recall(&self, listener: impl FnOnce() + Send + 'static) -> Subscription {
        let listener = move |is_recalled| {
            if is_recalled {
                listener();
            }
        };
        let Some(shared) = self.shared.own() else {
            listener(self.recalled());
            return Subscription::new(|| {});
        };
        let owner = Arc::downgrade(shared);
        shared.on_recall.add(
            Box::new(listener),
            || shared.recall_outcome(),
            owner,
            |it| &it.on_recall,
        )
    }

    /// Waits until the shard is recalled or the lease ends, and says whether it was recalled.
    pub fn wait_recalled(&self) -> impl Future<Output = bool> + Send + use<> {
        let shared = ProcessBound::new(Arc::clone(&self.shared));
        async move {
            // In a forked child the lease has ended, so no latch of the parent's is awaited.
            if shared.recall_outcome().is_none() {
                let (recalled, ended) = (shared.recalled.wait(), shared.lease_state.ended());
                futures_util::future::select(std::pin::pin!(recalled), std::pin::pin!(ended)).await;
            }
            shared.recalled.is_set()
        }
    }

    /// Waits for the lease to end, and says why. The holder's own release ends it with `released`.
    pub fn wait_lost(&self) -> impl Future<Output = Reason> + Send + use<> {
        let lease_state = Arc::clone(&self.lease_state);
        async move { lease_state.ended().await }
    }

    /// Gives the name back. It can be called again, and never fails: the TTL ends what it cannot.
    ///
    /// The guard closes at the call. The future waits up to 2 s for the backend to hear.
    pub fn release(&self) -> impl Future<Output = ()> + Send + use<> {
        self.lease_state.give_up(Reason::Released);
        let lease_state = Arc::clone(&self.lease_state);
        async move { lease_state.finished().await }
    }

    /// Hands the lease off. The name stays busy for `ttl` (1 s to 24 h) with no renewal, even after
    /// this process exits, until the ticket is [adopted](crate::Client::adopt) or released.
    ///
    /// The guard closes at the call, with the reason `detached`, unless the call is refused as
    /// `InvalidArgument` or `Unsupported`. If the future fails or is dropped, the name is freed.
    pub fn detach(&self, ttl: Duration) -> impl Future<Output = Result<String>> + Send + use<> {
        let delivery = self.detach_undelivered(ttl);
        async { delivery.await?.receive() }
    }

    pub(crate) fn detach_undelivered(
        &self,
        ttl: Duration,
    ) -> impl Future<Output = Result<Delivery>> + Send + use<> {
        let started = match self.shared.own() {
            Some(shared) => hand_off::detach(shared, ttl),
            None => Err(fence_lost(self.name(), self.token(), Reason::Forked, None)),
        };
        async { started?.await }
    }

    /// Makes dropping this handle leave the lease running, until it is lost or its client closes.
    pub fn keep_on_drop(&mut self) {
        self.release_on_drop = false;
    }

    /// A JSON string that any process can pass to [`Client::validate`](crate::Client::validate),
    /// `assert_current` or `release`. Whoever has it can release the lease.
    pub fn export(&self) -> String {
        let expires_at_ms = self.lease_state.env.unix_ms() + millis(self.remaining());
        export::export(&self.shared.grant, &self.shared.details, expires_at_ms)
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.release_on_drop {
            self.lease_state.give_up(Reason::Released);
        }
    }
}

impl std::fmt::Debug for Lease {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut fields = f.debug_struct("Lease");
        fields
            .field("name", &self.name())
            .field("token", &self.token())
            .field("held", &self.held())
            .finish()
    }
}
