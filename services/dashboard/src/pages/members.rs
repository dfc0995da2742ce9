//! An org's members and open invitations.

use crier_app::invitations::InvitationView;
use crier_app::members::MemberView;
use crier_domain::ids::UserId;
use crier_domain::members::Role;

use super::prelude::*;
use crate::words::label;

/// As many as can be open at once.
const INVITATIONS: Paging = Paging { limit: 1000, cursor: None };

pub fn add(routes: &mut Routes) {
    routes
        .org()
        .get("/members", list)
        .get("/members.csv", csv)
        .post("/members", invite)
        .post("/members/{id}/role", change_role)
        .post("/members/{id}/remove", remove)
        .post("/invitations/{id}/revoke", revoke);
}

#[derive(Template)]
#[template(path = "people/members.html")]
struct Members<'a> {
    v: &'a Visit,
    form: &'a Form,
    members: Vec<MemberView>,
    pager: Pager,
    invitations: Vec<InvitationView>,
    all_roles: Vec<(Role, String)>,
    /// Those that the visitor may give.
    roles: Vec<(Role, String)>,
    /// One that was just made, and could not be mailed.
    unsent: Option<InvitationView>,
}

impl Members<'_> {
    fn manages(&self, role: &Role) -> bool {
        self.v.caller.require(role.managed_with()).is_ok()
    }

    fn is_me(&self, member: &MemberView) -> bool {
        member.id == self.v.person.proof.user
    }

    fn about(&self, role: &Role) -> &'static str {
        match role {
            Role::Viewer => "Sees posts, channels and events.",
            Role::Editor => "Also writes posts and templates.",
            Role::Admin => "Also approves posts, and manages channels, keys and members.",
            Role::Owner => "Also manages owners and the organization itself.",
        }
    }
}

async fn fetch(v: &Visit, paging: Paging) -> crier_app::Result<Page<MemberView>> {
    v.app.find_members(&v.caller, v.query.parse("role")?, v.query.get("q"), paging).await
}

async fn page(v: &Visit, form: &Form, unsent: Option<InvitationView>) -> Result {
    let members = fetch(v, v.paging()).await?;
    let pager = Pager::new(v, &members, |member| member.id);
    let invitations =
        if v.may("members:write") { v.app.invitations(&v.caller, INVITATIONS).await?.items } else { vec![] };
    let all_roles: Vec<_> = Role::ALL.iter().map(|role| (*role, label(role))).collect();
    let mut roles = all_roles.clone();
    roles.retain(|(role, _)| v.caller.require(role.managed_with()).is_ok());
    show_form(form, Members { v, form, members: members.items, pager, invitations, all_roles, roles, unsent })
}

fn blank() -> Form {
    Form::of([("role", "editor")])
}

async fn list(v: Visit) -> Result {
    page(&v, &blank(), None).await
}

async fn csv(v: Visit) -> Result {
    let fetch = move |paging| {
        let v = v.clone();
        async move { fetch(&v, paging).await }
    };
    export::csv("members", ["id", "name", "email", "role", "joined_at"], fetch, |member| {
        let MemberView { id, name, email, role, created_at, .. } = member;
        (id, [id.to_string(), name, email.to_string(), role.to_string(), created_at.to_string()])
    })
    .await
}

fn role(v: &Visit, form: &Form) -> crier_app::Result<Role> {
    v.caller.require(Scope::MembersWrite)?;
    form.parse("role")?.ok_or_else(|| Refusal::invalid("required", "role", "Choose a role."))
}

async fn invite(v: Visit, form: Form) -> Result {
    let invited = async { v.app.invite(&v.caller, form.get("email"), role(&v, &form)?).await };
    match invited.await {
        Ok(invitation) if invitation.link.is_some() => {
            // The link is shown only now, so it is not held back if the list is behind.
            let _ = v.app.directory.fresh().await;
            page(&v, &blank(), Some(invitation)).await
        }
        Ok(invitation) => {
            Ok(v.redirect("/members", &format!("An invitation is on its way to {}.", invitation.email)))
        }
        Err(refusal) => page(&v, &form.refused(refusal)?, None).await,
    }
}

async fn change_role(v: Visit, form: Form) -> Result {
    let member = v.app.change_role(&v.caller, v.id()?, role(&v, &form)?).await?;
    Ok(v.redirect("/members", &format!("{} now has the role {}.", member.name, member.role)))
}

async fn remove(v: Visit) -> Result {
    let user: UserId = v.id()?;
    v.app.remove_member(&v.caller, user).await?;
    Ok(if user == v.person.proof.user {
        redirect("/profile", "You have left the organization.")
    } else {
        v.redirect("/members", "The member is removed.")
    })
}

async fn revoke(v: Visit) -> Result {
    v.app.revoke_invitation(&v.caller, v.id()?).await?;
    Ok(v.redirect("/members", "The invitation no longer works."))
}
