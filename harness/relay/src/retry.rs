//! How often to try, and how long to wait in between.

use std::time::Duration;

/// A retry policy. Start from [`Retry::default`] and set the fields that differ.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Retry {
    /// How many tries, the first included. Default 3.
    pub attempts: u32,
    /// The wait after the first failure. Default 200 ms.
    pub backoff: Duration,
    /// What each further wait is multiplied by. Default 2.
    pub factor: f64,
    /// The longest wait. Default 10 s.
    pub max_backoff: Duration,
    /// Whether each wait is drawn from between half its length and all of it. Default true.
    pub jitter: bool,
    /// How long one try may take. Default 2 s.
    pub timeout: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: 3,
            backoff: Duration::from_millis(200),
            factor: 2.0,
            max_backoff: Duration::from_secs(10),
            jitter: true,
            timeout: Duration::from_secs(2),
        }
    }
}

impl Retry {
    /// The wait after try number `attempt`, counted from 1, before any jitter.
    pub fn wait_after(&self, attempt: u32) -> Duration {
        if self.backoff.is_zero() {
            return Duration::ZERO;
        }
        let nanos = self.backoff.as_nanos() as f64 * self.factor.powf(f64::from(attempt) - 1.0);
        // The cast saturates, so a long ladder cannot overflow.
        Duration::from_nanos(nanos as u64).min(self.max_backoff)
    }
}
