//! Waits for a future on the caller's thread.
//!
//! The core's public futures only wait for its own thread, so this needs no reactor. It needs no
//! thread-local either, so it works inside another runtime, a callback or an exit hook.

use std::future::Future;
use std::pin::{Pin, pin};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};
use std::time::{Duration, Instant};

use super::lock;

#[derive(Default)]
struct Parker {
    woken: Mutex<bool>,
    signal: Condvar,
}

impl Parker {
    /// False if `limit` passed with no wake-up.
    fn park(&self, limit: Duration) -> bool {
        let waited = self.signal.wait_timeout_while(lock(&self.woken), limit, |woken| !*woken);
        std::mem::take(&mut *waited.unwrap_or_else(PoisonError::into_inner).0)
    }
}

impl Wake for Parker {
    fn wake(self: Arc<Self>) {
        *lock(&self.woken) = true;
        self.signal.notify_one();
    }
}

/// Polls `future` for up to `limit`. After `None` it can be polled again, or dropped to cancel it.
pub fn block_for<F: Future + ?Sized>(
    mut future: Pin<&mut F>,
    limit: Duration,
) -> Option<F::Output> {
    let started = Instant::now();
    let parker = Arc::new(Parker::default());
    let waker = Waker::from(Arc::clone(&parker));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Some(output);
        }
        if !parker.park(limit.saturating_sub(started.elapsed())) {
            return None;
        }
    }
}

/// Waits for one of the core's futures.
pub fn block_on<F: Future>(future: F) -> F::Output {
    let mut future = pin!(future);
    loop {
        if let Some(output) = block_for(future.as_mut(), Duration::MAX) {
            return output;
        }
    }
}
