//! Single sign-on: signing in with it, and an org's settings for it.

use crier_app::orgs::OrgChanges;
use crier_domain::members::Role;
use crier_domain::time::HOUR;
use crier_signin::sso::{Arrival, Callback, ProviderChanges, SsoView};

use crate::pages::prelude::*;
use crate::session::Door;

/// Ties the provider's answer to the browser that asked.
const FLOW_COOKIE: &str = "crier_sso";

pub fn add(routes: &mut Routes) {
    routes
        .public()
        .get("/sign-in/sso", ask_email)
        .post("/sign-in/sso", begin)
        .get("/sign-in/sso/{id}", finish);
    routes
        .org()
        .get("/sso", settings)
        .post("/sso", set_provider)
        .post("/sso/remove", remove_provider)
        .post("/sso/require", require)
        .post("/sso/domains", add_domain)
        .post("/sso/domains/prove", prove_domain)
        .post("/sso/domains/remove", remove_domain);
}

#[derive(Template)]
#[template(path = "sign_in/sso.html")]
struct EmailPage<'a> {
    v: &'a Guest,
    form: &'a Form,
}

async fn ask_email(v: Guest) -> Result {
    let form = Form::of(v.signed_in.as_ref().map(|person| ("email", &person.email)));
    show(EmailPage { v: &v, form: &form })
}

fn ask_again(v: &Guest, form: Form, refusal: Refusal) -> Result {
    let form = form.refused(refusal)?;
    show_form(&form, EmailPage { v, form: &form })
}

async fn begin(v: Guest, door: Door, form: Form) -> Result {
    let afresh = v.signed_in.as_ref().is_some_and(|person| person.proof.sso.is_some());
    match door.sign_in.begin_sso(&door.visitor, form.get("email"), v.query.get("next"), afresh).await {
        Ok((address, token)) => Ok(door.keep(redirect(&address, ""), FLOW_COOKIE, &token, HOUR)),
        Err(refusal) => ask_again(&v, form, refusal),
    }
}

async fn finish(v: Guest, door: Door) -> Result {
    let [state, code, error] = ["state", "code", "error"].map(|name| v.query.get(name));
    let callback = Callback { org: v.id()?, state, code, error, request: v.request };
    // With no cookie, a token that matches nothing.
    let token = door.token(FLOW_COOKIE).unwrap_or_else(crier_signin::Token::generate);
    let current = v.signed_in.as_ref().map(|person| &person.session);
    match door.sign_in.finish_sso(&door.visitor, &token, callback, current).await {
        Ok(Arrival { session, next }) => Ok(door.forget(door.enter(&session, &next, ""), FLOW_COOKIE)),
        Err(refusal) => ask_again(&v, Form::default(), refusal),
    }
}

#[derive(Template)]
#[template(path = "sign_in/sso_settings.html")]
struct SettingsPage<'a> {
    v: &'a Visit,
    form: &'a Form,
    sso: SsoView,
    is_required: bool,
    roles: [(&'a str, &'a str); 3],
}

async fn settings_page(v: &Visit, door: &Door, mut form: Form) -> Result {
    let sso = door.sign_in.sso_settings(&v.caller).await?;
    // What was typed comes first, and so is what shows.
    if let Some(provider) = &sso.provider {
        form.add("issuer", &provider.issuer);
        form.add("client_id", &provider.client_id);
        if !form.checked("default_role") {
            form.add("default_role", provider.default_role);
        }
    }
    let is_required = v.app.org_settings(&v.caller)?.require_sso;
    let roles = [("viewer", "Viewer"), ("editor", "Editor"), ("admin", "Admin")];
    show_form(&form, SettingsPage { v, form: &form, sso, is_required, roles })
}

async fn settings(v: Visit, door: Door) -> Result {
    settings_page(&v, &door, Form::default()).await
}

async fn conclude(
    v: &Visit,
    door: &Door,
    form: Form,
    outcome: crier_app::Result<()>,
    notice: &str,
) -> Result {
    match outcome {
        Ok(()) => Ok(v.redirect("/sso", notice)),
        Err(refusal) => settings_page(v, door, form.refused(refusal)?).await,
    }
}

async fn set_provider(v: Visit, door: Door, form: Form) -> Result {
    let changes = ProviderChanges {
        issuer: form.get("issuer"),
        client_id: form.get("client_id"),
        client_secret: form.get("client_secret"),
        default_role: form.parse("default_role")?.unwrap_or(Role::Viewer),
    };
    let outcome = door.sign_in.set_provider(&v.caller, changes).await;
    conclude(&v, &door, form, outcome, "Provider saved.").await
}

async fn remove_provider(v: Visit, door: Door, form: Form) -> Result {
    conclude(&v, &door, form, door.sign_in.remove_provider(&v.caller).await, "Provider removed.").await
}

async fn require(v: Visit, door: Door, form: Form) -> Result {
    let is_required = form.checked("require_sso");
    let changes = OrgChanges { require_sso: Some(is_required), ..Default::default() };
    let outcome = v.app.update_org(&v.caller, &changes).await.map(drop);
    let notice =
        if is_required { "Single sign-on is now required." } else { "Single sign-on is now optional." };
    conclude(&v, &door, form, outcome, notice).await
}

async fn add_domain(v: Visit, door: Door, form: Form) -> Result {
    let outcome = door.sign_in.add_domain(&v.caller, form.get("domain")).await;
    conclude(&v, &door, form, outcome, "Domain added. Publish its TXT record, and verify it.").await
}

async fn prove_domain(v: Visit, door: Door, form: Form) -> Result {
    let outcome = door.sign_in.prove_domain(&v.caller, form.get("name")).await;
    conclude(&v, &door, form, outcome, "Domain verified.").await
}

async fn remove_domain(v: Visit, door: Door, form: Form) -> Result {
    let outcome = door.sign_in.remove_domain(&v.caller, form.get("name")).await;
    conclude(&v, &door, form, outcome, "Domain removed.").await
}
