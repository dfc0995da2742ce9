//! The tenant.

use serde::{Deserialize, Serialize};

use crate::directory::Listed;
use crate::ids::OrgId;
use crate::{Aggregate, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Org {
    pub name: String,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OrgEvent {
    Created { name: String },
}

impl Aggregate for Org {
    const KIND: &'static str = "org";
    type Id = OrgId;
    type Event = OrgEvent;

    fn evolve(&mut self, event: &OrgEvent, at: Time) {
        match event {
            OrgEvent::Created { name } => *self = Self { name: name.clone(), created_at: at },
        }
    }
}

impl Listed for Org {}
