//! Passwords and web sessions. A session is one message that expires by itself, on a subject that
//! holds the digest of its token. Nothing about the client is kept.

use std::collections::HashMap;
use std::time::Duration;

use async_nats::jetstream::stream::Config;
use crier_domain::refusal::Kind;
use crier_domain::relay::admin::Admin;
use crier_domain::relay::credentials::{Credential, CredentialEvent, CredentialId, digest};
use crier_domain::relay::trail::{Deed, Outcome};
use crier_domain::{Refusal, Time};
use crier_log::Result;
use serde::{Deserialize, Serialize};

use super::credentials::random_secret;
use crate::Relay;

const SUBJECTS: &str = "crier.relay-session.>";
const MAX_SESSIONS_EACH: usize = 100;
/// A session in use is written again only when this share of its idle time has passed.
const TOUCHES_PER_IDLE: u32 = 30;

pub(super) fn stream() -> Config {
    Config {
        name: "RELAY_SESSIONS".into(),
        subjects: vec![SUBJECTS.into()],
        max_messages_per_subject: 1,
        allow_message_ttl: true,
        ..Config::default()
    }
}

fn prefix(credential: &Credential) -> String {
    format!("crier.relay-session.{}.{}", CredentialId::of(&credential.username), credential.session_epoch)
}

pub struct Session {
    pub admin: Admin,
    /// When it ends however much it is used.
    pub expires_at: Time,
    subject: String,
}

#[derive(Serialize, Deserialize)]
struct Times {
    used_at: Time,
    expires_at: Time,
}

#[derive(Default)]
pub(super) struct SessionCounts(HashMap<String, usize>);

impl SessionCounts {
    pub fn of(&self, credential: &Credential) -> usize {
        self.0.get(&prefix(credential)).copied().unwrap_or(0)
    }
}

impl Relay {
    /// `None` for a wrong password, an unknown username and an inactive credential alike.
    pub async fn check_password(&self, username: &str, password: &str) -> Result<Option<Admin>> {
        let credential = self.find_credential(CredentialId::of(username)).await?.unwrap_or_default();
        Ok(credential.admits(password).then(|| credential.admin()))
    }

    /// An unknown username is left out, since it may be a password typed in the wrong field.
    pub async fn note_failed_login(&self, username: &str) {
        if let Ok(Some(Credential { username, .. })) = self.find_credential(CredentialId::of(username)).await
        {
            self.note(&Deed::new(&Some(username.clone()), "auth.login", &username), Outcome::Failed).await;
        }
    }

    /// Returns the session and its token, or `None` as [`Self::check_password`] does.
    pub async fn log_in(&self, username: &str, password: &str) -> Result<Option<(Session, String)>> {
        let id = CredentialId::of(username);
        // Taken as it was when the password matched, so a reset meanwhile ends this session too.
        let Some(credential) = self.find_credential(id).await?.filter(|found| found.admits(password)) else {
            return Ok(None);
        };
        let settings = &self.management.settings;
        if self.session_counts().await?.of(&credential) >= MAX_SESSIONS_EACH {
            let message = format!(
                "This credential has {MAX_SESSIONS_EACH} open sessions. Log out of some, or use HTTP Basic."
            );
            return Err(Refusal::new(Kind::RateLimited(settings.session_idle), "too_many_sessions", message));
        }
        let admin = credential.admin();
        let deed = Deed::new(&admin.username, "auth.login", &credential.username);
        self.audited(&admin, deed, |tx| async move {
            tx.stage(&tx.load::<Credential>(self.org, id).await?, vec![CredentialEvent::LoggedIn]);
            Ok(())
        })
        .await?;

        let (token, now) = (format!("{id}.{}", random_secret()), Time::now());
        let subject = format!("{}.{}", prefix(&credential), digest(&token));
        let session = Session { admin, expires_at: now + settings.session_max, subject };
        self.store_session(&session, now, None).await?;
        Ok(Some((session, token)))
    }

    /// The session that this token opens, which now counts as used.
    pub async fn session(&self, token: &str) -> Result<Option<Session>> {
        let Some(id) = token.split_once('.').and_then(|(id, _)| id.parse().ok()) else { return Ok(None) };
        let Some(credential) = self.find_credential(id).await? else { return Ok(None) };
        let subject = format!("{}.{}", prefix(&credential), digest(token));
        let Some(stored) = self.management.sessions.last(&subject).await? else { return Ok(None) };
        let Times { used_at, expires_at } =
            serde_json::from_slice(&stored.payload).map_err(Refusal::internal)?;
        let (now, idle) = (Time::now(), self.management.settings.session_idle);
        if now >= expires_at.min(used_at + idle) {
            return Ok(None);
        }
        let session = Session { admin: credential.admin(), expires_at, subject };
        if now.since(used_at) >= idle / TOUCHES_PER_IDLE {
            // Guarded, so that it cannot bring back a session that was just ended.
            self.store_session(&session, now, Some(stored.sequence)).await?;
        }
        Ok(Some(session))
    }

    pub async fn log_out(&self, session: &Session) -> Result<()> {
        self.management.sessions.erase(&session.subject).await?;
        let username = &session.admin.username;
        self.note(
            &Deed::new(username, "auth.logout", username.as_deref().unwrap_or_default()),
            Outcome::Success,
        )
        .await;
        Ok(())
    }

    async fn store_session(&self, session: &Session, now: Time, replacing: Option<u64>) -> Result<()> {
        let times = Times { used_at: now, expires_at: session.expires_at };
        let payload = serde_json::to_vec(&times).map_err(Refusal::internal)?;
        // The server counts whole seconds, and must not drop it early.
        let life =
            self.management.settings.session_idle.min(session.expires_at.since(now)) + Duration::from_secs(1);
        self.management.sessions.put(&session.subject, payload.into(), replacing, Some(life)).await.map(drop)
    }

    pub(super) async fn session_counts(&self) -> Result<SessionCounts> {
        let mut counts = SessionCounts::default();
        for subject in self.management.sessions.subjects(SUBJECTS).await? {
            *counts.0.entry(subject.rsplit_once('.').unwrap_or_default().0.to_owned()).or_default() += 1;
        }
        Ok(counts)
    }
}
