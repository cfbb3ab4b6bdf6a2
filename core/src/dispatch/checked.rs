//! Calls a backend's methods, catching its panics and keeping secrets out of its errors.

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures_util::FutureExt;

use super::request::{INCARNATION, Reply, Request};
use crate::backend::Changes;
use crate::runtime::panic_message;
use crate::stores::open::{Opened, Origin, Target};
use crate::stores::{BatchReply, Page, Store, TripLimits, looking};
use crate::{Error, Result};

/// A plug-in has no way to take a batch, so it gets many calls side by side.
const PLUGIN_LIMITS: TripLimits = TripLimits::unbatched(64);

/// Runs a plug-in's callback, and names it in any error or panic.
pub(crate) fn call_plugin<T>(
    callback: impl Display,
    call: impl Future<Output = Result<T>>,
) -> impl Future<Output = Result<T>> {
    AssertUnwindSafe(call).catch_unwind().map(move |outcome| match outcome {
        Ok(result) => {
            result.map_err(|error| error.map_message(|why| format!("{callback} failed: {why}")))
        }
        Err(panic) => {
            Err(Error::backend(format!("{callback} panicked: {}", panic_message(&*panic))))
        }
    })
}

pub(super) struct CheckedBackend {
    opened: Opened,
    target: Arc<Target>,
    /// Set by `testing::set_unavailable`.
    pub(super) cut_off: AtomicBool,
}

impl CheckedBackend {
    pub(super) fn open(target: &Arc<Target>) -> Self {
        Self { opened: (target.open)(), target: Arc::clone(target), cut_off: false.into() }
    }

    /// `None` for a plug-in.
    pub(super) fn store(&self) -> Option<&dyn Store> {
        match &self.opened {
            Opened::Store(store) => Some(&**store),
            Opened::Plugin(_) => None,
        }
    }

    pub(super) fn trip_limits(&self) -> TripLimits {
        self.store().map_or(PLUGIN_LIMITS, Store::trip_limits)
    }

    pub(super) fn failover_grace(&self) -> Duration {
        self.target.failover_grace
    }

    pub(super) fn origin(&self) -> Origin {
        self.target.origin
    }

    pub(super) fn description(&self) -> &str {
        &self.target.description
    }

    /// How errors refer to one of the backend's methods. It is written out only if there is one.
    pub(super) fn label(&self, method: &str) -> impl Display {
        fmt::from_fn(move |out| match self.target.origin {
            Origin::Plugin => write!(out, "backend.{method}"),
            // A built-in store reads it as it connects, so that is what can fail.
            _ if method == INCARNATION => write!(out, "connecting to {}", self.target.description),
            _ => write!(out, "{method} on {}", self.target.description),
        })
    }

    pub(super) async fn watch(&self, namespace: &str, changes: Changes) -> Result<()> {
        self.checked("watch", async { self.opened.backend().watch(namespace, changes).await }).await
    }

    /// Makes one trip with `requests`, which [`Request::batch`] allows to go together.
    pub(super) async fn send(&self, requests: &[&Request]) -> Result<BatchReply<Reply>> {
        let method = requests[0].method();
        let (Some(store), [_, _, ..]) = (self.store(), requests) else {
            let reply = self.checked(method, self.send_one(requests[0])).await?;
            return Ok(BatchReply::Each(vec![Ok(reply)]));
        };
        let mut replies = self.checked(method, send_batch(store, requests)).await?;
        if let BatchReply::Each(replies) = &mut replies {
            for error in replies.iter_mut().filter_map(|reply| reply.as_mut().err()) {
                let explain =
                    |why: &str| format!("{} failed: {}", self.label(method), self.redact(why));
                *error = error.clone().map_message(explain);
            }
        }
        Ok(replies)
    }

