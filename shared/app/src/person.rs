//! A user who has signed in, and the caller that they are in one org.

use crier_domain::ids::{OrgId, RequestId, UserId};
use crier_domain::keys::Grant;
use crier_domain::members::{MemberId, Role};
use crier_domain::orgs::Org;
use crier_domain::record::Origin;
use crier_domain::{Actor, Mode, Refusal, TypedId};

use crate::{App, Caller, Result};

/// What a session proves, for one request.
#[derive(Clone, Copy, Debug)]
pub struct Person {
    pub user: UserId,
    /// Whether they signed in, or confirmed who they are, in the last ten minutes.
    pub recently_authenticated: bool,
    /// Whether the account has an authenticator app or a passkey.
    pub has_second_factor: bool,
    /// The org whose single sign-on made the session, which reaches no other.
    pub sso: Option<OrgId>,
    /// Whether it is a command line's login for test mode, which must not lead to live mode.
    pub is_test_only: bool,
    pub request: RequestId,
}

impl Person {
    /// With nothing proven but who they are.
    pub fn new(user: UserId) -> Self {
        let request = RequestId::generate();
        Self {
            user,
            recently_authenticated: false,
            has_second_factor: false,
            sso: None,
            is_test_only: false,
            request,
        }
    }

    pub fn origin(&self) -> Origin {
        Origin { actor: Actor::User(self.user), request: Some(self.request), ..Origin::default() }
    }

    pub fn require_recent_authentication(&self) -> Result<()> {
        if self.recently_authenticated {
            return Ok(());
        }
        let cause = "This needs you to confirm who you are, which a token cannot. Do it in the dashboard.";
        Err(Refusal::forbidden("reauthentication_required", cause))
    }

    /// One org's identity provider does not speak for the whole account.
    pub fn require_full_account(&self) -> Result<()> {
        if self.sso.is_none() {
            return Ok(());
        }
        Err(Refusal::forbidden(
            "sso_session",
            "Single sign-on reaches one org only. Sign in another way to do this.",
        ))
    }

    pub(crate) fn check_entry(&self, id: OrgId, org: &Org) -> Result<()> {
        match self.sso {
            Some(own) if own == id => Ok(()),
            Some(_) => Err(Refusal::not_found("org", id)),
            None if org.require_sso => Err(Refusal::forbidden(
                "sso_required",
                "This org is reached through its single sign-on only.",
            )),
            None if org.require_mfa && !self.has_second_factor => Err(Refusal::forbidden(
                "mfa_required",
                "This org needs a second factor. Add an authenticator app or a passkey to your account.",
            )),
            None => Ok(()),
        }
    }
}

impl Caller {
    /// `None` for a key or an operator.
    pub fn person(&self) -> Option<&Person> {
        self.member.as_ref().map(|(person, _)| person)
    }

    pub fn require_person(&self) -> Result<&Person> {
        let cause = "This is for people, and no API key can do it. Log in with `crier auth login`.";
        self.person().ok_or_else(|| Refusal::forbidden("people_only", cause))
    }

    /// For changes to the org and its members, which count in live mode too.
    pub fn require_live_person(&self) -> Result<()> {
        if !self.require_person()?.is_test_only {
            return Ok(());
        }
        let cause = "This counts in live mode too, so a test login cannot do it. Use a live one: add --live.";
        Err(Refusal::forbidden("live_login_required", cause))
    }

    pub fn role(&self) -> Option<Role> {
        self.member.map(|(_, role)| role)
    }

    /// For sensitive acts. A key or an operator shows its credential with every request.
    pub fn require_recent_authentication(&self) -> Result<()> {
        self.person().map_or(Ok(()), Person::require_recent_authentication)
    }
}

impl App {
    /// Waits for the Directory to reach the log's end first, so a change of role counts at once everywhere.
    pub async fn member_caller(&self, person: &Person, org: OrgId, mode: Mode) -> Result<Caller> {
        let log_end = self.log.end().await?;
        self.directory.reach(log_end).await?;

        let directory = self.directory.read();
        let role = directory.members.get(org, MemberId::of(org, person.user)).and_then(|member| member.role);
        let (role, settings) =
            role.zip(directory.orgs.get(org, org)).ok_or_else(|| Refusal::not_found("org", org))?;
        person.check_entry(org, settings)?;
        Ok(Caller {
            org,
            grant: Grant { mode, scopes: role.scopes(), brand: None, expires_at: None },
            origin: person.origin(),
            identity: Actor::User(person.user),
            member: Some((*person, role)),
            idempotency_key: None,
            log_end: Some(log_end),
            restriction: crate::caller::restriction_of(settings)?,
        })
    }
}
