//! A flag that is set once and can be awaited.

use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Notify;

/// Unlike a `watch` channel it needs no thread-local, so it works inside exit hooks.
#[derive(Default)]
pub(crate) struct Latch {
    set: AtomicBool,
    waiters: Notify,
}

impl Latch {
    pub(crate) fn set(&self) {
        if !self.set.swap(true, Ordering::SeqCst) {
            self.waiters.notify_waiters();
        }
    }

    pub(crate) fn is_set(&self) -> bool {
        self.set.load(Ordering::SeqCst)
    }

    pub(crate) async fn wait(&self) {
        let notified = self.waiters.notified();
        if !self.is_set() {
            notified.await;
        }
    }
}
