//! One attempt to claim a name: checks the reply, and releases a grant that cannot be used.

use std::sync::Arc;
use std::time::Duration;

use super::renewer::POLICY;
use crate::backend::{ClaimRequest, Claimed, Ending, Grant, LeaseRef, Record, Standing};
use crate::dispatch::{Dispatcher, SentClaim, claim_method};
use crate::lease::ClientState;
use crate::lease::data_loss::{self, Epoch};
use crate::lease::driver::{LATE_REPLY_LIMIT, release_with_retries};
use crate::lease::lifecycle::Lifecycle;
use crate::runtime::{after, between};
use crate::{Error, MAX_TOKEN, Reason, Result};

/// All the IDs that one claim uses start with the same hex digits, so it knows its own records.
const SHARED_DIGITS: usize = 24;
const FIRST_ORPHAN_PAUSE: Duration = Duration::from_secs(1);

pub(super) struct ClaimAttempt {
    pub(super) client: Arc<ClientState>,
    pub(super) dispatcher: Arc<Dispatcher>,
    /// Shared with the dispatcher while it is on its way.
    pub(super) request: Arc<ClaimRequest>,
    /// The store's epoch when the request was last sent.
    pub(super) epoch: Option<Arc<Epoch>>,
}

pub(super) enum Outcome {
    Won(Grant, Lifecycle),
    Busy(Option<Record>),
    /// The backend has a grant of this claim's that nobody will hold.
    Unusable(LeaseRef, Error),
    /// The store has lost writes since the claim was sent, so the grant's token may be too low.
    Outdated(LeaseRef),
}

impl ClaimAttempt {
    pub(super) fn new(
        client: &Arc<ClientState>,
        dispatcher: Arc<Dispatcher>,
        request: ClaimRequest,
    ) -> Self {
        Self { client: Arc::clone(client), dispatcher, request: Arc::new(request), epoch: None }
    }

    /// Readies the request for the store's current epoch. It fails during a `failover_grace`.
    pub(super) async fn prepare(&mut self) -> Result<()> {
        let epoch = data_loss::current_epoch(&self.client, &self.dispatcher).await?;
        if let Some(epoch) = &epoch {
            // Otherwise a retry could be handed a grant from before tokens had jumped.
            if self.epoch.as_ref().is_some_and(|before| before.id() != epoch.id()) {
                self.start_afresh();
            }
            let floor = epoch.token_floor(&self.dispatcher);
            Arc::make_mut(&mut self.request).min_token = self.request.min_token.max(floor);
        }
        self.epoch = epoch;
        Arc::make_mut(&mut self.request).details.acquired_at_ms = self.client.env.unix_ms();
        Ok(())
    }

    pub(super) async fn outcome(&self, claim: SentClaim<'_>) -> Result<Outcome> {
        let sent_at = claim.sent_at;
        let ClaimRequest { namespace, name, .. } = &*self.request;
        Ok(match claim.answer().await? {
            Claimed::Busy(Some(record)) if self.is_own(&record) => {
                let message = format!("the reply to an earlier {} was lost", self.label());
                Outcome::Unusable(record.lease(namespace), Error::unavailable(message))
            }
            Claimed::Busy(record) => Outcome::Busy(record.map(Record::undamaged).transpose()?),
            Claimed::Granted(grant) if grant.name != *name => {
                return Err(
                    self.bad_grant(format!("a grant of {:?} for a claim of {name:?}", grant.name))
                );
            }
            Claimed::Granted(grant) => match self.check(&grant, sent_at).await {
                Ok(Some(life)) => Outcome::Won(grant, life),
                Ok(None) => Outcome::Outdated(self.request.lease(grant.token)),
                Err(error) => Outcome::Unusable(self.request.lease(grant.token), error),
            },
        })
    }

