//! Who belongs to an org, and in which role.

use crier_domain::ids::{OrgId, UserId};
use crier_domain::keys::Scope;
use crier_domain::members::{Member, MemberId, Owners, Role};
use crier_domain::paging::{Cursor, Page, Paging};
use crier_domain::users::{Email, UserEvent};
use crier_domain::{Actor, Refusal, Time, TypedId};
use crier_log::Tx;
use futures::future::try_join_all;
use serde::Serialize;

use crate::users::load_user;
use crate::{App, Caller, Result};

const MAX_MEMBERS: usize = 10_000;
/// An erasure leaves them all in one atomic batch.
const MAX_ORGS_OF_USER: usize = 100;

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Member)]
pub struct MemberView {
    /// The user's id.
    pub id: UserId,
    pub object: &'static str,
    #[schema(value_type = String)]
    pub email: Email,
    pub name: String,
    pub role: Role,
    pub created_at: Time,
}

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
pub struct Membership {
    pub org: OrgId,
    /// The org's.
    pub name: String,
    pub role: Role,
    pub require_mfa: bool,
    pub require_sso: bool,
}

impl Caller {
    /// Whether the caller may give this role to someone, or take it away.
    pub(crate) fn check_manages(&self, role: Role) -> Result<()> {
        self.require(role.managed_with())?;
        if role == Role::Owner { self.require_recent_authentication() } else { Ok(()) }
    }
}

impl App {
    /// The user's orgs, in the order of joining, as this process last heard of them.
    pub fn memberships(&self, user: UserId) -> Vec<Membership> {
        let directory = self.directory.read();
        let memberships = directory.members.in_group(user.uuid()).filter_map(|member| {
            let org = directory.orgs.get(member.org, member.org)?;
            Some(Membership {
                org: org.id,
                name: org.name.clone(),
                role: member.role?,
                require_mfa: org.require_mfa,
                require_sso: org.require_sso,
            })
        });
        memberships.collect()
    }

    pub async fn members(&self, caller: &Caller, paging: Paging) -> Result<Page<MemberView>> {
        self.find_members(caller, None, "", paging).await
    }

    /// Every member may see who the others are. No key may.
    async fn admit_to_members(&self, caller: &Caller) -> Result<()> {
        self.admit(caller, if caller.role().is_some() { Scope::PostsRead } else { Scope::MembersWrite }).await
    }

    pub async fn member(&self, caller: &Caller, user: UserId) -> Result<MemberView> {
        self.admit_to_members(caller).await?;
        let member = self.directory.read().members.get(caller.org, MemberId::of(caller.org, user)).cloned();
        let member = member.filter(|member| member.role.is_some());
        self.member_view(&member.ok_or_else(|| Refusal::not_found("member", user))?.state).await
    }

    /// Those with `search` in their name or email.
    pub async fn find_members(
        &self,
        caller: &Caller,
        role: Option<Role>,
        search: &str,
        paging: Paging,
    ) -> Result<Page<MemberView>> {
        self.admit_to_members(caller).await?;
        let everyone = Paging { limit: 2 * MAX_MEMBERS, ..paging };
        let mut candidates = everyone
            .over(self.directory.read().members.of_org(caller.org), |member| member.user)?
            .map(|member| member.state.clone())
            .items;
        candidates.retain(|member| role.is_none() || member.role == role);
        if matches!(paging.cursor, Some(Cursor::Before(_))) {
            candidates.reverse();
        }
        // Names are in the vault, so only as many are opened as it takes to fill the page.
        let (search, mut found) = (search.trim().to_lowercase(), Vec::new());
        for chunk in candidates.chunks(paging.limit + 1) {
            let views = try_join_all(chunk.iter().map(|member| self.member_view(member))).await?;
            let matches = |view: &MemberView| {
                view.email.as_str().contains(&search) || view.name.to_lowercase().contains(&search)
            };
            found.extend(views.into_iter().filter(matches));
            if found.len() > paging.limit {
                break;
            }
        }
        Ok(paging.page(found))
    }

    async fn member_view(&self, member: &Member) -> Result<MemberView> {
        let user = self.listed_user(member.user).await?;
        let (role, created_at) = (member.role.unwrap_or_default(), member.created_at);
        Ok(MemberView { id: user.id, object: "member", email: user.email, name: user.name, role, created_at })
    }

