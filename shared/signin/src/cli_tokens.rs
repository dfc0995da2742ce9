//! The tokens with which a command line acts as a person: one person in one mode, at their current role.

use std::cmp::Reverse;
use std::time::Duration;

use crier_app::{Caller, Person, Result};
use crier_domain::ids::{OrgId, RequestId, UserId};
use crier_domain::refusal::Kind;
use crier_domain::time::{DAY, HOUR};
use crier_domain::{Mode, Refusal, Time};
use serde::{Deserialize, Serialize};

use crate::{SESSION_LIFETIME, Session, SignIn, Token};

const PREFIX: &str = "crier_user_";
const IDLE_LIMIT: Duration = DAY.saturating_mul(365);
/// Use is noted no more often, so that a request costs no write.
const NOTE_USE_EVERY: Duration = HOUR;
/// One more ends the one that has been idle longest.
const MAX_TOKENS: usize = 50;

/// What a person has allowed a command line.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Terms {
    pub user: UserId,
    pub generation: u64,
    /// That of the session which approved it.
    pub sso: Option<OrgId>,
    pub mode: Mode,
    /// For a request that names none.
    pub org: OrgId,
    pub name: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    terms: Terms,
    created_at: Time,
    used_at: Time,
}

impl Stored {
    fn is_open(&self, generation: u64, now: Time) -> bool {
        // A provider is asked only at sign-in, so what it vouched for lasts no longer than a session.
        let is_vouched_for = self.terms.sso.is_none() || now < self.created_at + SESSION_LIFETIME;
        self.terms.generation == generation && now < self.used_at + IDLE_LIMIT && is_vouched_for
    }
}

pub struct CliTokenView {
    pub id: String,
    /// What the command line called itself.
    pub name: String,
    pub mode: Mode,
    pub created_at: Time,
    pub used_at: Time,
}

impl Token {
    /// Whether it claims to be a command line's, rather than an API key.
    pub fn is_for_cli(&self) -> bool {
        self.expose().starts_with(PREFIX)
    }

    /// It shows its mode to whoever holds it, and its user, under whom the bucket keeps it.
    fn for_cli(user: UserId, mode: Mode) -> Self {
        let user = user.to_string();
        Self::from(format!(
            "{PREFIX}{mode}_{}_{}",
            user.trim_start_matches("user_"),
            Self::generate().expose()
        ))
    }

    /// Whose it claims to be, which proves nothing.
    pub fn cli_user(&self) -> Option<UserId> {
        format!("user_{}", self.expose().strip_prefix(PREFIX)?.split('_').nth(1)?).parse().ok()
    }

    fn cli_key(&self) -> Option<(UserId, String)> {
        self.cli_user().map(|user| (user, key(user, &self.digest("cli"))))
    }
}

fn key(user: UserId, id: &str) -> String {
    format!("cli.{user}.{id}")
}

fn ended() -> Refusal {
    let cause = format!(
        "This login has ended: it was revoked, the password changed, it grew too old, or it made way for a newer one, since a user can have {MAX_TOKENS}."
    );
    Refusal::new(Kind::Unauthenticated, "login_ended", cause)
}

impl SignIn {
    pub(crate) async fn issue_cli_token(&self, terms: Terms) -> Result<Token> {
        let (user, token, now) = (terms.user, Token::for_cli(terms.user, terms.mode), Time::now());
        for (id, _) in self.open_cli_tokens(user).await?.iter().skip(MAX_TOKENS - 1) {
            self.bucket.remove(&key(user, id)).await?;
        }
        let stored = Stored { terms, created_at: now, used_at: now };
        self.bucket.put(&key(user, &token.digest("cli")), &stored, IDLE_LIMIT).await?;
        Ok(token)
    }

    /// A token that nobody is asked to approve. The door must have checked that an operator wants it.
    pub async fn grant_cli_token(&self, user: UserId, org: OrgId, mode: Mode, name: &str) -> Result<Token> {
        let generation = self.credentials(user).await?.generation;
        self.issue_cli_token(Terms { user, generation, sso: None, mode, org, name: name.into() }).await
    }

