//! Accepting an invitation, with a new account or with one's own.

use crier_app::invitations::Welcome;
use crier_domain::Mode;

use crate::form::CSRF_FIELD;
use crate::guard::check_token;
use crate::pages::prelude::*;
use crate::session::Door;
use crate::visit::base;

pub fn add(routes: &mut Routes) {
    routes.public().get("/invitations/{token}", welcome).post("/invitations/{token}", accept);
}

#[derive(Template)]
#[template(path = "sign_in/invitation.html")]
struct InvitationPage<'a> {
    v: &'a Guest,
    form: &'a Form,
    welcome: Welcome,
}

impl InvitationPage<'_> {
    fn is_invitee(&self) -> bool {
        self.v.signed_in.as_ref().is_some_and(|person| Some(person.proof.user) == self.welcome.user)
    }

    /// `path`, leading back here.
    fn by_way_of(&self, path: &str) -> String {
        format!("{path}?{}", Form::of([("next", &self.v.path)]).encode())
    }
}

async fn page(v: &Guest, form: &Form) -> Result {
    show_form(form, InvitationPage { v, form, welcome: v.app.invitation(v.param("token")).await? })
}

async fn welcome(v: Guest) -> Result {
    page(&v, &Form::default()).await
}

async fn accept(v: Guest, door: Door, form: Form) -> Result {
    const JOINED: &str = "Welcome. You are now a member.";
    let token = v.param("token");
    let accepted = match &v.signed_in {
        Some(person) => {
            check_token(person, form.get(CSRF_FIELD))?;
            v.app.accept_invitation(&person.proof, token).await.map(|org| (None, org))
        }
        None => (door
            .sign_in
            .sign_up(&door.visitor, v.request, token, form.get("name"), form.get("password"))
            .await)
            .map(|(session, org)| (Some(session), org)),
    };
    let (session, org) = match accepted {
        Ok(accepted) => accepted,
        Err(refusal) => return page(&v, &form.refused(refusal)?).await,
    };
    let settings = v.app.directory.read().orgs.get(org, org).map(|org| (org.require_sso, org.require_mfa));
    let proof = v.signed_in.as_ref().map(|person| person.proof);
    let next = match settings.unwrap_or_default() {
        _ if proof.is_some_and(|proof| proof.sso.is_some()) => base(org, Mode::Test),
        // The account page says what the org still asks of them.
        (true, _) => "/account".into(),
        (_, true) if !proof.is_some_and(|proof| proof.has_second_factor) => "/account".into(),
        _ => base(org, Mode::Test),
    };
    Ok(session.map_or_else(|| redirect(&next, JOINED), |session| door.enter(&session, &next, JOINED)))
}