    /// Adds a user without asking them, which only an operator can do.
    pub async fn add_member(&self, caller: &Caller, user: UserId, role: Role) -> Result<MemberView> {
        self.admit(caller, Scope::MembersWrite).await?;
        if matches!(caller.origin.actor, Actor::User(_)) {
            return Err(Refusal::forbidden("operator_only", "Invite them, so that they can choose to join."));
        }
        let join = |before: Option<Role>| before.map_or(Ok(Some(role)), |_| Err(already_member()));
        let quota = &self.seat_for(caller.org, user).await?;
        let add = |tx: Tx| async move {
            quota.take(&tx).await?;
            self.assign_role(&tx, caller.org, user, join).await
        };
        self.member_view(&self.log.transact(&caller.origin, add).await?.value).await
    }

    /// Makes the person a member on their own act, as after single sign-on. A member keeps their role.
    pub async fn join_org(&self, person: &crate::Person, org: OrgId, role: Role) -> Result<()> {
        let quota = &self.seat_for(org, person.user).await?;
        let join = |tx: Tx| async move {
            quota.take(&tx).await?;
            self.assign_role(&tx, org, person.user, |before| Ok(before.or(Some(role)))).await
        };
        self.log.transact(&person.origin(), join).await.map(drop)
    }

    pub async fn change_role(&self, caller: &Caller, user: UserId, role: Role) -> Result<MemberView> {
        self.admit(caller, Scope::MembersWrite).await?;
        caller.check_writable()?;
        let decide = |before: Option<Role>| {
            caller.check_manages(role.max(before.ok_or_else(|| Refusal::not_found("member", user))?))?;
            Ok(Some(role))
        };
        let change = |tx: Tx| async move { self.assign_role(&tx, caller.org, user, decide).await };
        self.member_view(&self.log.transact(&caller.origin, change).await?.value).await
    }

    /// Any member may remove themselves.
    pub async fn remove_member(&self, caller: &Caller, user: UserId) -> Result<()> {
        let is_leaving = caller.origin.actor == Actor::User(user);
        if !is_leaving {
            self.admit(caller, Scope::MembersWrite).await?;
        }
        let decide = |before: Option<Role>| {
            let before = before.ok_or_else(|| Refusal::not_found("member", user))?;
            if !is_leaving || before == Role::Owner {
                caller.check_manages(before)?;
            }
            Ok(None)
        };
        let remove = |tx: Tx| async move { self.assign_role(&tx, caller.org, user, decide).await };
        self.log.transact(&caller.origin, remove).await.map(drop)
    }

    /// Stages the role that `decide` gives in place of the present one. `None` is no membership.
    pub(crate) async fn assign_role(
        &self,
        tx: &Tx,
        org: OrgId,
        user: UserId,
        decide: impl FnOnce(Option<Role>) -> Result<Option<Role>>,
    ) -> Result<Member> {
        let member = tx.load::<Member>(org, MemberId::of(org, user)).await?;
        let (before, after) = (member.state.role, decide(member.state.role)?);
        if before.is_none() && after.is_some() {
            let joining = load_user(tx, user).await?;
            self.directory.fresh().await?;
            self.check_room_for_member(org, user)?;
            tx.stage(&joining, vec![UserEvent::Joined]);
        }
        if before.max(after) == Some(Role::Owner) {
            let owners = tx.load::<Owners>(org, org).await?;
            tx.stage(&owners, owners.state.assign(user, after)?);
        }
        Ok(tx.stage(&member, member.state.assign(user, after)).state)
    }

    fn check_room_for_member(&self, org: OrgId, user: UserId) -> Result<()> {
        let members = &self.directory.read().members;
        let cause = if members.count(org) >= MAX_MEMBERS {
            format!("An org can have at most {MAX_MEMBERS} members.")
        } else if members.in_group(user.uuid()).count() >= MAX_ORGS_OF_USER {
            format!("A user can be in at most {MAX_ORGS_OF_USER} orgs.")
        } else {
            return Ok(());
        };
        Err(Refusal::forbidden("limit_reached", cause))
    }
}

pub(crate) fn already_member() -> Refusal {
    Refusal::conflict("already_member", "This person is a member already.").at("email")
}
