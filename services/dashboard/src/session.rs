//! Who is signed in, and what they are in an org.

use axum::http::request::Parts;
use crier_app::{App, Caller, Result};
use crier_domain::ids::{OrgId, RequestId};
use crier_domain::{Mode, Refusal};

/// Someone who is signed in.
#[derive(Clone)]
pub struct Person {
    pub name: String,
    pub email: String,
    /// What each of this session's forms must carry.
    pub csrf: String,
    /// The orgs that this session reaches, with their names.
    pub orgs: Vec<(OrgId, String)>,
    pub unread_notifications: usize,
    /// Whether they run the install.
    pub is_operator: bool,
}

/// The person whose session this request carries.
pub async fn person(_app: &App, _request: &Parts) -> Result<Option<Person>> {
    Ok(None)
}

/// An org that the person is not in is not found.
pub async fn caller(_app: &App, _person: &Person, org: OrgId, _mode: Mode, _id: RequestId) -> Result<Caller> {
    Err(Refusal::not_found("org", org))
}
