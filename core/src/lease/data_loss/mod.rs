//! Notices that a store has lost writes, before anything that it grants afterwards is used.
//!
//! An epoch is the time from one loss to the next. A client asks for the [`current_epoch`] before
//! it claims, and uses the grant only if that [`is_still_current`] afterwards. On a healthy
//! built-in store neither call does I/O.

mod check;
mod grace;
mod record;
mod tokens;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use self::check::{Check, Checked};
pub(crate) use self::grace::look_at_grace;
use self::record::StoreRecord;
use self::tokens::RESTAMP_EVERY;
use super::ClientState;
use crate::backend::Incarnation;
use crate::dispatch::Dispatcher;
use crate::events::log::warn;
use crate::runtime::{after, between, lock};
use crate::{Error, Event, EventKind, Result, Subject};

/// Each try that fails means that another client has done the work, or the store has changed again.
const TRIES: usize = 8;
/// How long a new stamp may delay `close`.
const RESTAMP_AFTER_CLOSE: Duration = Duration::from_secs(1);
/// How long running machines get to write their records back to a server that has come up empty.
const WRITE_BACK_TIME: Duration = Duration::from_secs(3);

/// What one client knows of its store's epoch.
#[derive(Default)]
pub(super) struct KnownEpoch {
    latest: Mutex<Option<Latest>>,
    /// Lets one check run at a time, so that callers that arrive together share it.
    checking: tokio::sync::Mutex<()>,
    is_restamping: AtomicBool,
    highest_granted: AtomicU64,
}

#[derive(Clone)]
struct Latest {
    /// `None` if this user may not read the incarnation.
    epoch: Option<Arc<Epoch>>,
    /// The store's count of changes when this was true.
    changes: Option<u64>,
    restamp_at: u64,
}

pub(crate) struct Epoch {
    incarnation: Incarnation,
    record: StoreRecord,
    /// The boot clock when it was checked, and the epoch's age then.
    checked_at: u64,
    age_when_checked: Duration,
}

impl Epoch {
    pub(crate) fn id(&self) -> &str {
        &self.record.epoch
    }

    pub(crate) fn seed(&self) -> u32 {
        self.record.seed
    }

    /// The `min_token` that each claim needs, where the store's own source was not raised.
    pub(crate) fn token_floor(&self, dispatcher: &Dispatcher) -> u64 {
        if dispatcher.is_plugin() || self.record.must_raise { self.record.floor } else { 0 }
    }

    /// Whether it began with a loss, less than `span` ago.
    pub(crate) fn follows_loss_within(&self, span: Duration, now: u64) -> bool {
        self.record.losses > 0 && self.age(now) < span
    }

    /// What is left of the first seconds of a server that came up empty.
    pub(crate) fn write_back_time_left(&self, now: u64) -> Duration {
        let is_new = self.record.began_empty && self.age(now) < WRITE_BACK_TIME;
        let uptime = self.incarnation.uptime.filter(|_| is_new).unwrap_or(WRITE_BACK_TIME);
        WRITE_BACK_TIME.saturating_sub(uptime).saturating_sub(between(self.checked_at, now))
    }

    fn age(&self, now: u64) -> Duration {
        self.age_when_checked + between(self.checked_at, now)
    }
}

fn can_notice(dispatcher: &Dispatcher) -> bool {
    dispatcher.capabilities.incarnation && dispatcher.capabilities.pools
}

/// The epoch that this client last saw, with no I/O.
pub(crate) fn last_epoch(client: &ClientState) -> Option<Arc<Epoch>> {
    lock(&client.epochs.latest).as_ref()?.epoch.clone()
}

/// The epoch to claim in. It fails `Unavailable` during a `failover_grace`, and is `None` if the
/// store's losses cannot be noticed.
pub(crate) async fn current_epoch(
    client: &ClientState,
    dispatcher: &Dispatcher,
) -> Result<Option<Arc<Epoch>>> {
    if !can_notice(dispatcher) {
        return Ok(None);
    }
    let unchanged = || {
        let latest = lock(&client.epochs.latest);
        let latest = latest.as_ref().filter(|it| it.changes == dispatcher.incarnation_changes());
        latest.map(|latest| latest.epoch.clone())
    };
    let epoch = match unchanged() {
        Some(epoch) => epoch,
        None => {
            let _checking = client.epochs.checking.lock().await;
            match unchanged() {
                Some(epoch) => epoch,
                None => Box::pin(check(client, dispatcher, false)).await?,
            }
        }
    };
    let age = epoch.as_ref().map_or(Duration::MAX, |epoch| epoch.age(client.env.now()));
    match dispatcher.failover_grace().saturating_sub(age) {
        Duration::ZERO => Ok(epoch),
        left => Err(Error::unavailable(format!(
            "the store was found empty or may have lost writes, so failover_grace grants nothing for \
             another {left:.1?}, while earlier holders run out"
        ))),
    }
}

