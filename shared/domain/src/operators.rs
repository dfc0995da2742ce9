//! What belongs to those who run the install: their keys, and the record of what they did with
//! master keys and passwords. All are stored under the install's own org.

use serde::{Deserialize, Serialize};

use crate::directory::Listed;
use crate::ids::{OperatorKeyId, OrgId, UserId, Uuid};
use crate::keys::ApiKey;
use crate::{Aggregate, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct OperatorKey {
    pub name: String,
    /// SHA-256 of the token, in hex.
    pub digest: String,
    pub hint: String,
    pub revoked_at: Option<Time>,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OperatorKeyEvent {
    Created { name: String, digest: String, hint: String },
    Revoked,
}

impl Aggregate for OperatorKey {
    const KIND: &'static str = "operator_key";
    type Id = OperatorKeyId;
    type Event = OperatorKeyEvent;

    fn evolve(&mut self, event: &OperatorKeyEvent, at: Time) {
        match event.clone() {
            OperatorKeyEvent::Created { name, digest, hint } => {
                *self = Self { name, digest, hint, revoked_at: None, created_at: at };
            }
            OperatorKeyEvent::Revoked => self.revoked_at = Some(at),
        }
    }
}

impl Listed for OperatorKey {
    fn group(&self, _: OrgId) -> Option<Uuid> {
        Some(ApiKey::group_of(&self.digest))
    }
}

/// A series for the audit log. Its id is the install's org.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rotation;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RotationEvent {
    Rewrapped { primary: String, data_keys: usize },
}

impl Aggregate for Rotation {
    const KIND: &'static str = "master_keys";
    type Id = OrgId;
    type Event = RotationEvent;

    fn evolve(&mut self, _: &RotationEvent, _: Time) {}
}

/// A series for the audit log. The password itself is in the vault.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct PasswordReset;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PasswordResetEvent {
    Set,
    LinkIssued,
}

impl Aggregate for PasswordReset {
    const KIND: &'static str = "password";
    type Id = UserId;
    type Event = PasswordResetEvent;

    fn evolve(&mut self, _: &PasswordResetEvent, _: Time) {}
}
