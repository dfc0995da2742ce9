use crier_domain::relay::admin::{Admin, Expected, Scope, Scopes, is_administrator};
use crier_domain::relay::credentials::{
    Credential, CredentialChanges, CredentialEvent, CredentialId, MAX_CREDENTIALS, digest,
};
use crier_domain::relay::trail::Deed;
use crier_domain::{Refusal, Time};
use crier_log::Result;
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Versioned;
use super::sessions::SessionCounts;
use crate::Relay;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NewCredential {
    pub username: String,
    pub scopes: Scopes,
}

#[derive(Serialize)]
pub struct CredentialView {
    pub username: String,
    pub active: bool,
    pub scopes: Scopes,
    pub administrator: bool,
    pub created_at: Time,
    pub last_login_at: Option<Time>,
    pub active_sessions: usize,
    /// Only when it was just made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub password: Option<String>,
}

fn view(
    credential: &Credential,
    sessions: &SessionCounts,
    password: Option<String>,
) -> Versioned<CredentialView> {
    let value = CredentialView {
        username: credential.username.clone(),
        active: credential.active,
        scopes: credential.scopes.clone(),
        administrator: is_administrator(&credential.scopes),
        created_at: credential.created_at,
        last_login_at: credential.last_login_at,
        active_sessions: sessions.of(credential),
        password,
    };
    Versioned { value, revision: credential.revision }
}

/// 190 bits.
pub(super) fn random_secret() -> String {
    Alphanumeric.sample_string(&mut rand::rng(), 32)
}

fn deed(admin: &Admin, action: &str, username: &str) -> Deed {
    Deed::new(&admin.username, action, &username.trim().to_lowercase())
}

impl Relay {
    /// In order of username.
    pub async fn credentials(&self, admin: &Admin) -> Result<Vec<CredentialView>> {
        admin.require(Scope::CredentialsRead)?;
        let sessions = self.session_counts().await?;
        let directory = self.directory().await?;
        let rows = directory.relay_credentials.of_org(self.org);
        let mut views: Vec<_> = rows.map(|row| view(row, &sessions, None).value).collect();
        views.sort_by(|a, b| a.username.cmp(&b.username));
        Ok(views)
    }

    pub async fn credential(&self, admin: &Admin, username: &str) -> Result<Versioned<CredentialView>> {
        admin.require(Scope::CredentialsRead)?;
        let found = self.find_credential(CredentialId::of(username)).await?;
        let credential = found.ok_or_else(|| Refusal::not_found("credential", username))?;
        Ok(view(&credential, &self.session_counts().await?, None))
    }

    pub(super) async fn find_credential(&self, id: CredentialId) -> Result<Option<Credential>> {
        Ok(self.directory().await?.relay_credentials.get(self.org, id).map(|row| row.state.clone()))
    }

    pub async fn create_credential(
        &self,
        admin: &Admin,
        new: &NewCredential,
    ) -> Result<Versioned<CredentialView>> {
        let count = self.directory().await?.relay_credentials.of_org(self.org).count();
        let password = &random_secret();
        let deed = deed(admin, "creds.create", &new.username).with(json!({ "scopes": new.scopes }));
        let created = self.audited(admin, deed, |tx| async move {
            let loaded = tx.load::<Credential>(self.org, CredentialId::of(&new.username)).await?;
            let event = loaded.state.create(admin, &new.username, &new.scopes, digest(password))?;
            if count >= MAX_CREDENTIALS {
                return Err(Refusal::conflict(
                    "too_many",
                    format!("There may be at most {MAX_CREDENTIALS} credentials."),
                ));
            }
            Ok(tx.stage(&loaded, vec![event]).state)
        });
        Ok(view(&created.await?, &SessionCounts::default(), Some(password.clone())))
    }

    pub async fn update_credential(
        &self,
        admin: &Admin,
        username: &str,
        expected: &Expected,
        changes: &CredentialChanges,
    ) -> Result<Versioned<CredentialView>> {
        let sessions = self.session_counts().await?;
        let deed = deed(admin, "creds.update", username).with(json!(changes));
        let updated =
            self.change_credential(admin, deed, username, expected, |found| found.update(admin, changes));
        Ok(view(&updated.await?, &sessions, None))
    }

    pub async fn reset_password(
        &self,
        admin: &Admin,
        username: &str,
        expected: &Expected,
    ) -> Result<Versioned<CredentialView>> {
        let (password, deed) = (random_secret(), deed(admin, "creds.reset_password", username));
        let event = |_: &Credential| Ok(Some(CredentialEvent::PasswordReset { digest: digest(&password) }));
        let reset = self.change_credential(admin, deed, username, expected, event).await?;
        Ok(view(&reset, &SessionCounts::default(), Some(password)))
    }

    pub async fn revoke_sessions(&self, admin: &Admin, username: &str) -> Result<()> {
        let (deed, event) =
            (deed(admin, "creds.revoke_sessions", username), CredentialEvent::SessionsRevoked);
        self.change_credential(admin, deed, username, &Expected::Any, |_| Ok(Some(event.clone())))
            .await
            .map(drop)
    }

    pub async fn delete_credential(&self, admin: &Admin, username: &str, expected: &Expected) -> Result<()> {
        let deed = deed(admin, "creds.delete", username);
        self.change_credential(admin, deed, username, expected, |_| Ok(Some(CredentialEvent::Deleted)))
            .await
            .map(drop)
    }

    async fn change_credential(
        &self,
        admin: &Admin,
        deed: Deed,
        username: &str,
        expected: &Expected,
        decide: impl Fn(&Credential) -> Result<Option<CredentialEvent>>,
    ) -> Result<Credential> {
        let decide = &decide;
        self.audited(admin, deed, |tx| async move {
            let loaded = tx.load::<Credential>(self.org, CredentialId::of(username)).await?;
            loaded.state.check_change(admin, username)?;
            expected.check(loaded.state.revision)?;
            Ok(tx.stage(&loaded, Vec::from_iter(decide(&loaded.state)?)).state)
        })
        .await
    }
}
