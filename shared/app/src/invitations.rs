//! Inviting someone to an org, and accepting.

use std::num::NonZeroU32;
use std::sync::Arc;

use crier_domain::claims::Claim;
use crier_domain::directory::{Directory, Row};
use crier_domain::ids::{OrgId, UserId};
use crier_domain::invitations::{Invitation, InvitationEvent, InvitationId, Offer, digest};
use crier_domain::keys::Scope;
use crier_domain::limits::Limited;
use crier_domain::members::{MemberId, Role};
use crier_domain::paging::{Page, Paging};
use crier_domain::refusal::Kind;
use crier_domain::time::MINUTE;
use crier_domain::users::{Email, home};
use crier_domain::{Actor, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use futures::future::try_join_all;
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use serde::Serialize;

use crate::members::already_member;
use crate::writing::Object;
use crate::{App, Caller, Deleted, Person, Result};

const MAX_INVITATIONS: usize = 1000;
const INVITATIONS_AN_HOUR: NonZeroU32 = NonZeroU32::new(200).unwrap();

/// Each invitation is an email to a stranger, so each person may send only so many.
pub(crate) struct Pace(DefaultKeyedRateLimiter<UserId>);

impl Default for Pace {
    fn default() -> Self {
        Self(RateLimiter::keyed(Quota::per_hour(INVITATIONS_AN_HOUR)))
    }
}

impl Object for Invitation {
    const NOUN: &'static str = "invitation";

    fn is_deleted(&self) -> bool {
        self.closed
    }
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Invitation)]
pub struct InvitationView {
    pub id: InvitationId,
    pub object: &'static str,
    #[schema(value_type = String)]
    pub email: Email,
    pub role: Role,
    #[schema(value_type = String)]
    pub invited_by: Actor,
    /// Shown only when the invitation is made. A person sees it only if it could not be mailed, so that
    /// holding it proves the address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub link: Option<String>,
    pub expires_at: Time,
    pub created_at: Time,
}

impl InvitationView {
    fn new(id: InvitationId, invitation: &Invitation, email: Email) -> Self {
        let Offer { role, invited_by, .. } = invitation.offer;
        let (expires_at, created_at) = (invitation.expires_at(), invitation.created_at);
        Self { id, object: "invitation", email, role, invited_by, link: None, expires_at, created_at }
    }
}

/// What the holder of a link may know.
#[derive(Clone, Debug)]
pub struct Welcome {
    pub org: OrgId,
    pub org_name: String,
    pub email: Email,
    pub role: Role,
    /// The account with that address, if there is one.
    pub user: Option<UserId>,
}

fn ended() -> Refusal {
    let cause = "This invitation has been used or withdrawn, or is over 7 days old. Ask for a new one.";
    Refusal::new(Kind::NotFound, "invitation_ended", cause)
}

/// An invitation lapses with its sender's right to send it, or it would be a way back in for them.
fn stands(directory: &Directory, invitation: &Row<Invitation>) -> bool {
    let (org, Offer { role, invited_by, .. }) = (invitation.org, &invitation.offer);
    let may_send = |user| {
        let sender = directory.members.get(org, MemberId::of(org, user)).and_then(|member| member.role);
        sender >= Some(Role::lowest_with(role.managed_with()))
    };
    invitation.is_open(Time::now()) && if let Actor::User(user) = *invited_by { may_send(user) } else { true }
}

impl App {
    /// The open ones.
    pub async fn invitations(&self, caller: &Caller, paging: Paging) -> Result<Page<InvitationView>> {
        self.admit(caller, Scope::MembersWrite).await?;
        let page = {
            let directory = self.directory.read();
            let open = caller.all(&directory.invitations).filter(|row| stands(&directory, row));
            paging.over(open, |row| row.id)?.map(Arc::clone)
        };
        let emails = page.items.iter().map(|row| self.vault.get(row.org, row.id.uuid(), row.offer.email));
        let rows = page.items.iter().zip(try_join_all(emails).await?);
        let items = rows.filter_map(|(row, email)| Some(InvitationView::new(row.id, row, email?))).collect();
        Ok(Page { items, has_more: page.has_more })
    }

