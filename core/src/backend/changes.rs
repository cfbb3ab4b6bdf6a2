//! Routes a store's reports to the waiters and holders that they concern.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard};

use futures_util::FutureExt;
use tokio::sync::Notify;

use super::base_name;
use crate::limits::TURN_MARKER_PREFIX;
use crate::runtime::fork::Generation;
use crate::runtime::lock;

/// Past this many, they are all forgotten. A waiter that is still starving reports again.
const MOST_MARKERS: usize = 1024;
/// Stands for a report that does not say which grant ended.
const ANY_TOKEN: u64 = u64::MAX;

/// Where [`Backend::watch`](super::Backend::watch) reports. A report only makes the core ask again.
/// In a forked child, a report to the parent's does nothing.
#[derive(Clone, Default)]
pub struct Changes(Arc<Shared>);

struct Shared {
    generation: Generation,
    registry: Mutex<Registry>,
    listener_added: Notify,
}

impl Default for Shared {
    fn default() -> Self {
        let (registry, listener_added) = Default::default();
        Self { generation: Generation::current(), registry, listener_added }
    }
}

#[derive(Default)]
struct Registry {
    next_serial: u64,
    /// Each name's are in the order of their serial numbers.
    listeners: BTreeMap<Arc<str>, Vec<Listener>>,
    /// The turn markers that have been reported. Nobody listens for one until it is needed.
    markers: BTreeSet<String>,
    is_subscribed: bool,
    cannot_report: bool,
}

struct Listener {
    serial: u64,
    /// Reports of earlier grants are ignored.
    least_token: u64,
    latest_report: u64,
    is_holder: bool,
    wake: Arc<Notify>,
}

impl Listener {
    fn hear(&mut self, token: u64) {
        self.latest_report = self.latest_report.max(token);
        if token >= self.least_token {
            self.wake.notify_one();
        }
    }
}

impl Registry {
    fn all_listeners(&mut self) -> impl Iterator<Item = &mut Listener> {
        self.listeners.values_mut().flatten()
    }
}

impl Changes {
    /// The grant of `token` (`None` if unknown) was released, revoked, superseded or has expired.
    /// Never report a renewal: the holder answers a report by renewing.
    pub fn ended(&self, name: &str, token: Option<u64>) {
        if !self.0.generation.is_current() {
            return;
        }
        if name.starts_with(TURN_MARKER_PREFIX) {
            self.remember_marker(name);
        }
        let mut registry = self.registry();
        let prefix = base_name(name).map(|base| &name[..=base.len()]);
        for heard_as in [name].into_iter().chain(prefix) {
            let listeners = registry.listeners.get_mut(heard_as).into_iter().flatten();
            listeners.for_each(|listener| listener.hear(token.unwrap_or(ANY_TOKEN)));
        }
    }

    /// Reports may have been missed, or the store may have restarted: everyone asks again.
    pub fn resync(&self) {
        if self.0.generation.is_current() {
            self.registry().is_subscribed = true;
            self.wake_everyone();
        }
    }

    pub(crate) fn wake_everyone(&self) {
        self.registry().all_listeners().for_each(|listener| listener.hear(ANY_TOKEN));
    }

    /// For a watch that goes on although the server refuses it reports, so that waiters poll.
    #[cfg_attr(not(any(feature = "postgres", feature = "redis")), expect(dead_code))]
    pub(crate) fn set_cannot_report(&self, cannot_report: bool) {
        self.registry().cannot_report = cannot_report;
    }

    /// The watch has stopped. Waiters that were relying on it wake, and poll from now on.
    pub(crate) fn unsubscribed(&self) {
        let mut registry = self.registry();
        if std::mem::take(&mut registry.is_subscribed) {
            let waiters = registry.all_listeners().filter(|listener| !listener.is_holder);
            waiters.for_each(|listener| listener.hear(ANY_TOKEN));
        }
    }

    /// Whether a waiter can expect to be told when a grant ends.
    pub(crate) fn is_reporting(&self) -> bool {
        let registry = self.registry();
        registry.is_subscribed && !registry.cannot_report
    }