/// Whether all that the store has answered since `epoch` was current came from that epoch. After
/// a no, the next [`current_epoch`] finds the new one.
pub(crate) async fn is_still_current(
    client: &ClientState,
    dispatcher: &Dispatcher,
    epoch: Option<&Epoch>,
) -> Result<bool> {
    let changes = dispatcher.incarnation_changes();
    let latest = lock(&client.epochs.latest).clone();
    let Some(epoch) = epoch else {
        // A store can be without an incarnation for a moment, in the middle of a reload.
        return Ok(changes.is_none()
            || latest.is_none_or(|it| it.epoch.is_none() && it.changes == changes));
    };
    let is_latest = |latest: &Latest| latest.epoch.as_ref().is_some_and(|it| it.id() == epoch.id());
    let Some(latest) = latest.filter(is_latest) else { return Ok(false) };
    if changes.is_some() {
        return Ok(changes == latest.changes);
    }
    let now = Box::pin(dispatcher.incarnation(&client.namespace)).await?;
    if now.is_some_and(|now| now.id == epoch.incarnation.id) {
        return Ok(true);
    }
    read_epoch(client, dispatcher).await.map(|_| false)
}

/// Asks the store again, for a holder whose record is not as it left it.
pub(crate) async fn read_epoch(
    client: &ClientState,
    dispatcher: &Dispatcher,
) -> Result<Option<Arc<Epoch>>> {
    if !can_notice(dispatcher) {
        return Ok(None);
    }
    let _checking = client.epochs.checking.lock().await;
    Box::pin(check(client, dispatcher, false)).await
}

/// Call it after a grant or a renewal. In the background, it keeps the stamp fresh, and notices a
/// loss for a client that only holds. `is_suspect` says that a lease has gone without a reason.
pub(crate) fn note_use(
    client: &Arc<ClientState>,
    dispatcher: &Arc<Dispatcher>,
    token: u64,
    is_suspect: bool,
) {
    if !can_notice(dispatcher) {
        return;
    }
    let known = &client.epochs;
    known.highest_granted.fetch_max(token, Relaxed);
    let is_due = lock(&known.latest).as_ref().is_some_and(|latest| {
        let stamp = latest.epoch.as_ref().and_then(|epoch| epoch.record.stamp);
        let is_outrun = stamp.is_some_and(|stamp| stamp.is_outrun_by(token));
        latest.changes != dispatcher.incarnation_changes()
            || client.env.now() >= latest.restamp_at
            || (dispatcher.is_plugin() && (is_suspect || is_outrun))
    });
    if is_due && !known.is_restamping.swap(true, Relaxed) {
        let (owner, dispatcher) = (Arc::clone(client), Arc::clone(dispatcher));
        // A task that `close` waits for, so that short-lived processes refresh the stamp too.
        drop(client.spawn(async move {
            let restamp = async {
                let _checking = owner.epochs.checking.lock().await;
                check(&owner, &dispatcher, true).await
            };
            let closed_for_long = async {
                owner.closing().await;
                owner.env.sleep(RESTAMP_AFTER_CLOSE).await;
            };
            tokio::select! {
                biased;
                // After a failure the next grant or renewal tries again.
                _ = restamp => {}
                () = closed_for_long => {}
            }
            owner.epochs.is_restamping.store(false, Relaxed);
        }));
    }
}

async fn check(
    client: &ClientState,
    dispatcher: &Dispatcher,
    may_restamp: bool,
) -> Result<Option<Arc<Epoch>>> {
    let (known, env) = (&client.epochs, &client.env);
    let before = lock(&known.latest).clone();
    let remembered = before.as_ref().and_then(|latest| latest.epoch.as_ref()).map(|it| &it.record);
    for _ in 0..TRIES {
        let incarnation = dispatcher.incarnation(&client.namespace).await?;
        let changes = dispatcher.incarnation_changes();
        let Some(incarnation) = incarnation else {
            if before.is_none() && !dispatcher.failover_grace().is_zero() {
                warn(
                    "failover_grace has no effect, because this user cannot tell when the store loses writes; run fencepost doctor",
                );
            }
            *lock(&known.latest) = Some(Latest { epoch: None, changes, restamp_at: u64::MAX });
            return Ok(None);
        };
        let highest_granted = known.highest_granted.load(Relaxed);
        let check = Check {
            client,
            dispatcher,
            incarnation: &incarnation,
            remembered,
            highest_granted,
            may_restamp,
        };
        let Some(Checked { record, now_ms, recorded_loss }) = check.run().await? else { continue };
        let is_news = recorded_loss || remembered.is_some_and(|own| own.epoch != record.epoch);
        let (now, age) =
            (env.now(), |then_ms| Duration::from_millis(now_ms.saturating_sub(then_ms)));
        let age_when_checked = age(record.began_at_ms);
        let check_again_in = match record.stamp {
            Some(stamp) => Some(RESTAMP_EVERY.saturating_sub(age(stamp.at_ms))),
            // A client that was running may yet record that this is no first use.
            None if record.losses == 0 => RESTAMP_EVERY.checked_sub(age_when_checked),
            None => None,
        };
        let restamp_at = check_again_in.map_or(u64::MAX, |pause| after(now, pause));
        let epoch =
            Some(Arc::new(Epoch { incarnation, record, checked_at: now, age_when_checked }));
        *lock(&known.latest) = Some(Latest { epoch: epoch.clone(), changes, restamp_at });
        if is_news {
            client.emit(&Event::new(EventKind::DataLoss, Subject::Store, &client.namespace));
            // Holders find out now, and machines write their records back.
            client.changes().wake_everyone();
        }
        return Ok(epoch);
    }
    Err(Error::unavailable("the store's incarnation keeps changing; it may be failing over"))
}
