//! The optional limit on requests a second.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// A token bucket.
pub(super) struct RateLimit {
    qps: f64,
    burst: f64,
    /// Negative while requests are queued. With the time of the count.
    tokens: Mutex<(f64, Instant)>,
}

impl RateLimit {
    pub(super) fn new(qps: Option<f64>, burst: Option<u32>) -> Option<Self> {
        let qps = qps.filter(|qps| qps.is_finite() && *qps > 0.0)?;
        let burst = burst.map_or(qps, f64::from).max(1.0);
        Some(Self { qps, burst, tokens: Mutex::new((burst, Instant::now())) })
    }

    /// Takes a turn, and says how long it is until that turn.
    pub(super) fn reserve(&self, now: Instant) -> Duration {
        let mut tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let (count, counted) = *tokens;
        let left = (count + now.duration_since(counted).as_secs_f64() * self.qps).min(self.burst) - 1.0;
        *tokens = (left, now.max(counted));
        Duration::try_from_secs_f64((-left / self.qps).max(0.0)).unwrap_or(Duration::MAX)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_goes_at_once_and_the_rest_are_spaced() {
        let limit = RateLimit::new(Some(4.0), Some(2)).unwrap();
        let now = Instant::now();
        assert_eq!([(); 4].map(|()| limit.reserve(now).as_millis()), [0, 0, 250, 500]);
        let later = now + Duration::from_secs(60);
        assert_eq!([(); 3].map(|()| limit.reserve(later).as_millis()), [0, 0, 250]);
    }

    #[test]
    fn there_is_no_limit_without_a_positive_rate() {
        for qps in [None, Some(0.0), Some(-1.0), Some(f64::NAN)] {
            assert!(RateLimit::new(qps, Some(10)).is_none());
        }
    }
}