    /// Replaces any open invitation to the same address.
    pub async fn invite(&self, caller: &Caller, email: &str, role: Role) -> Result<InvitationView> {
        self.admit(caller, Scope::MembersWrite).await?;
        caller.check_manages(role)?;
        let (org, id, email) = (caller.org, caller.new_id::<InvitationId>(), Email::parse(email)?);
        if let Some(earlier) = self.created_earlier::<Invitation>(caller, id).await? {
            earlier.once(id)?;
        }
        let address = self.email_claim(&email).await?;
        let user = self.log.load::<Claim>(home(), address).await?.state.holder;
        if user.is_some_and(|user| {
            self.directory.read().members.get(org, MemberId::of(org, user.into())).is_some()
        }) {
            return Err(already_member());
        }
        let replaced: &Vec<_> = &(self.directory.read().invitations.of_org(org))
            .filter(|row| row.offer.address == address)
            .map(|row| row.id)
            .collect();

        if caller.person().is_some_and(|person| self.inviting.0.check_key(&person.user).is_err()) {
            let cause =
                format!("You can send {INVITATIONS_AN_HOUR} invitations an hour. Try again in a minute.");
            return Err(Refusal::new(Kind::RateLimited(MINUTE), "rate_limited", cause));
        }
        let token = data_encoding::BASE64URL_NOPAD.encode(&rand::random::<[u8; 32]>());
        let sealed = self.vault.put(org, id.uuid(), &email).await?;
        let offer =
            &Offer { email: sealed, address, role, invited_by: caller.origin.actor, digest: digest(&token) };
        let held = self.quota(org, Limited::Members).await;
        let quota = &held;
        let create = |tx: Tx, invitation: Loaded<Invitation>| async move {
            let mut has_seat = false;
            for old in replaced {
                let old = tx.load::<Invitation>(org, *old).await?;
                if old.state.is_open(tx.now()) {
                    caller.require(old.state.offer.role.managed_with())?;
                    tx.stage(&old, vec![InvitationEvent::Revoked]);
                    has_seat = true;
                }
            }
            if !has_seat {
                quota.take(&tx).await?;
            }
            Ok(tx.stage(&invitation, vec![InvitationEvent::Created(offer.clone())]))
        };
        let limit = MAX_INVITATIONS + replaced.len();
        let stored = self.create_within(caller, |directory| &directory.invitations, limit, id, create).await;
        drop(held);
        self.discard_unused(org, [sealed], &stored).await;
        let view = InvitationView::new(id, &stored?.once(id)?.state()?, email);
        let link = self.settings.link(format_args!("/invitations/{token}"));
        let is_mailed = self.mail_invitation(caller, &view, &link).await.is_ok();
        Ok(InvitationView { link: (!is_mailed || caller.person().is_none()).then_some(link), ..view })
    }

    async fn mail_invitation(&self, caller: &Caller, invitation: &InvitationView, link: &str) -> Result<()> {
        let org = self.org_settings(caller)?.name.replace(char::is_control, " ");
        let (sender, role) = (self.actor_name(caller, invitation.invited_by).await?, invitation.role);
        let text = format!(
            "{sender} has invited you to join {org} on Crier, with the role {role}.\n\n{link}\n\n\
             The link works once, for 7 days. If you did not expect this, you can ignore it.\n"
        );
        self.send_mail(&invitation.email, &format!("Join {org} on Crier"), &text).await
    }

    pub async fn revoke_invitation(&self, caller: &Caller, id: InvitationId) -> Result<Deleted> {
        self.admit(caller, Scope::MembersWrite).await?;
        let revoke = |invitation: &Invitation, _| {
            caller.require(invitation.offer.role.managed_with()).map(|()| vec![InvitationEvent::Revoked])
        };
        self.decide(caller, id, revoke).await?;
        Ok(Deleted::of::<Invitation>(id))
    }

    async fn find_invitation(&self, token: &str) -> Result<(Arc<Row<Invitation>>, String)> {
        self.directory.fresh().await?;
        let (directory, digest) = (self.directory.read(), digest(token));
        let mut found = directory.invitations.in_group(Invitation::group_of(&digest));
        let row =
            found.find(|row| row.offer.digest == digest && stands(&directory, row)).ok_or_else(ended)?;
        Ok((row.clone(), directory.orgs.get(row.org, row.org).ok_or_else(ended)?.name.clone()))
    }

    pub async fn invitation(&self, token: &str) -> Result<Welcome> {
        let (row, org_name) = self.find_invitation(token).await?;
        let email = self.vault.get(row.org, row.id.uuid(), row.offer.email).await?.ok_or_else(ended)?;
        let user = self.log.load::<Claim>(home(), row.offer.address).await?.state.holder.map(UserId::from);
        Ok(Welcome { org: row.org, org_name, email, role: row.offer.role, user })
    }

    /// Only the account with the invited address can accept. A member's role is never lowered by it.
    pub async fn accept_invitation(&self, person: &Person, token: &str) -> Result<OrgId> {
        let row = self.find_invitation(token).await?.0;
        let (org, id, user, role) = (row.org, row.id, person.user, row.offer.role);
        if person.sso != Some(org) {
            person.require_full_account()?;
        }
        if self.log.load::<Claim>(home(), row.offer.address).await?.state.holder != Some(user.uuid()) {
            let cause = "This invitation is for another email address. Sign out, and open the link again.";
            return Err(Refusal::forbidden("wrong_account", cause));
        }
        let accept = |tx: Tx| async move {
            let invitation = tx.load::<Invitation>(org, id).await?;
            if !invitation.state.is_open(tx.now()) {
                return Err(ended());
            }
            tx.stage(&invitation, vec![InvitationEvent::Accepted { user }]);
            self.assign_role(&tx, org, user, |before| Ok(before.max(Some(role)))).await
        };
        self.log.transact(&person.origin(), accept).await?;
        Ok(org)
    }
}
