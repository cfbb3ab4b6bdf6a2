//! Jittered exponential backoff. The caller brings the random bits, so a simulation replays.

use std::time::Duration;

use crate::runtime::nanos;

/// The first pause after a failed request.
pub(crate) const FIRST_RETRY: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub(crate) struct Backoff {
    first: Duration,
    attempt: u32,
}

impl Backoff {
    pub(crate) fn starting_at(first: Duration) -> Self {
        Self { first, attempt: 0 }
    }

    pub(crate) fn attempt(&self) -> u32 {
        self.attempt
    }

    pub(crate) fn reset(&mut self) {
        self.attempt = 0;
    }

    /// From half to all of a span that doubles up to `cap`.
    pub(crate) fn next(&mut self, cap: Duration, random: u64) -> Duration {
        let span = nanos(self.first.saturating_mul(2u32.saturating_pow(self.attempt)).min(cap));
        self.attempt = self.attempt.saturating_add(1);
        Duration::from_nanos(span - random % (span / 2 + 1))
    }
}
