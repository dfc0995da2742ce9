//! A rate limit for keys that strangers choose, so it must forget those that have gone quiet.

use std::hash::Hash;
use std::num::NonZeroU32;
use std::sync::atomic::{AtomicUsize, Ordering};

use crier_domain::Refusal;
use crier_domain::refusal::Kind;
use governor::clock::Clock;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};

use crate::Result;

const CHECKS_BETWEEN_SWEEPS: usize = 16_384;

pub struct Limiter<K: Hash + Eq + Clone> {
    buckets: Option<DefaultKeyedRateLimiter<K>>,
    cause: String,
    checks: AtomicUsize,
}

impl<K: Hash + Eq + Clone> Limiter<K> {
    /// A rate of 0 is no limit. `who` begins the refusal's sentence.
    pub fn new(per_second: u32, burst_seconds: u32, who: &str) -> Self {
        let burst = NonZeroU32::new(per_second.saturating_mul(burst_seconds));
        let quota = NonZeroU32::new(per_second).zip(burst);
        Self {
            buckets: quota
                .map(|(rate, burst)| RateLimiter::keyed(Quota::per_second(rate).allow_burst(burst))),
            cause: format!("{who} is over the limit of {per_second} requests a second."),
            checks: AtomicUsize::new(1),
        }
    }

    pub fn check(&self, key: &K) -> Result<()> {
        let Some(buckets) = &self.buckets else { return Ok(()) };
        if self.checks.fetch_add(1, Ordering::Relaxed).is_multiple_of(CHECKS_BETWEEN_SWEEPS) {
            buckets.retain_recent();
            buckets.shrink_to_fit();
        }
        buckets.check_key(key).map_err(|not_until| {
            let wait = not_until.wait_time_from(buckets.clock().now());
            Refusal::new(Kind::RateLimited(wait), "rate_limited", &self.cause)
        })
    }
}