    async fn send_one(&self, request: &Request) -> Result<Reply> {
        let backend = self.opened.backend();
        let store = || self.store().ok_or_else(|| Error::unsupported(request.method()));
        Ok(match request {
            Request::Claim(claim) => Reply::Claimed(match &claim.replaces {
                Some(replaced) => backend.replace(replaced, claim).await?,
                None if claim.is_maintenance() => backend.claim_maintenance(claim).await?,
                None => backend.claim(claim).await?,
            }),
            Request::Renew(lease, ttl) => Reply::Standing(backend.renew(lease, *ttl).await?),
            Request::Release(lease, ending) => {
                Reply::YesOrNo(backend.release(lease, *ending).await?)
            }
            Request::Validate(lease) => Reply::Standing(backend.validate(lease).await?),
            Request::Holder { namespace, name } => {
                Reply::Record(backend.holder(namespace, name).await?)
            }
            Request::List { namespace, prefix, cursor } => Reply::Page(match self.store() {
                Some(store) => store.list_page(namespace, prefix, cursor.as_deref()).await?,
                None => Page { records: backend.list(namespace, prefix).await?, next: None },
            }),
            Request::ListDerived { namespace, base } => {
                let records = backend.list_derived(namespace, base).await?;
                Reply::Page(Page { records, next: None })
            }
            Request::ReadSlots { namespace, group } => {
                Reply::Slots(backend.read_slots(namespace, group).await?)
            }
            Request::SwapSlot(write) => Reply::Swapped(backend.swap_slot(write).await?),
            Request::Diagnose { namespace } => {
                let mut findings = backend.diagnose(namespace).await?;
                findings.iter_mut().for_each(|it| it.message = self.redact(&it.message));
                Reply::Findings(findings)
            }
            Request::Incarnation { namespace } => {
                Reply::Incarnation(backend.incarnation(namespace).await?)
            }
            Request::Sweep => Reply::YesOrNo(store()?.sweep().await?),
            Request::HighestToken { namespace } => {
                Reply::Token(store()?.highest_token(namespace).await?)
            }
            Request::RaiseTokens { namespace, floor } => {
                store()?.raise_tokens(namespace, *floor).await?;
                Reply::Token(*floor)
            }
            Request::Obstacles { namespace, names } => {
                Reply::Obstacles(store()?.obstacles(namespace, names).await?)
            }
            Request::Namespaces { cursor } => {
                Reply::Namespaces(store()?.namespaces(cursor.as_deref()).await?)
            }
            Request::Repair { namespace, name, min_token } => {
                Reply::YesOrNo(store()?.repair(namespace, name, *min_token).await?)
            }
            Request::RemoveSlot { namespace, group, slot } => {
                Reply::Done(store()?.remove_slot(namespace, group, slot).await?)
            }
            Request::RestoreSchema => Reply::Done(store()?.restore_schema().await?),
            Request::Look(request) => Box::pin(looking(self.send_one(request))).await?,
        })
    }

    async fn checked<T>(&self, method: &str, call: impl Future<Output = Result<T>>) -> Result<T> {
        if self.cut_off.load(Ordering::Acquire) {
            return Err(Error::unavailable("a test has made the backend unavailable"));
        }
        let result = call_plugin(self.label(method), call).await;
        result.map_err(|error| error.map_message(|message| self.redact(message)))
    }

    fn redact(&self, message: &str) -> String {
        self.target.secrets.redact(message)
    }
}

async fn send_batch(store: &dyn Store, requests: &[&Request]) -> Result<BatchReply<Reply>> {
    let (mut claims, mut renewals, mut releases) = (Vec::new(), Vec::new(), Vec::new());
    for request in requests {
        match request {
            Request::Claim(claim) => claims.push(&**claim),
            Request::Renew(lease, ttl) => renewals.push((lease, *ttl)),
            Request::Release(lease, _) => releases.push(lease),
            _ => return Ok(BatchReply::SendSeparately),
        }
    }
    let count = requests.len();
    match requests[0] {
        Request::Claim(_) => wrap(store.claim_batch(&claims).await?, count, Reply::Claimed),
        Request::Renew(..) => wrap(store.renew_batch(&renewals).await?, count, Reply::Standing),
        _ => wrap(store.release_batch(&releases).await?, count, Reply::YesOrNo),
    }
}

/// Answers are matched to requests by position, so a wrong count must never reach a caller.
fn wrap<T>(batch: BatchReply<T>, count: usize, reply: fn(T) -> Reply) -> Result<BatchReply<Reply>> {
    match batch {
        BatchReply::Each(answers) if answers.len() == count => {
            Ok(BatchReply::Each(answers.into_iter().map(|answer| answer.map(reply)).collect()))
        }
        BatchReply::Each(answers) => {
            Err(Error::backend(format!("{count} requests got {} answers", answers.len())))
        }
        BatchReply::SendSeparately => Ok(BatchReply::SendSeparately),
    }
}
