//! Wins a name: asks, waits, asks again, and leaves nothing behind if the caller gives up.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::oneshot;

use super::tenancy::{POLICY, Won, hold};
use super::{ClaimOptions, Lease};
use crate::backend::checked::{REQUEST_LIMIT, Store, no_answer};
use crate::backend::{ClaimRequest, Claimed, Ending, Grant, Interest, Record, Standing};
use crate::lease::Session;
use crate::lease::backoff::{Backoff, FIRST_RETRY};
use crate::lease::driver::{LINGER, give_back};
use crate::lease::lifecycle::Lifecycle;
use crate::runtime::{after, between};
use crate::{Client, Error, ErrorKind, Event, EventKind, MAX_TOKEN, Reason, Result, Subject};

const FIRST_POLL: Duration = Duration::from_millis(20);
/// A waiter asks at least this often, whatever the backend reports.
const LONGEST_POLL: Duration = Duration::from_millis(250);
const LONGEST_RETRY: Duration = Duration::from_secs(1);
/// Even with no wait, a request that fails quickly is tried this many times, for a lost reply.
const LEAST_TRIES: u32 = 3;

pub(super) type Reply = oneshot::Sender<Result<Lease>>;

impl Client {
    /// Takes `name`, and renews it in the background until it is released or lost.
    ///
    /// If it is held, even by this client, this waits as the options say and then fails `Busy`.
    /// Dropping the future cancels the claim, and releases a grant that was on its way.
    pub async fn claim(&self, name: &str, options: ClaimOptions) -> Result<Lease> {
        self.claim_for(name, None, options).await
    }

    /// As [`claim`](Self::claim), but it never displaces an owner, and nothing supersedes it.
    pub async fn claim_maintenance(
        &self,
        name: &str,
        purpose: &str,
        options: ClaimOptions,
    ) -> Result<Lease> {
        self.claim_for(name, Some(purpose), options).await
    }

    async fn claim_for(
        &self,
        name: &str,
        purpose: Option<&str>,
        options: ClaimOptions,
    ) -> Result<Lease> {
        options.check(name, purpose, self.capabilities())?;
        let session = self.session()?;
        let store = session.store()?;
        let started_at = session.env.now();
        let claim = Claim {
            started_at,
            wait_until: after(started_at, options.wait),
            request: options.into_request(session, name, purpose)?,
            interest: session.listen(&store, name),
            session: Arc::clone(session),
            store,
            in_doubt: false,
        };
        let (reply, answer) = oneshot::channel();
        session.spawn(async move {
            // Boxed, so that a lease does not carry the space for its claim all its life.
            if let Some(won) = Box::pin(claim.run(reply)).await {
                hold(won).await;
            }
        })?;
        Session::answer(answer).await.inspect(Lease::mark_delivered)
    }
}

struct Claim {
    session: Arc<Session>,
    store: Arc<Store>,
    request: ClaimRequest,
    interest: Interest,
    started_at: u64,
    wait_until: u64,
    /// An attempt may have been granted without our hearing of it.
    in_doubt: bool,
}

enum Outcome {
    Won(u64, Lifecycle),
    Busy(Option<Record>),
}

/// The caller has been answered, or has gone.
struct Over;

impl Claim {
    async fn run(mut self, reply: Reply) -> Option<Won> {
        let mut reply = Some(reply);
        self.session.settle(&self.request.name).await;
        match self.contend(&mut reply).await {
            Ok((token, life)) => {
                let Self { session, store, request, interest, started_at, .. } = self;
                Some(Won {
                    session,
                    store,
                    request,
                    interest,
                    token,
                    life,
                    started_at,
                    reply: reply?,
                })
            }
            Err(Over) => {
                self.remove_orphan().await;
                None
            }
        }
    }