    /// `None` if the store has lost writes meanwhile.
    async fn check(&self, grant: &Grant, sent_at: u64) -> Result<Option<Lifecycle>> {
        let (token, floor) = (grant.token, self.request.min_token);
        if token <= floor || token > MAX_TOKEN {
            let why = format!(
                "token {token}, which is not above min_token {floor} and at most {MAX_TOKEN}"
            );
            return Err(self.bad_grant(why));
        }
        let lease = || self.request.lease(token);
        if self.dispatcher.is_plugin()
            && Box::pin(self.dispatcher.validate(&lease())).await? != Standing::Current
        {
            let message =
                format!("backend.validate denied the grant that {} had just made", self.label());
            return Err(Error::unavailable(message));
        }
        if !data_loss::is_still_current(&self.client, &self.dispatcher, self.epoch.as_deref())
            .await?
        {
            return Ok(None);
        }
        let (ttl, now) = (grant.ttl.unwrap_or(self.request.ttl), self.client.env.now());
        let refusal = |reason| match reason {
            Reason::IllegalTtl => {
                self.bad_grant(format!("a TTL of {ttl:?}, under the minimum of 1s"))
            }
            _ => Error::unavailable(format!(
                "{} took {:.1?}, so its grant of {ttl:?} was already past its deadline; \
                 use a longer TTL",
                self.label(),
                between(sent_at, now)
            )),
        };
        let mut life = Lifecycle::start(POLICY, sent_at, ttl, now).map_err(refusal)?;
        if grant.ttl.is_some() && !self.dispatcher.capabilities.renew {
            life.forbid_extension();
        }
        Ok(Some(life))
    }

    /// How to end a grant that no caller got. A hold goes too, unless it came with a hand-off.
    pub(super) fn undelivered_ending(&self) -> Ending {
        if self.request.replaces.is_some() { Ending::Released } else { Ending::Revoked }
    }

    /// Gives back a grant that no caller got.
    pub(super) async fn discard(&self, lease: &LeaseRef) {
        release_with_retries(&self.client.env, |priority| {
            self.dispatcher.release(lease, self.undelivered_ending(), priority)
        })
        .await;
    }

    /// Goes on under a new ID. A retry under the old one could be handed the grant that was just
    /// discarded, and the release might then land on a lease that is in use.
    pub(super) fn start_afresh(&mut self) {
        let (shared, serial) = self.request.claim_id.split_at(SHARED_DIGITS);
        let next = u32::from_str_radix(serial, 16).unwrap_or(0).wrapping_add(1);
        Arc::make_mut(&mut self.request).claim_id = format!("{shared}{next:08x}");
    }

    /// Gives back a grant whose reply never came, if there is one.
    pub(super) async fn discard_orphan(&self) {
        let ClaimRequest { namespace, name, .. } = &*self.request;
        release_with_retries(&self.client.env, |priority| async move {
            let record = self.dispatcher.holder_with(priority, namespace, name).await?;
            let Some(orphan) = record.filter(|record| self.is_own(record)) else {
                return Ok(false);
            };
            self.dispatcher
                .release(&orphan.lease(namespace), self.undelivered_ending(), priority)
                .await
        })
        .await;
    }

    /// Waits for the `outcome` of a claim whose caller has gone, and gives back any grant.
    pub(super) async fn discard_late_grant(&self, outcome: impl Future<Output = Result<Outcome>>) {
        let env = &self.client.env;
        let give_up_at = after(env.now(), LATE_REPLY_LIMIT);
        match env.before(give_up_at, outcome).await {
            Some(Ok(Outcome::Won(grant, _))) => {
                self.discard(&self.request.lease(grant.token)).await
            }
            Some(Ok(Outcome::Unusable(lease, _) | Outcome::Outdated(lease))) => {
                self.discard(&lease).await
            }
            Some(Ok(Outcome::Busy(_))) => {}
            Some(Err(error)) if error.is_timeout() => {
                self.keep_discarding_orphans(give_up_at).await
            }
            Some(Err(_)) | None => self.discard_orphan().await,
        }
    }

    /// The connection was closed with the request still on it, so a stalled server may carry that
    /// out at any time, and only looking shows it.
    async fn keep_discarding_orphans(&self, give_up_at: u64) {
        let env = &self.client.env;
        let mut pause = FIRST_ORPHAN_PAUSE;
        loop {
            self.discard_orphan().await;
            let look_at = after(env.now(), pause);
            if look_at > give_up_at || env.before(look_at, self.client.closing()).await.is_some() {
                return;
            }
            pause *= 2;
        }
    }

    fn is_own(&self, record: &Record) -> bool {
        record.claim_id.starts_with(&self.request.claim_id[..SHARED_DIGITS])
    }

    /// The error of a waiter whose queue's head got no answer in `waited`.
    pub(super) fn not_answered(&self, waited: Duration) -> Error {
        self.dispatcher.never_sent(claim_method(&self.request), waited)
    }

    pub(super) fn label(&self) -> String {
        self.dispatcher.label(claim_method(&self.request))
    }

    fn bad_grant(&self, what: String) -> Error {
        Error::backend(format!("{} returned {what}", self.label()))
    }
}
