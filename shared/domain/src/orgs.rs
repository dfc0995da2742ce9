//! The tenant.
//!
//! Deleting one starts with a tombstone: a message of the same kind and id, stored under the install's
//! own org so that it outlives the purge.

use serde::{Deserialize, Serialize};

use crate::claims::ClaimId;
use crate::directory::Listed;
use crate::ids::OrgId;
use crate::limits::Limits;
use crate::record::Position;
use crate::{Aggregate, Record, Refusal, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Org {
    pub name: String,
    /// Members without a second factor cannot enter.
    #[serde(default)]
    pub require_mfa: bool,
    /// Members enter through the org's single sign-on only.
    #[serde(default)]
    pub require_sso: bool,
    /// What the operator's own systems call it.
    #[serde(default)]
    pub external_ref: Option<String>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub status: OrgStatus,
    /// Shown to the org with each refusal that its status causes.
    #[serde(default)]
    pub status_note: Option<String>,
    pub created_at: Time,
    /// Set in a tombstone only.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_purge: Option<Purge>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    utoipa::ToSchema,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum OrgStatus {
    #[default]
    Active,
    /// It can change nothing. What it has scheduled still goes out.
    ReadOnly,
    /// Nothing goes in or out. Deadlines keep running.
    Suspended,
}

crate::deserialize_by_name!(OrgStatus);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Purge {
    pub started_at: Time,
    /// No message of the org is left at or before this position.
    pub through: Position,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrgEvent {
    Created { name: String },
    Updated { name: String, require_mfa: bool, require_sso: bool },
    ReferenceChanged { external_ref: Option<String> },
    LimitsChanged(Limits),
    StatusChanged { status: OrgStatus, note: Option<String> },
    Deleted,
    Purged(Purge),
}

impl Aggregate for Org {
    const KIND: &'static str = "org";
    type Id = OrgId;
    type Event = OrgEvent;

    fn evolve(&mut self, event: &OrgEvent, at: Time) {
        match event {
            OrgEvent::Created { name } => (self.name, self.created_at) = (name.clone(), at),
            OrgEvent::Updated { name, require_mfa, require_sso } => {
                (self.name, self.require_mfa, self.require_sso) = (name.clone(), *require_mfa, *require_sso);
            }
            OrgEvent::ReferenceChanged { external_ref } => self.external_ref = external_ref.clone(),
            OrgEvent::LimitsChanged(limits) => self.limits = *limits,
            OrgEvent::StatusChanged { status, note } => {
                (self.status, self.status_note) = (*status, note.clone())
            }
            OrgEvent::Deleted => {}
            OrgEvent::Purged(purge) => self.last_purge = Some(*purge),
        }
    }
}

impl Listed for Org {}

impl Org {
    /// Why the org can change nothing, unless it is active.
    pub fn restriction(&self) -> Option<Refusal> {
        let (code, cause) = match self.status {
            OrgStatus::Active => return None,
            OrgStatus::ReadOnly => ("org_read_only", "This org is read-only."),
            OrgStatus::Suspended => ("org_suspended", "This org is suspended."),
        };
        let note = self.status_note.as_deref().unwrap_or("Ask the operator of this install.");
        Some(Refusal::forbidden(code, format!("{cause} {note}")))
    }

    /// The events that make it `after`. The status comes first, since it names the audit entry.
    pub fn change_to(&self, after: &Self) -> Vec<OrgEvent> {
        let Self { name, require_mfa, require_sso, external_ref, limits, status, status_note: note, .. } =
            after.clone();
        let events = [
            (status != self.status || note != self.status_note)
                .then_some(OrgEvent::StatusChanged { status, note }),
            (limits != self.limits).then_some(OrgEvent::LimitsChanged(limits)),
            (external_ref != self.external_ref).then_some(OrgEvent::ReferenceChanged { external_ref }),
            ((&name, require_mfa, require_sso) != (&self.name, self.require_mfa, self.require_sso))
                .then_some(OrgEvent::Updated { name, require_mfa, require_sso }),
        ];
        events.into_iter().flatten().collect()
    }
}

pub fn reference_claim(external_ref: &str) -> ClaimId {
    ClaimId::of(OrgId::NIL, "external_ref", external_ref)
}

impl Record {
    /// The deleted org, if this is a message of its tombstone.
    pub fn tombstone_of(&self) -> Option<OrgId> {
        (self.org == OrgId::NIL && self.is::<Org>()).then(|| self.id.into())
    }
}
