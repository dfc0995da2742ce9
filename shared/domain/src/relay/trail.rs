//! The relay's audit events, in RelaySMS's terms. They are a series of their own, which the log drops
//! when their retention is over.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::admin::{Admin, Scope};
use crate::ids::OrgId;
use crate::{Aggregate, Time};

/// Its id is the org's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trail;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrailEvent {
    Recorded { deed: Deed, outcome: Outcome, expires_at: Time },
}

impl Aggregate for Trail {
    const KIND: &'static str = "relay_audit";
    type Id = OrgId;
    type Event = TrailEvent;

    fn evolve(&mut self, _: &TrailEvent, _: Time) {}
}

/// Something that was done or tried.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Deed {
    /// `None` is the command line.
    pub actor: Option<String>,
    /// An area, a dot and a verb, such as `creds.create`.
    pub action: String,
    pub target: Option<String>,
    pub details: Option<Value>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Success,
    Denied,
    Failed,
}

const MAX_TARGET_CHARS: usize = 500;

impl Deed {
    /// A refused request's target is whatever the caller typed, so it is cut short and made printable.
    pub fn new(actor: &Option<String>, action: &str, target: &str) -> Self {
        let target = target.chars().filter(|c| !c.is_control()).take(MAX_TARGET_CHARS).collect();
        Self { actor: actor.clone(), action: action.into(), target: Some(target), details: None }
    }

    pub fn with(self, details: Value) -> Self {
        Self { details: Some(details), ..self }
    }
}

/// The areas whose events this reader may see.
pub fn visible_areas(reader: &Admin) -> Vec<&'static str> {
    let areas = [
        ("auth", Scope::CredentialsRead),
        ("creds", Scope::CredentialsRead),
        ("platforms", Scope::PlatformsRead),
        ("gateway_clients", Scope::GatewaysRead),
    ];
    areas.into_iter().filter(|(_, scope)| reader.holds(*scope)).map(|(area, _)| area).collect()
}
