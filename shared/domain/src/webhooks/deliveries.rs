use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::events::EventRef;
use crate::ids::{DeliveryId, EndpointId, EventId, TypedId};
use crate::record::Position;
use crate::time::{HOUR, MINUTE, jittered};
use crate::{Aggregate, Time};

/// The results of calling one endpoint: an endless series, appended in groups and without a guard.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Deliveries;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DeliveriesEvent {
    Attempted { outcomes: Vec<Outcome>, floors: Floors },
}

impl Aggregate for Deliveries {
    const KIND: &'static str = "deliveries";
    type Id = EndpointId;
    type Event = DeliveriesEvent;

    fn evolve(&mut self, _: &DeliveriesEvent, _: Time) {}
}

/// One call to an endpoint. The same one may be in the log twice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub event: EventRef,
    pub event_id: EventId,
    pub event_type: String,
    /// Its place in the retry schedule, from 1. A resend or replay starts again at 1.
    pub round: u32,
    pub started_at: Time,
    pub duration_ms: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub response_status: Option<u16>,
    /// Absent on success.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Absent on success, and when the retries have run out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub next_attempt_at: Option<Time>,
}

/// The endpoint's cursors: every event before these positions has had its first call recorded.
/// They let a standby scheduler keep its place without reading the backlog.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floors {
    pub live: Position,
    /// The position of the request for the replay, and the cursor within it.
    pub replay: Option<(Position, Position)>,
}

impl Floors {
    pub fn max(self, other: Self) -> Self {
        Self { live: self.live.max(other.live), replay: self.replay.max(other.replay) }
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    utoipa::ToSchema,
    strum::IntoStaticStr,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum DeliveryStatus {
    /// Another call is due.
    Pending,
    Succeeded,
    Failed,
}

crate::deserialize_by_name!(DeliveryStatus);

/// An event has one delivery to each endpoint, however often it is sent.
pub fn delivery_id(endpoint: EndpointId, event: EventId) -> DeliveryId {
    // The event's time stays in front, so that Postgres appends to its index.
    let mask = endpoint.uuid().as_u128() & ((1 << 62) - 1);
    crate::ids::Uuid::from_u128(event.uuid().as_u128() ^ mask).into()
}

#[derive(Clone, Debug, PartialEq)]
pub struct DeliveryPolicy {
    pub timeout: Duration,
    /// The wait after each failed call. When they run out, the delivery has failed.
    pub retry_waits: Vec<Duration>,
    /// An endpoint is disabled once it has failed without a break for this long, and this often.
    pub disable_after: Duration,
    pub disable_after_failures: u32,
}

impl Default for DeliveryPolicy {
    fn default() -> Self {
        let mut retry_waits = vec![Duration::from_secs(5), MINUTE, MINUTE * 5, MINUTE * 15, MINUTE * 30];
        retry_waits.extend([1, 2, 4, 8, 8, 8, 8, 8, 8, 8, 8].map(|hours| HOUR * hours));
        Self {
            timeout: Duration::from_secs(15),
            retry_waits,
            disable_after: HOUR * 72,
            disable_after_failures: 5,
        }
    }
}

impl DeliveryPolicy {
    /// When to call again after call number `round` failed. The receiver may ask for up to an hour.
    pub fn next_attempt(&self, round: u32, asked: Option<Duration>, now: Time, jitter: f64) -> Option<Time> {
        let wait = *self.retry_waits.get(round.checked_sub(1)? as usize)?;
        Some(now + jittered(wait, jitter).max(asked.unwrap_or_default().min(HOUR)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_retries_last_three_days() {
        let policy = DeliveryPolicy::default();
        let mut now = Time::default();
        let mut round = 1;

        while let Some(next) = policy.next_attempt(round, None, now, 0.5) {
            (now, round) = (next, round + 1);
        }

        assert!((HOUR * 72..HOUR * 80).contains(&now.since(Time::default())), "{now}");
    }

    #[test]
    fn two_endpoints_have_different_deliveries_of_one_event() {
        let event = EventId::generate();
        assert_ne!(delivery_id(EndpointId::generate(), event), delivery_id(EndpointId::generate(), event));
    }
}
