//! One adapter call at a time for each account, across replicas, since a refresh token may work once.
//!
//! A turn is not an event, because a series of them would tie an account's messages together.

use std::time::Duration;

use async_nats::jetstream::stream::Config;
use bytes::Bytes;
use crier_domain::time::HOUR;
use crier_domain::{Refusal, Time};

use super::{AccountId, contended};
use crate::{Relay, Result};

/// What a turn allows, beyond the call itself, for the writes before it; and again for those after.
pub const SLACK: Duration = Duration::from_secs(3);
const POLL: Duration = Duration::from_millis(50);

/// It passes to the next taker at `ends_at`, whatever became of its holder.
pub(crate) struct Turn {
    subject: String,
    sequence: u64,
    pub ends_at: Time,
}

pub fn stream() -> Config {
    Config {
        name: "TURNS".into(),
        subjects: vec!["crier.turn.>".into()],
        max_age: HOUR,
        max_messages_per_subject: 1,
        ..Default::default()
    }
}

impl Relay {
    pub(crate) fn turn_length(&self) -> Duration {
        self.call_limit() + 2 * SLACK
    }

    /// `None` while another has it.
    pub(crate) async fn take_turn(&self, account: AccountId) -> Result<Option<Turn>> {
        let subject = format!("crier.turn.{}", account.uuid().simple());
        let last = self.turns.last(&subject).await?;
        let taken_until = last.as_ref().and_then(|last| last.payload.first_chunk().copied());
        if taken_until.is_some_and(|until| Time::now().millis() < i64::from_le_bytes(until)) {
            return Ok(None);
        }
        let ends_at = Time::now() + self.turn_length();
        let (until, expected) =
            (Bytes::from_owner(ends_at.millis().to_le_bytes()), last.map_or(0, |last| last.sequence));
        let sequence = self.turns.put(&subject, until, Some(expected), None).await?;
        Ok(sequence.map(|sequence| Turn { subject, sequence, ends_at }))
    }

    pub(super) async fn wait_for_turn(&self, account: AccountId) -> Result<Turn, Refusal> {
        let give_up_at = Time::now() + self.turn_length() + SLACK;
        while Time::now() < give_up_at {
            match self.take_turn(account).await? {
                Some(turn) => return Ok(turn),
                None => tokio::time::sleep(POLL).await,
            }
        }
        Err(contended())
    }

    pub(crate) async fn end_turn(&self, turn: Turn) {
        if let Err(error) = self.turns.put(&turn.subject, Bytes::new(), Some(turn.sequence), None).await {
            tracing::warn!(%error, "an account's next call must wait for this one's turn to run out");
        }
    }
}
