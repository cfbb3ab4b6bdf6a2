//! The one way from the core to a backend: priority, admission, batches and time limits.
//!
//! [`scheduler`] decides what goes next, [`queue`] makes the trips, and [`checked`] calls the backend.

mod checked;
mod operator;
mod overload;
mod queue;
mod request;
mod scheduler;
mod shared_reads;
mod sweeper;
mod urgency;
mod window;

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::TryFutureExt;

use self::checked::CheckedBackend;
pub(crate) use self::checked::call_plugin;
use self::queue::{Call, Queue};
pub(crate) use self::request::claim_method;
use self::request::{FromReply, Request};
use self::scheduler::Lane;
use self::shared_reads::SharedReads;
use self::sweeper::Sweeper;
pub use self::urgency::is_urgent_call;
pub(crate) use self::urgency::with_urgency;
use crate::backend::{
    Capabilities, Changes, ClaimRequest, Claimed, Ending, Finding, Incarnation, LeaseRef, Record,
    SlotWrite, Slots, Standing, Swapped, base_name, derived_prefix,
};
use crate::limits::{REQUEST_LIMIT, check_name};
use crate::runtime::{Env, after, between};
use crate::stores::open::{Origin, Target};
use crate::stores::{Page, Store, TokenSource, is_looking};
use crate::{Error, Result};

const POOLS: &str = "machine pools; pass a strategy of your own, or turn the conflict guard off";

/// What a request is for, which decides its lane and its time limit.
#[derive(Clone, Copy)]
pub(crate) enum Priority {
    /// It keeps a lease that ends at `deadline`, and may wait in the queue until then.
    Renewal { deadline: u64 },
    /// It gives a lease back. It may wait in the queue until `sent_by`, and then for `limit`.
    Release { sent_by: u64, limit: Duration },
    /// It has 5 s in all.
    Ordinary,
}

/// One client's way to its backend. Its calls must be made on the library's thread.
pub(crate) struct Dispatcher {
    queue: Arc<Queue>,
    pools: SharedReads,
    sweeper: Sweeper,
    this: Weak<Self>,
    pub(crate) capabilities: Capabilities,
}

/// A claim that has been sent. Its caller keeps the time, so that it can stay for a late grant.
pub(crate) struct SentClaim<'a> {
    call: Call<'a>,
    pub(crate) sent_at: u64,
}

impl SentClaim<'_> {
    pub(crate) async fn answer(mut self) -> Result<Claimed> {
        self.call.reply().await.map(Claimed::from_reply)
    }
}

impl Dispatcher {
    pub(crate) fn open(target: &Arc<Target>, env: &Env, capabilities: Capabilities) -> Arc<Self> {
        let queue = Queue::new(CheckedBackend::open(target), env.clone());
        let (pools, sweeper) = Default::default();
        Arc::new_cyclic(|this| Self { queue, pools, sweeper, this: this.clone(), capabilities })
    }

    pub(crate) fn is_plugin(&self) -> bool {
        self.queue.backend.store().is_none()
    }

    /// Whether the client uses connections or files, which [`disconnect`](Self::disconnect) closes.
    pub(crate) fn can_disconnect(&self) -> bool {
        matches!(self.queue.backend.origin(), Origin::Url | Origin::Default)
    }

    pub(crate) fn set_cut_off(&self, cut_off: bool) {
        self.queue.backend.cut_off.store(cut_off, Ordering::Release);
    }

    /// How many requests are waiting to be sent.
    pub(crate) fn queued(&self) -> usize {
        self.queue.len()
    }

    /// How errors refer to one of the backend's methods.
    pub(crate) fn label(&self, method: &str) -> String {
        self.queue.backend.label(method).to_string()
    }

    /// The error of a request that has waited in vain, which says what is in its way.
    pub(crate) fn never_sent(&self, method: &str, waited: Duration) -> Error {
        self.queue.never_sent(method, waited)
    }

    /// Closes the store's connections until the next request.
    pub(crate) fn disconnect(&self) {
        self.sweeper.stop();
        self.queue.backend.store().into_iter().for_each(Store::disconnect);
    }