    /// The token's person, in `org` or else the org that they chose for it. Like a session, it is held to
    /// their role and to the org's rules for signing in as those are now. It never counts as confirmed.
    pub async fn cli_caller(&self, token: &Token, org: Option<OrgId>, request: RequestId) -> Result<Caller> {
        let (user, key) = token.cli_key().ok_or_else(ended)?;
        let ((stored, revision), credentials) =
            tokio::try_join!(self.bucket.revised::<Stored>(&key), self.credentials(user))?;
        let now = Time::now();
        let stored = stored.filter(|stored| stored.is_open(credentials.generation, now)).ok_or_else(ended)?;
        let Terms { sso, mode, org: usual, .. } = stored.terms;
        if let Some(org) = sso {
            let email = match self.app.user(user).await {
                Err(refusal) if refusal.kind == Kind::NotFound => return Err(ended()),
                found => found?.email,
            };
            self.vouches_for(org, &email).await?.then_some(()).ok_or_else(ended)?;
        }
        if now.since(stored.used_at) >= NOTE_USE_EVERY {
            // Guarded, so that it cannot undo a revocation.
            self.bucket.write(&key, &Stored { used_at: now, ..stored }, Some(revision), IDLE_LIMIT).await?;
        }
        let has_second_factor = credentials.has_second_factor();
        let person = Person {
            user,
            recently_authenticated: false,
            has_second_factor,
            sso,
            is_test_only: !mode.is_live(),
            request,
        };
        self.app.member_caller(&person, org.unwrap_or(usual), mode).await
    }

    /// Ends the token itself, whether or not it still reaches an org.
    pub async fn end_cli_token(&self, token: &Token) -> Result<()> {
        let (_, key) = token.cli_key().ok_or_else(ended)?;
        self.bucket.get::<Stored>(&key).await?.ok_or_else(ended)?;
        self.bucket.remove(&key).await
    }

    /// The last used comes first.
    async fn open_cli_tokens(&self, user: UserId) -> Result<Vec<(String, Stored)>> {
        let parent = format!("cli.{user}");
        let (mut open, credentials) =
            tokio::try_join!(self.bucket.children::<Stored>(&parent), self.credentials(user))?;
        open.retain(|(_, stored)| stored.is_open(credentials.generation, Time::now()));
        open.sort_by_key(|(_, stored)| Reverse(stored.used_at));
        Ok(open)
    }

    /// The account's tokens. A session from single sign-on sees only those that reach the same org.
    pub async fn cli_tokens(&self, session: &Session) -> Result<Vec<CliTokenView>> {
        let Person { user, sso, .. } = session.person;
        let open = self.open_cli_tokens(user).await?;
        let seen = open.into_iter().filter(|(_, stored)| sso.is_none() || stored.terms.sso == sso);
        let view = |(id, Stored { terms, created_at, used_at }): (String, Stored)| CliTokenView {
            id,
            name: terms.name,
            mode: terms.mode,
            created_at,
            used_at,
        };
        Ok(seen.map(view).collect())
    }

    pub async fn revoke_cli_token(&self, session: &Session, id: &str) -> Result<()> {
        if !self.cli_tokens(session).await?.iter().any(|token| token.id == id) {
            return Err(Refusal::not_found("login", id));
        }
        self.bucket.remove(&key(session.user.id, id)).await
    }
}

#[cfg(test)]
mod tests {
    use crier_domain::TypedId;

    use super::*;

    #[test]
    fn a_token_leads_to_its_user_and_shows_its_mode() {
        let user = UserId::generate();
        let token = Token::for_cli(user, Mode::Live);

        assert!(token.is_for_cli() && token.expose().starts_with("crier_user_live_"));
        assert_eq!(token.cli_user(), Some(user));
        for damaged in ["crier_user_", "crier_user_live_", "crier_user_live_>_x", "crier_live_abc"] {
            assert!(Token::from(damaged).cli_key().is_none());
        }
    }

    #[test]
    fn a_token_lasts_until_a_new_password_or_a_year_unused_or_30_days_from_single_sign_on() {
        let (user, org, start) =
            (UserId::generate(), OrgId::generate(), Time::from_millis(1_800_000_000_000));
        let terms = Terms { user, generation: 1, sso: None, mode: Mode::Test, org, name: String::new() };
        let stored = Stored { terms, created_at: start - DAY * 900, used_at: start };

        assert!(stored.is_open(1, start + DAY * 364));
        assert!(!stored.is_open(1, start + DAY * 365) && !stored.is_open(2, start));

        let vouched = Stored {
            terms: Terms { sso: Some(org), ..stored.terms },
            created_at: start - DAY * 29,
            ..stored
        };
        assert!(vouched.is_open(1, start) && !vouched.is_open(1, start + DAY));
    }
}