    async fn contend(&mut self, reply: &mut Option<Reply>) -> Result<(u64, Lifecycle), Over> {
        let env = self.session.env.clone();
        let (mut polls, mut retries) =
            (Backoff::starting_at(FIRST_POLL), Backoff::starting_at(FIRST_RETRY));
        loop {
            // This request answers any report so far, which would else cost its winner a renewal.
            self.interest.wake.notified().now_or_never();
            let sent_at = env.now();
            self.request.details.acquired_at_ms = env.unix_ms();
            let outcome = self.attempt(sent_at, reply).await?;
            let now = env.now();
            let left = between(now, self.wait_until);
            let pause = match outcome {
                Ok(Outcome::Won(token, life)) => return Ok((token, life)),
                Ok(Outcome::Busy(record)) => {
                    self.in_doubt =
                        record.as_ref().is_some_and(|r| r.claim_id == self.request.claim_id);
                    let free_in = record.as_ref().map_or(Duration::MAX, Record::busy_for);
                    let error = busy(&self.request.name, record);
                    if polls.attempt() == 0 {
                        self.session.emit(&self.event(
                            EventKind::Conflict,
                            self.started_at,
                            &error,
                        ));
                    }
                    if left.is_zero() {
                        return Err(refuse(reply, error));
                    }
                    retries.reset();
                    polls.next(LONGEST_POLL, env.random()).min(free_in.max(FIRST_POLL)).min(left)
                }
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    self.in_doubt = true;
                    let delay = retries.next(LONGEST_RETRY, env.random());
                    let is_early = retries.attempt() < LEAST_TRIES
                        && between(self.started_at, now) < LONGEST_RETRY;
                    if left.is_zero() && !is_early {
                        return Err(refuse(reply, error));
                    }
                    let delay = if is_early { delay } else { delay.min(left) };
                    let event = self.event(EventKind::Retrying, sent_at, &error);
                    self.session.emit(&event.trying_again(retries.attempt(), delay));
                    delay
                }
                Err(error) => return Err(refuse(reply, error)),
            };
            tokio::select! {
                biased;
                () = self.abandoned(reply) => return Err(refuse(reply, Error::closed())),
                () = self.interest.wake.notified() => {}
                () = env.sleep(pause) => {}
            }
        }
    }

    async fn abandoned(&self, reply: &mut Option<Reply>) {
        if let Some(reply) = reply {
            tokio::select! {
                biased;
                () = reply.closed() => {}
                () = self.session.closing() => {}
            }
        }
    }

    /// One request. If the caller stops waiting for it, this waits on alone to release its grant.
    async fn attempt(
        &self,
        sent_at: u64,
        reply: &mut Option<Reply>,
    ) -> Result<Result<Outcome>, Over> {
        let env = &self.session.env;
        // The last request gets a little time past the wait, and the first gets all of its limit.
        let patience_ends =
            after(self.wait_until, LONGEST_RETRY).max(after(self.started_at, REQUEST_LIMIT));
        let give_up_at = after(sent_at, REQUEST_LIMIT).min(patience_ends);
        let mut request = std::pin::pin!(self.ask(sent_at));
        let error = tokio::select! {
            biased;
            outcome = &mut request => return Ok(outcome),
            () = self.abandoned(reply) => Error::closed(),
            () = env.sleep_until(give_up_at) => {
                let error = no_answer(&self.label(), between(sent_at, give_up_at));
                if env.now() < self.wait_until {
                    return Ok(Err(error));
                }
                error
            }
        };
        refuse(reply, error);
        match env.within(LINGER, request).await {
            Some(Ok(Outcome::Won(token, _))) => self.discard(token).await,
            Some(Ok(Outcome::Busy(_))) => {}
            Some(Err(_)) | None => self.find_and_discard().await,
        }
        Err(Over)
    }

    async fn ask(&self, sent_at: u64) -> Result<Outcome> {
        match self.store.claim(&self.request).await? {
            Claimed::Busy(record) => Ok(Outcome::Busy(record)),
            Claimed::Granted(grant) if grant.name != self.request.name => Err(self.bad_grant(
                format!("a grant of {:?} for a claim of {:?}", grant.name, self.request.name),
            )),
            Claimed::Granted(grant) => {
                let checked = self.check_grant(&grant, sent_at).await;
                if checked.is_err() {
                    self.discard(grant.token).await;
                }
                checked.map(|life| Outcome::Won(grant.token, life))
            }
        }
    }

    async fn check_grant(&self, grant: &Grant, sent_at: u64) -> Result<Lifecycle> {
        let (token, floor) = (grant.token, self.request.min_token);
        if token <= floor || token > MAX_TOKEN {
            let why = format!(
                "token {token}, which is not above min_token {floor} and at most {MAX_TOKEN}"
            );
            return Err(self.bad_grant(why));
        }
        if self.store.is_plugin()
            && self.store.validate(&self.request.lease(token)).await? != Standing::Current
        {
            let message =
                format!("backend.validate denied the grant that {} had just made", self.label());
            return Err(Error::unavailable(message));
        }
        let (ttl, now) = (grant.ttl.unwrap_or(self.request.ttl), self.session.env.now());
        let mut life = Lifecycle::start(POLICY, sent_at, ttl, now).map_err(|reason| match reason {
            Reason::IllegalTtl => self.bad_grant(format!("a TTL of {ttl:?}, under the minimum of 1s")),
            _ => Error::unavailable(format!(
                "{} took {:.1?}, so its grant of {ttl:?} was already past its deadline; use a longer TTL",
                self.label(),
                between(sent_at, now)
            )),
        })?;
        if grant.ttl.is_some() && !self.store.capabilities.renew {
            life.forbid_extension();
        }
        Ok(life)
    }

    async fn discard(&self, token: u64) {
        let lease = self.request.lease(token);
        give_back(&self.session.env, || self.store.release(&lease, Ending::Revoked)).await;
    }

    async fn remove_orphan(&self) {
        if self.in_doubt {
            self.find_and_discard().await;
        }
    }

    async fn find_and_discard(&self) {
        let ClaimRequest { namespace, name, claim_id, .. } = &self.request;
        give_back(&self.session.env, || async {
            match self
                .store
                .holder(namespace, name)
                .await?
                .filter(|record| record.claim_id == *claim_id)
            {
                Some(orphan) => self.store.release(&orphan.lease(namespace), Ending::Revoked).await,
                None => Ok(false),
            }
        })
        .await;
    }

    fn label(&self) -> String {
        self.store.label(Store::claim_method(&self.request))
    }

    fn bad_grant(&self, what: String) -> Error {
        Error::backend(format!("{} returned {what}", self.label()))
    }

    fn event(&self, kind: EventKind, since: u64, cause: &Error) -> Event {
        let event = Event::new(kind, Subject::Lease, &self.request.name);
        event.lasting(between(since, self.session.env.now())).caused_by(cause)
    }
}

fn refuse(reply: &mut Option<Reply>, error: Error) -> Over {
    if let Some(reply) = reply.take() {
        drop(reply.send(Err(error)));
    }
    Over
}

fn busy(name: &str, record: Option<Record>) -> Error {
    const ADVICE: &str = "try again later, or pass a longer wait";
    let Some(record) = record else {
        return Error::new(ErrorKind::Busy, format!("{name:?} is held; {ADVICE}"));
    };
    let (owner, token, left) = (&record.details.owner, record.token, record.busy_for());
    let state = match &record.details.purpose {
        _ if !record.is_live() && !left.is_zero() => {
            format!("is kept by the hold_at_least of {owner:?}")
        }
        Some(purpose) => format!("is held by {owner:?} for maintenance {purpose:?}"),
        None => format!("is held by {owner:?}"),
    };
    let message = format!("{name:?} {state} (token {token}, {left:.1?} left); {ADVICE}");
    Error::new(ErrorKind::Busy, message).with_holder(record.into_entry())
}
