//! A username and password for the relay's admin routes.
//!
//! Passwords are generated, with as much entropy as an API key, so a plain digest protects them.

use data_encoding::HEXLOWER;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::admin::{Admin, Scope, Scopes};
use crate::directory::Listed;
use crate::{Aggregate, Problems, Refusal, Time, TypedId, typed_id};

pub const MAX_CREDENTIALS: usize = 1000;

typed_id!(CredentialId, "cred");

impl CredentialId {
    pub fn of(username: &str) -> Self {
        Self::derive(&[tidy(username).as_bytes()])
    }
}

fn tidy(username: &str) -> String {
    username.trim().to_ascii_lowercase()
}

pub fn digest(password: &str) -> String {
    HEXLOWER.encode(&Sha256::digest(password.trim()))
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Credential {
    pub exists: bool,
    pub username: String,
    pub scopes: Scopes,
    pub active: bool,
    digest: String,
    pub created_at: Time,
    pub last_login_at: Option<Time>,
    /// Only sessions that began under the current number count, so raising it ends them all.
    pub session_epoch: u64,
    /// Rises with every change but a login, and goes on rising if the name is used again.
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CredentialEvent {
    Created { username: String, scopes: Scopes, digest: String },
    Updated { scopes: Scopes, active: bool },
    PasswordReset { digest: String },
    SessionsRevoked,
    LoggedIn,
    Deleted,
}

impl Aggregate for Credential {
    const KIND: &'static str = "relay_credential";
    type Id = CredentialId;
    type Event = CredentialEvent;

    fn evolve(&mut self, event: &CredentialEvent, at: Time) {
        match event {
            CredentialEvent::LoggedIn => return self.last_login_at = Some(at),
            CredentialEvent::Created { username, scopes, digest } => {
                (self.username, self.scopes, self.digest) =
                    (username.clone(), scopes.clone(), digest.clone());
                (self.exists, self.active, self.created_at, self.last_login_at) = (true, true, at, None);
            }
            CredentialEvent::Updated { scopes, active } => {
                (self.scopes, self.active) = (scopes.clone(), *active)
            }
            CredentialEvent::PasswordReset { digest } => self.digest = digest.clone(),
            CredentialEvent::SessionsRevoked => {}
            CredentialEvent::Deleted => {
                (self.exists, self.active, self.digest) = (false, false, String::new())
            }
        }
        self.revision += 1;
        self.session_epoch += u64::from(!matches!(event, CredentialEvent::Updated { active: true, .. }));
    }
}

impl Listed for Credential {
    fn is_gone(&self) -> bool {
        !self.exists
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CredentialChanges {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scopes: Option<Scopes>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active: Option<bool>,
}

impl Credential {
    /// Digests are compared, so the time that this takes tells nothing of the password.
    pub fn admits(&self, password: &str) -> bool {
        digest(password) == self.digest && self.active
    }

    pub fn admin(&self) -> Admin {
        Admin { username: Some(self.username.clone()), scopes: self.scopes.clone() }
    }

    pub fn create(
        &self,
        by: &Admin,
        username: &str,
        scopes: &Scopes,
        digest: String,
    ) -> Result<CredentialEvent, Refusal> {
        by.require(Scope::CredentialsWrite)?;
        let username = tidy(username);
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
        if !(3..=32).contains(&username.len())
            || !username.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !username.chars().all(is_allowed)
        {
            let rule =
                "A username is 3 to 32 of a-z, 0-9, `.`, `_` and `-`, and begins with a letter or digit.";
            return Err(Refusal::invalid("invalid_username", "username", rule));
        }
        check_grant(by, scopes)?;
        if self.exists {
            return Err(Refusal::conflict("username_taken", format!("The username `{username}` is taken.")));
        }
        Ok(CredentialEvent::Created { username, scopes: scopes.clone(), digest })
    }

    /// Every change to an existing credential passes this first.
    pub fn check_change(&self, by: &Admin, username: &str) -> Result<(), Refusal> {
        by.require(Scope::CredentialsWrite)?;
        if !self.exists {
            return Err(Refusal::not_found("credential", username));
        }
        if by.username.as_ref() == Some(&self.username) {
            return Err(Refusal::forbidden("own_credential", "Nobody can change their own credential."));
        }
        match self.scopes.difference(&by.scopes).next() {
            Some(scope) => Err(Refusal::forbidden(
                "missing_scope",
                format!("That credential holds `{scope}`, which yours does not."),
            )),
            None => Ok(()),
        }
    }

    pub fn update(
        &self,
        by: &Admin,
        changes: &CredentialChanges,
    ) -> Result<Option<CredentialEvent>, Refusal> {
        let scopes = changes.scopes.as_ref().unwrap_or(&self.scopes);
        check_grant(by, scopes)?;
        let active = changes.active.unwrap_or(self.active);
        let is_change = (scopes, active) != (&self.scopes, self.active);
        Ok(is_change.then(|| CredentialEvent::Updated { scopes: scopes.clone(), active }))
    }
}

fn check_grant(by: &Admin, scopes: &Scopes) -> Result<(), Refusal> {
    if let Some(scope) = scopes.difference(&by.scopes).next() {
        return Err(Refusal::forbidden(
            "missing_scope",
            format!("You cannot grant `{scope}`, as you do not hold it."),
        ));
    }
    let mut problems = Problems::default();
    if scopes.is_empty() {
        problems.add("invalid_scopes", "scopes", "A credential needs at least one scope.");
    }
    for scope in scopes {
        if let Some(needed) = scope.needs().filter(|needed| !scopes.contains(needed)) {
            problems.add("invalid_scopes", "scopes", format!("The scope `{scope}` needs `{needed}` too."));
        }
    }
    problems.finish()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::subsequence;

    use super::*;

    fn created(scopes: Scopes) -> Credential {
        let mut credential = Credential::default();
        let event = CredentialEvent::Created { username: "ada".into(), scopes, digest: digest("secret") };
        credential.evolve(&event, Time::default());
        credential
    }

    fn any_scopes() -> impl Strategy<Value = Scopes> {
        subsequence(Vec::from_iter(Scope::all()), 0..=9).prop_map(Scopes::from_iter)
    }

    #[test]
    fn a_username_is_the_same_in_any_letter_case_and_has_a_fixed_form() {
        let create =
            |name| Credential::default().create(&Admin::operator(), name, &Scope::all(), String::new());
        assert!(
            matches!(create(" Ada.L "), Ok(CredentialEvent::Created { username, .. }) if username == "ada.l")
        );
        assert_eq!(CredentialId::of(" Ada.L "), CredentialId::of("ada.l"));
        for name in ["ab", "-ada", "a:da", "ädä", &"a".repeat(33)] {
            assert_eq!(create(name).unwrap_err().code(), "invalid_username");
        }
    }

    #[test]
    fn a_write_scope_needs_its_read_scope() {
        let changes = CredentialChanges { scopes: Some([Scope::GatewaysWrite].into()), active: None };
        let refusal = created(Scope::all()).update(&Admin::operator(), &changes).unwrap_err();
        assert_eq!(refusal.to_string(), "The scope `gc:write` needs `gc:read` too.");
    }

    #[test]
    fn nobody_changes_their_own_credential() {
        let ada = created(Scope::all());
        assert_eq!(ada.check_change(&ada.admin(), "ada").unwrap_err().code(), "own_credential");
    }

    #[test]
    fn only_a_login_or_new_scopes_leave_sessions_open() {
        let ends_sessions = |event| {
            let (before, mut after) = (created(Scope::all()), created(Scope::all()));
            after.evolve(&event, Time::default());
            after.session_epoch != before.session_epoch
        };
        assert!(!ends_sessions(CredentialEvent::LoggedIn));
        assert!(!ends_sessions(CredentialEvent::Updated { scopes: Scopes::new(), active: true }));
        assert!(ends_sessions(CredentialEvent::Updated { scopes: Scope::all(), active: false }));
        assert!(ends_sessions(CredentialEvent::PasswordReset { digest: String::new() }));
        assert!(ends_sessions(CredentialEvent::Deleted));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn nobody_reaches_a_scope_that_they_lack(mut held in any_scopes(), had in any_scopes(), asked in any_scopes()) {
            held.insert(Scope::CredentialsWrite);
            let by = Admin { username: Some("grace".into()), scopes: held.clone() };
            let target = created(had.clone());
            prop_assert_eq!(target.check_change(&by, "ada").is_ok(), had.is_subset(&held));
            let changes = CredentialChanges { scopes: Some(asked.clone()), active: None };
            let granted = target.update(&by, &changes).is_ok()
                || Credential::default().create(&by, "new", &asked, String::new()).is_ok();
            prop_assert!(!granted || asked.is_subset(&held));
        }
    }
}