    /// Completes once somebody is listening.
    pub(crate) async fn wanted(&self) {
        while self.registry().listeners.is_empty() {
            self.0.listener_added.notified().await;
        }
    }

    pub(crate) fn remember_marker(&self, marker: &str) {
        let markers = &mut self.registry().markers;
        if markers.len() >= MOST_MARKERS {
            markers.clear();
        }
        markers.insert(marker.to_owned());
    }

    pub(crate) fn has_reported_markers(&self) -> bool {
        !self.registry().markers.is_empty()
    }

    /// Whether `marker` has been reported since the last call.
    pub(crate) fn take_reported_marker(&self, marker: &str) -> bool {
        self.registry().markers.remove(marker)
    }

    /// Listens until the result is dropped. The empty name hears only [`resync`](Self::resync),
    /// and `BASE#` hears of all the derived names of `BASE`.
    pub(crate) fn listen(&self, name: &str) -> Interest {
        self.add(name.into(), 0, name.is_empty())
    }

    fn add(&self, name: Arc<str>, least_token: u64, is_holder: bool) -> Interest {
        let wake = Arc::new(Notify::new());
        let mut registry = self.registry();
        registry.next_serial += 1;
        let serial = registry.next_serial;
        let listener =
            Listener { serial, least_token, latest_report: 0, is_holder, wake: Arc::clone(&wake) };
        registry.listeners.entry(Arc::clone(&name)).or_default().push(listener);
        self.0.listener_added.notify_one();
        Interest { changes: self.clone(), name, serial, wake }
    }

    fn registry(&self) -> MutexGuard<'_, Registry> {
        lock(&self.0.registry)
    }
}

impl std::fmt::Debug for Changes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}

/// One listener's subscription to the reports about a name.
pub(crate) struct Interest {
    changes: Changes,
    pub(crate) name: Arc<str>,
    serial: u64,
    /// It keeps one permit, so a report between two waits is not lost.
    pub(crate) wake: Arc<Notify>,
}

impl Interest {
    /// Call it before asking the store, whose answer covers every report so far.
    pub(crate) fn reset(&self) {
        self.with_listener(|listener| {
            (listener.least_token, listener.latest_report) = (0, 0);
            self.wake.notified().now_or_never();
        });
    }

    /// The name now has the grant of `token`, so reports of earlier ones say nothing new.
    pub(crate) fn narrow(&self, token: u64) {
        self.with_listener(|listener| {
            listener.least_token = token;
            if listener.latest_report < token {
                self.wake.notified().now_or_never();
            }
        });
    }

    /// A subscription for the holder of `token`, which also has any report of it so far.
    pub(crate) fn for_holder(&self, token: u64) -> Interest {
        // Added before the reports so far are read, so that none falls between the two.
        let holder = self.changes.add(Arc::clone(&self.name), token, true);
        self.with_listener(|listener| {
            if listener.latest_report >= token {
                holder.wake.notify_one();
            }
        });
        holder
    }

    fn with_listener(&self, change: impl FnOnce(&mut Listener)) {
        let mut registry = self.changes.registry();
        if let Some(of_name) = registry.listeners.get_mut(&self.name)
            && let Some(place) = self.place_among(of_name)
        {
            change(&mut of_name[place]);
        }
    }

    fn place_among(&self, listeners: &[Listener]) -> Option<usize> {
        listeners.binary_search_by_key(&self.serial, |listener| listener.serial).ok()
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        let listeners = &mut self.changes.registry().listeners;
        if let Some(of_name) = listeners.get_mut(&self.name)
            && let Some(place) = self.place_among(of_name)
        {
            of_name.remove(place);
            if of_name.is_empty() {
                listeners.remove(&self.name);
            }
        }
    }
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_forked_child_can_report_to_its_parents_changes_while_they_are_locked() {
        let changes = Changes::default();
        let _locked = changes.registry();
        let mut status = -1;
        // SAFETY: the child makes the two calls, which must take no lock, and ends at once.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(20);
                changes.ended("a", None);
                changes.resync();
                libc::_exit(0);
            }
            assert!(child > 0);
            libc::waitpid(child, &mut status, 0);
        }
        assert_eq!(status, 0);
    }
}
