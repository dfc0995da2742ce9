//! A user's role in an org, and the rule that the last owner stays.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use crate::aggregate::Decision;
use crate::directory::Listed;
use crate::ids::{OrgId, TypedId, UserId, Uuid};
use crate::keys::Scope;
use crate::{Aggregate, Refusal, Time, typed_id};

typed_id!(MemberId, "mem");

impl MemberId {
    pub fn of(org: OrgId, user: UserId) -> Self {
        Self::derive(&[org.uuid().as_bytes(), user.uuid().as_bytes()])
    }
}

/// Each role may do all that the ones before it may.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Role {
    #[default]
    Viewer,
    Editor,
    Admin,
    Owner,
}

crate::deserialize_by_name!(Role);

impl Role {
    pub const ALL: &[Self] = Self::VARIANTS;

    pub fn lowest_with(scope: Scope) -> Self {
        use Scope::*;
        match scope {
            PostsRead | TemplatesRead | ChannelsRead | BrandsRead | EventsRead | WebhooksRead | AdsRead
            | NewslettersRead => Self::Viewer,
            PostsWrite | TemplatesWrite | NewslettersWrite => Self::Editor,
            ChannelsWrite | BrandsWrite | WebhooksWrite | MembersWrite | KeysWrite | PostsApprove
            | AuditRead | AdsWrite => Self::Admin,
            OrgWrite => Self::Owner,
        }
    }

    pub fn scopes(self) -> Vec<Scope> {
        Scope::VARIANTS.iter().copied().filter(|scope| Self::lowest_with(*scope) <= self).collect()
    }

    /// What it takes to give this role to someone, or to take it away.
    pub fn managed_with(self) -> Scope {
        if self == Self::Owner { Scope::OrgWrite } else { Scope::MembersWrite }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Member {
    pub user: UserId,
    /// `None` once they have left.
    pub role: Option<Role>,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MemberEvent {
    Joined { user: UserId, role: Role },
    RoleChanged { role: Role },
    Removed,
}

impl Aggregate for Member {
    const KIND: &'static str = "member";
    type Id = MemberId;
    type Event = MemberEvent;

    fn evolve(&mut self, event: &MemberEvent, at: Time) {
        match *event {
            MemberEvent::Joined { user, role } => *self = Self { user, role: Some(role), created_at: at },
            MemberEvent::RoleChanged { role } => self.role = Some(role),
            MemberEvent::Removed => self.role = None,
        }
    }
}

impl Listed for Member {
    fn group(&self, _: OrgId) -> Option<Uuid> {
        Some(self.user.uuid())
    }

    fn is_gone(&self) -> bool {
        self.role.is_none()
    }
}

impl Member {
    /// The events that leave `user` with `role`, or with none.
    pub fn assign(&self, user: UserId, role: Option<Role>) -> Vec<MemberEvent> {
        match (self.role, role) {
            (before, after) if before == after => vec![],
            (None, Some(role)) => vec![MemberEvent::Joined { user, role }],
            (_, Some(role)) => vec![MemberEvent::RoleChanged { role }],
            (_, None) => vec![MemberEvent::Removed],
        }
    }
}

/// An org's owners. It changes in one batch with a member, so two owners who step down at the same
/// moment meet on its guard. Its id is the org's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Owners {
    pub users: BTreeSet<UserId>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OwnersEvent {
    Added { user: UserId },
    Removed { user: UserId },
}

impl Aggregate for Owners {
    const KIND: &'static str = "owners";
    type Id = OrgId;
    type Event = OwnersEvent;

    fn evolve(&mut self, event: &OwnersEvent, _: Time) {
        match event {
            OwnersEvent::Added { user } => self.users.insert(*user),
            OwnersEvent::Removed { user } => self.users.remove(user),
        };
    }
}

impl Owners {
    pub fn assign(&self, user: UserId, role: Option<Role>) -> Decision<Self> {
        match (self.users.contains(&user), role == Some(Role::Owner)) {
            (false, true) => Ok(vec![OwnersEvent::Added { user }]),
            (true, false) if self.users.len() == 1 => Err(Refusal::conflict(
                "last_owner",
                "An org keeps its last owner. Make someone else an owner first.",
            )),
            (true, false) => Ok(vec![OwnersEvent::Removed { user }]),
            _ => Ok(vec![]),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn only_an_owner_has_every_scope() {
        let counts: Vec<_> = Role::ALL.iter().map(|role| role.scopes().len()).collect();
        assert_eq!(counts, [8, 11, 19, Scope::VARIANTS.len()]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_org_that_has_an_owner_always_has_one(
            changes in prop::collection::vec((0u128..3, prop::option::of(prop::sample::select(Role::ALL))), 0..40),
        ) {
            let mut owners = Owners { users: [Uuid::nil().into()].into() };
            for (user, role) in changes {
                for event in owners.assign(Uuid::from_u128(user).into(), role).unwrap_or_default() {
                    owners.evolve(&event, Time::default());
                }
                prop_assert!(!owners.users.is_empty());
            }
        }
    }
}
