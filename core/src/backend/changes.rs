//! Routes a store's reports to the waiters and holders that they concern.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;

use crate::runtime::lock;

/// Where [`Backend::watch`](super::Backend::watch) reports. A report only makes the core ask again.
#[derive(Clone, Default)]
pub struct Changes(Arc<Mutex<Registry>>);

#[derive(Default)]
struct Registry {
    next_serial: u64,
    listeners: BTreeMap<(String, u64), Listener>,
}

struct Listener {
    /// A holder listens for its own grant; a waiter, for any.
    token: Option<u64>,
    wake: Arc<Notify>,
}

impl Changes {
    /// The grant of `token` (`None` if unknown) was released, revoked, superseded or has expired.
    /// Never report a renewal: the holder answers a report by renewing.
    pub fn ended(&self, name: &str, token: Option<u64>) {
        let registry = lock(&self.0);
        let of_name = registry.listeners.range((name.to_owned(), 0)..=(name.to_owned(), u64::MAX));
        for (_, listener) in of_name {
            if token.is_none() || listener.token.is_none() || listener.token == token {
                listener.wake.notify_one();
            }
        }
    }

    /// Reports may have been missed, or the store may have restarted: everyone asks again.
    pub fn resync(&self) {
        lock(&self.0).listeners.values().for_each(|listener| listener.wake.notify_one());
    }

    /// Listens until the result is dropped. The empty name hears only [`resync`](Self::resync).
    pub(crate) fn listen(&self, name: &str) -> Interest {
        let wake = Arc::new(Notify::new());
        let mut registry = lock(&self.0);
        registry.next_serial += 1;
        let key = (name.to_owned(), registry.next_serial);
        registry.listeners.insert(key.clone(), Listener { token: None, wake: Arc::clone(&wake) });
        Interest { changes: self.clone(), key, wake }
    }
}

impl std::fmt::Debug for Changes {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Changes").finish_non_exhaustive()
    }
}

pub(crate) struct Interest {
    changes: Changes,
    key: (String, u64),
    /// It keeps one permit, so a report between two waits is not lost.
    pub(crate) wake: Arc<Notify>,
}

impl Interest {
    /// The waiter has become the holder of `token`.
    pub(crate) fn narrow(&self, token: u64) {
        if let Some(listener) = lock(&self.changes.0).listeners.get_mut(&self.key) {
            listener.token = Some(token);
        }
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        lock(&self.changes.0).listeners.remove(&self.key);
    }
}