    /// Queues a claim, and waits until it has been sent.
    ///
    /// It gives up at `wait_until` if renewals or the server leave no room for claims. If it is
    /// only waiting for its turn, it goes on until `at_the_latest`.
    pub(crate) async fn send_claim(
        &self,
        request: &Arc<ClaimRequest>,
        wait_until: u64,
        at_the_latest: u64,
    ) -> Result<SentClaim<'_>> {
        self.note_use();
        let (env, queued_at) = (&self.queue.env, self.queue.env.now());
        let mut call =
            self.queue.submit(Lane::Claim, claim_rank(request), Request::Claim(request.clone()))?;
        let mut sent_at = env.before(wait_until, call.sent()).await;
        if sent_at.is_none() && !self.queue.has_no_room() {
            sent_at = env.before(at_the_latest, call.sent()).await;
        }
        match sent_at {
            Some(sent_at) => Ok(SentClaim { call, sent_at }),
            None => Err(self.queue.never_sent(call.method, between(queued_at, env.now()))),
        }
    }

    /// One claim with the usual time limit, for callers that need not release a late grant.
    pub(crate) async fn claim(&self, request: &ClaimRequest) -> Result<Claimed> {
        self.ask(Priority::Ordinary, Request::Claim(request.clone().into())).await
    }

    pub(crate) async fn validate(&self, lease: &LeaseRef) -> Result<Standing> {
        self.ask(Priority::Ordinary, Request::Validate(lease.clone())).await
    }

    /// The answer, and when the request was sent: a new deadline counts from then.
    pub(crate) async fn renew(
        &self,
        lease: LeaseRef,
        ttl: Duration,
        deadline: u64,
    ) -> Result<(Standing, u64)> {
        self.note_use();
        let request = match self.capabilities.renew {
            true => Request::Renew(lease, ttl),
            false => Request::Validate(lease),
        };
        self.ask_and_time(Priority::Renewal { deadline }, request).await
    }

    pub(crate) async fn release(
        &self,
        lease: &LeaseRef,
        ending: Ending,
        priority: Priority,
    ) -> Result<bool> {
        match self.capabilities.release {
            true => self.ask(priority, Request::Release(lease.clone(), ending)).await,
            false => Ok(false),
        }
    }

    pub(crate) async fn holder(&self, namespace: &str, name: &str) -> Result<Option<Record>> {
        self.holder_with(Priority::Ordinary, namespace, name).await
    }

    pub(crate) async fn holder_with(
        &self,
        priority: Priority,
        namespace: &str,
        name: &str,
    ) -> Result<Option<Record>> {
        require(self.capabilities.list, "listing")?;
        let request = Request::Holder { namespace: namespace.to_owned(), name: name.to_owned() };
        let record: Option<Record> = self.ask(priority, request).await?;
        if record.as_ref().is_some_and(|record| record.name != name) {
            return Err(Error::backend(format!(
                "{} answered for another name",
                self.label("holder")
            )));
        }
        Ok(record)
    }

    /// Each page is a request of its own, so a long listing has no limit but theirs.
    pub(crate) async fn list(&self, namespace: &str, prefix: &str) -> Result<Vec<Record>> {
        require(self.capabilities.list, "listing")?;
        let (mut found, mut cursor) = (BTreeMap::new(), None);
        loop {
            let (namespace, prefix) = (namespace.to_owned(), prefix.to_owned());
            let is_first = cursor.is_none();
            let Page { records, next } =
                self.ask(Priority::Ordinary, Request::List { namespace, prefix, cursor }).await?;
            if is_first && next.is_none() {
                return Ok(records);
            }
            found.extend(records.into_iter().map(|record| (record.name.clone(), record)));
            if next.is_none() {
                return Ok(found.into_values().collect());
            }
            cursor = next;
        }
    }

    /// The records of the derived names of `base`.
    pub(crate) async fn list_derived(&self, namespace: &str, base: &str) -> Result<Vec<Record>> {
        let mut records = match self.capabilities.list_derived {
            true => {
                let (namespace, base) = (namespace.to_owned(), base.to_owned());
                let request = Request::ListDerived { namespace, base };
                self.ask::<Page>(Priority::Ordinary, request).await?.records
            }
            false => self.list(namespace, &derived_prefix(base)).await?,
        };
        records.retain(|record| base_name(&record.name) == Some(base));
        Ok(records)
    }

    /// It lasts as long as the connection does, so it takes no turn and has no time limit.
    pub(crate) async fn watch(&self, namespace: &str, changes: Changes) -> Result<()> {
        let ended = self.queue.backend.watch(namespace, changes).await;
        ended.inspect_err(|refusal| self.queue.obey_retry_after(refusal))
    }

    pub(crate) async fn read_slots(&self, namespace: &str, group: &str) -> Result<Slots> {
        require(self.capabilities.pools, POOLS)?;
        let request =
            Request::ReadSlots { namespace: namespace.to_owned(), group: group.to_owned() };
        // A look may find nothing where another read would set the store up.
        if is_looking() {
            return self.ask(Priority::Ordinary, request).await;
        }
        let read = self.pools.share(namespace, group, self.ask(Priority::Ordinary, request));
        let slots = self.queue.env.within(REQUEST_LIMIT, read).await;
        slots.unwrap_or_else(|| Err(self.queue.never_sent("read_slots", REQUEST_LIMIT)))
    }

    pub(crate) async fn swap_slot(&self, write: &SlotWrite, priority: Priority) -> Result<Swapped> {
        require(self.capabilities.pools, POOLS)?;
        self.ask(priority, Request::SwapSlot(write.clone().into())).await
    }

    pub(crate) async fn diagnose(&self, namespace: &str) -> Result<Vec<Finding>> {
        self.ask(Priority::Ordinary, Request::Diagnose { namespace: namespace.to_owned() }).await
    }

    pub(crate) async fn incarnation(&self, namespace: &str) -> Result<Option<Incarnation>> {
        let request = Request::Incarnation { namespace: namespace.to_owned() };
        let incarnation: Option<Incarnation> = self.ask(Priority::Ordinary, request).await?;
        if let Some(Err(error)) = incarnation.as_ref().map(|it| check_name("its id", &it.id)) {
            return Err(Error::backend(format!(
                "{} is malformed: {error}",
                self.label("incarnation")
            )));
        }
        Ok(incarnation)
    }

    /// See [`Store::incarnation_changes`]. `None` for a plug-in, which must be asked each time.
    pub(crate) fn incarnation_changes(&self) -> Option<u64> {
        self.queue.backend.store().map(Store::incarnation_changes)
    }

    /// `None` for a plug-in, whose source the core cannot reach.
    pub(crate) fn token_source(&self) -> Option<TokenSource> {
        self.queue.backend.store().map(Store::token_source)
    }

    pub(crate) async fn highest_token(&self, namespace: &str) -> Result<u64> {
        self.ask(Priority::Ordinary, Request::HighestToken { namespace: namespace.to_owned() })
            .await
    }

    pub(crate) async fn raise_tokens(&self, namespace: &str, floor: u64) -> Result<u64> {
        let request = Request::RaiseTokens { namespace: namespace.to_owned(), floor };
        self.ask(Priority::Ordinary, request).await
    }

    pub(crate) fn failover_grace(&self) -> Duration {
        self.queue.backend.failover_grace()
    }

    async fn sweep(&self) -> Result<bool> {
        self.ask(Priority::Ordinary, Request::Sweep).await
    }

    fn note_use(&self) {
        if let Some(store) = self.queue.backend.store().filter(|store| store.needs_sweeping()) {
            self.sweeper.note_use(self.this.clone(), &self.queue.env, store.first_sweep_after());
        }
    }

    fn ask<T: FromReply>(
        &self,
        priority: Priority,
        request: Request,
    ) -> impl Future<Output = Result<T>> {
        self.ask_and_time(priority, request).map_ok(|(answer, _)| answer)
    }

    /// The answer to `request`, and when it was sent.
    async fn ask_and_time<T: FromReply>(
        &self,
        priority: Priority,
        request: Request,
    ) -> Result<(T, u64)> {
        let (env, queued_at) = (&self.queue.env, self.queue.env.now());
        let lane = match (priority, &request) {
            (Priority::Renewal { .. }, _) => Lane::Renewal,
            (Priority::Release { .. }, _) | (_, Request::Release(..)) => Lane::Release,
            (_, Request::Claim(_)) => Lane::Claim,
            _ => Lane::Read,
        };
        let (deadline, sent_by) = match priority {
            Priority::Renewal { deadline } => (deadline, deadline),
            Priority::Release { sent_by, .. } => (0, sent_by),
            Priority::Ordinary => (0, after(queued_at, REQUEST_LIMIT)),
        };
        let request = if is_looking() { Request::Look(Box::new(request)) } else { request };
        let mut call = self.queue.submit(lane, deadline, request)?;
        let Some(sent_at) = env.before(sent_by, call.sent()).await else {
            return Err(self.queue.never_sent(call.method, between(queued_at, sent_by)));
        };
        let (counted_from, limit) = match priority {
            Priority::Renewal { .. } => (sent_at, REQUEST_LIMIT),
            Priority::Release { limit, .. } => (sent_at, limit),
            Priority::Ordinary => (queued_at, REQUEST_LIMIT),
        };
        match env.before(after(counted_from, limit), call.reply()).await {
            Some(reply) => Ok((T::from_reply(reply?), sent_at)),
            None => Err(Error::no_answer(&self.label(call.method), limit)),
        }
    }
}

/// A hand-off goes before other claims, since the grant that it replaces is running out.
fn claim_rank(request: &ClaimRequest) -> u64 {
    request.replaces.is_none().into()
}

pub(crate) fn require(offered: bool, what: &str) -> Result<()> {
    if offered { Ok(()) } else { Err(Error::unsupported(what)) }
}
