//! An invitation to join an org: a link that works once, for a week.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::agenda::{Plan, Planned, Task, Work};
use crate::claims::ClaimId;
use crate::directory::Listed;
use crate::ids::{OrgId, SecretId, TypedId, UserId, Uuid};
use crate::members::Role;
use crate::secrets::{HoldsSecrets, Retired};
use crate::time::DAY;
use crate::{Actor, Aggregate, Time, typed_id};

typed_id!(InvitationId, "inv");

pub const LIFETIME: Duration = DAY.saturating_mul(7);

pub fn digest(token: &str) -> String {
    data_encoding::HEXLOWER.encode(&Sha256::digest(token.trim()))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Offer {
    /// The invited address, in the vault.
    pub email: SecretId,
    /// The claim that a user with that address holds.
    pub address: ClaimId,
    pub role: Role,
    pub invited_by: Actor,
    /// SHA-256 of the link's token, which has 256 random bits.
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Invitation {
    pub offer: Offer,
    /// Whether it was accepted or revoked.
    pub closed: bool,
    /// The address, which is erased when the invitation closes or runs out.
    pub retired: Retired,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InvitationEvent {
    Created(Offer),
    Accepted { user: UserId },
    Revoked,
    SecretsErased { secrets: Vec<SecretId> },
}

impl Invitation {
    pub fn expires_at(&self) -> Time {
        self.created_at + LIFETIME
    }

    pub fn is_open(&self, now: Time) -> bool {
        !self.closed && now < self.expires_at()
    }
}

impl Aggregate for Invitation {
    const KIND: &'static str = "invitation";
    type Id = InvitationId;
    type Event = InvitationEvent;

    fn evolve(&mut self, event: &InvitationEvent, at: Time) {
        match event {
            InvitationEvent::Created(offer) => {
                (self.offer, self.created_at) = (offer.clone(), at);
                self.retired.add(offer.email, self.expires_at());
            }
            InvitationEvent::Accepted { .. } | InvitationEvent::Revoked => {
                (self.closed, self.retired) = (true, Retired::default());
                self.retired.add(self.offer.email, at);
            }
            InvitationEvent::SecretsErased { secrets } => self.retired.forget(secrets),
        }
    }
}

impl Listed for Invitation {
    fn group(&self, _: OrgId) -> Option<Uuid> {
        Some(Self::group_of(&self.offer.digest))
    }

    fn is_gone(&self) -> bool {
        self.closed || self.retired.next_due().is_none()
    }
}

impl Invitation {
    pub fn group_of(digest: &str) -> Uuid {
        InvitationId::derive(&[digest.as_bytes()]).uuid()
    }
}

impl HoldsSecrets for Invitation {
    fn retired(&self) -> &Retired {
        &self.retired
    }

    fn erased(secrets: Vec<SecretId>) -> InvitationEvent {
        InvitationEvent::SecretsErased { secrets }
    }
}

impl Planned for Invitation {
    fn plan(&self, _: InvitationId, plan: &mut Plan) {
        if let Some(at) = self.retired.next_due() {
            plan.add(Task::new(Work::EraseInvitationSecrets, at));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::time::MINUTE;

    #[test]
    fn it_is_open_for_a_week_or_until_used_and_then_its_address_is_erased() {
        let (start, mut invitation) = (Time::from_millis(0), Invitation::default());
        invitation.evolve(&InvitationEvent::Created(Offer::default()), start);
        assert!(invitation.is_open(start + (LIFETIME - MINUTE)));
        assert!(!invitation.is_open(start + LIFETIME));
        assert_eq!(invitation.retired.next_due(), Some(start + LIFETIME));

        invitation.evolve(&InvitationEvent::Accepted { user: UserId::generate() }, start + DAY);
        assert!(!invitation.is_open(start + DAY));
        assert_eq!(invitation.retired.next_due(), Some(start + DAY));
    }
}
