//! Locking an account after wrong guesses.
//!
//! A try is counted before it is judged, so guesses sent at once, to any replicas, cannot outrun the
//! count. Counts go by email address, so one without an account locks just the same.

use std::time::Duration;

use crier_app::Result;
use crier_domain::refusal::Kind;
use crier_domain::time::{DAY, HOUR, MINUTE};
use crier_domain::users::{Email, home};
use crier_domain::{Refusal, Time};
use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};

use crate::SignIn;

const LOCKING_FAILURE: u32 = 10;
/// Waiting this out gives fewer guesses than one an hour does.
const MEMORY: Duration = DAY;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Failures {
    count: u32,
    locked_until: Time,
}

impl Failures {
    /// Counts a try as a failure, or says how long the lock still lasts.
    fn charge(self, now: Time) -> Result<Self, Duration> {
        if now < self.locked_until {
            return Err(self.locked_until.since(now));
        }
        let count = self.count.saturating_add(1);
        let lock = count.checked_sub(LOCKING_FAILURE).map(|past| (MINUTE * (1 << past.min(6))).min(HOUR));
        Ok(Self { count, locked_until: lock.map_or(Time::default(), |lock| now + lock) })
    }

    /// Takes back the try that left `charged`. A lock that a later try earned stands.
    fn refund(self, charged: Self) -> Self {
        let locked_until = if self == charged { Time::default() } else { self.locked_until };
        Self { count: self.count.saturating_sub(1), locked_until }
    }
}

fn locked(wait: Duration) -> Refusal {
    let span = match wait.as_secs().div_ceil(60) {
        0 | 1 => "a minute".into(),
        minutes => format!("{minutes} minutes"),
    };
    let cause = format!("There were too many wrong tries for this account. Try again in {span}.");
    Refusal::new(Kind::RateLimited(wait), "account_locked", cause)
}

/// A try that counts as a failure unless it is refunded.
pub(crate) struct Charge {
    key: String,
    left: Failures,
}

impl SignIn {
    async fn failures_key(&self, email: &Email) -> Result<String> {
        let name = self.app.vault.sign(home(), format!("failures\n{email}").as_bytes()).await?;
        Ok(format!("failures.{}", HEXLOWER.encode(&name)))
    }

    pub(crate) async fn charge(&self, email: &Email) -> Result<Charge> {
        let key = self.failures_key(email).await?;
        let charge =
            |before: Option<Failures>| before.unwrap_or_default().charge(Time::now()).map_err(locked);
        Ok(Charge { left: self.bucket.update(&key, MEMORY, charge).await?, key })
    }

    /// For a right answer that does not complete a sign-in.
    pub(crate) async fn refund(&self, Charge { key, left }: Charge) -> Result<()> {
        let refund = |now: Option<Failures>| Ok(now.unwrap_or_default().refund(left));
        self.bucket.update(&key, MEMORY, refund).await.map(drop)
    }

    pub(crate) async fn forget_failures(&self, email: &Email) -> Result<()> {
        self.bucket.remove(&self.failures_key(email).await?).await
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const START: Time = Time::from_millis(1_800_000_000_000);

    #[test]
    fn the_tenth_failure_locks_for_a_minute_which_doubles_up_to_an_hour() {
        let (mut failures, mut now, mut minutes) = (Failures::default(), START, Vec::new());
        for _ in 0..18 {
            failures = failures.charge(now).unwrap();
            let lock = failures.charge(now).err().unwrap_or_default();
            minutes.push(lock.as_secs() / 60);
            now = now + lock;
        }
        assert_eq!(minutes, [0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60, 60]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn right_answers_between_wrong_ones_buy_no_more_guesses(
            tries in prop::collection::vec((0..90u64, any::<bool>()), 0..300),
        ) {
            let (mut failures, mut now, mut guesses) = (Failures::default(), START, 0);
            for (seconds, is_right) in tries {
                now = now + Duration::from_secs(seconds);
                let Ok(charged) = failures.charge(now) else { continue };
                failures = if is_right { charged.refund(charged) } else { charged };
                guesses += u32::from(!is_right);
                prop_assert!(!is_right || failures.charge(now).is_ok());
            }
            prop_assert_eq!(failures.count, guesses);
            prop_assert!(u64::from(guesses) <= 15 + now.since(START).as_secs() / 3600);
        }
    }
}
