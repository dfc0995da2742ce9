//! The tenant.

use serde::{Deserialize, Serialize};

use crate::directory::Listed;
use crate::ids::OrgId;
use crate::{Aggregate, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Org {
    pub name: String,
    /// Members without a second factor cannot enter.
    #[serde(default)]
    pub require_mfa: bool,
    /// Members enter through the org's single sign-on only.
    #[serde(default)]
    pub require_sso: bool,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrgEvent {
    Created { name: String },
    Updated { name: String, require_mfa: bool, require_sso: bool },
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
        }
    }
}

impl Listed for Org {}
