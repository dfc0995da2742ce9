//! A name that only one object may have, such as a brand's slug. It is appended in one atomic batch
//! with its holder, so its guard makes the name unique.

use serde::{Deserialize, Serialize};

use crate::ids::{OrgId, TypedId, Uuid};
use crate::{Aggregate, Time, typed_id};

typed_id!(ClaimId, "claim");

impl ClaimId {
    /// `space` keeps names of different things apart.
    pub fn of(org: OrgId, space: &str, name: &str) -> Self {
        Self::derive(&[org.uuid().as_bytes(), space.as_bytes(), name.as_bytes()])
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub holder: Option<Uuid>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimEvent {
    Taken { holder: Uuid },
    Released,
}

impl Aggregate for Claim {
    const KIND: &'static str = "claim";
    type Id = ClaimId;
    type Event = ClaimEvent;

    fn evolve(&mut self, event: &ClaimEvent, _: Time) {
        self.holder = match event {
            ClaimEvent::Taken { holder } => Some(*holder),
            ClaimEvent::Released => None,
        };
    }
}
