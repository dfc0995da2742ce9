//! A channel's series of rounds.

use serde::{Deserialize, Serialize};

use super::Counts;
use crate::ids::{ChannelId, TargetId, TypedId, Uuid};
use crate::posts::Cause;
use crate::record::Position;
use crate::{Aggregate, Time, typed_id};

typed_id!(
    /// Its channel's id with every bit flipped, since the Agenda holds one plan for each id.
    ReadingsId,
    "reads"
);

fn flipped(id: Uuid) -> Uuid {
    Uuid::from_u128(!id.as_u128())
}

impl ChannelId {
    pub fn readings(self) -> ReadingsId {
        flipped(self.uuid()).into()
    }
}

impl ReadingsId {
    pub fn channel(self) -> ChannelId {
        flipped(self.uuid()).into()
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
#[strum(serialize_all = "snake_case")]
#[schema(as = EngagementState)]
pub enum State {
    Collecting,
    /// The last reading was taken, or the channel was deleted.
    Done,
    /// The platform no longer has the post. The last figures stay.
    Deleted,
    /// The platform reports nothing, or Crier never learned its id for the post.
    Unsupported,
}

crate::deserialize_by_name!(State);

/// What a round found out about one target.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub target: TargetId,
    pub counts: Option<Counts>,
    pub state: State,
    /// The place in the schedule of its next reading, while it is collecting.
    pub step: u8,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Round {
    /// The round knew of every target published up to this position, which was the log's end at
    /// `started_at`.
    pub seen: Position,
    pub started_at: Time,
    pub outcomes: Vec<Outcome>,
    /// When the first of the targets that it knew of is due next.
    pub next_at: Option<Time>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReadingsEvent {
    Taken(Round),
    /// Nothing was read, and nothing of the channel will be before `until`.
    Deferred {
        until: Time,
        cause: Cause,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Readings {
    /// The time of its latest event. A job that fell due by then has been done.
    pub answered_at: Time,
}

impl Aggregate for Readings {
    const KIND: &'static str = "readings";
    type Id = ReadingsId;
    type Event = ReadingsEvent;

    fn evolve(&mut self, _: &ReadingsEvent, at: Time) {
        self.answered_at = at;
    }
}
