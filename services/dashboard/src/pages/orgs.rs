//! Making an org, its settings and usage, and deleting it.

use crier_app::operator::{UsageQuery, UsageView};
use crier_app::orgs::OrgChanges;
use crier_domain::Mode;

use super::prelude::*;
use crate::visit::base;
use crate::words::thousands;

pub fn add(routes: &mut Routes) {
    routes.personal().get("/orgs/new", new).post("/orgs/new", create).post("/orgs/{id}/billing", billing);
    routes.org().get("/settings", settings).post("/settings", save).post("/settings/delete", delete);
}

#[derive(Template)]
#[template(path = "people/new_org.html")]
struct NewOrg<'a> {
    v: &'a Personal,
    form: &'a Form,
}

async fn new(v: Personal) -> Result {
    match &v.app.settings.signup_url {
        Some(url) => Ok(redirect(url.as_str(), "")),
        None => show(NewOrg { v: &v, form: &Form::default() }),
    }
}

async fn create(v: Personal, form: Form) -> Result {
    match v.app.create_own_org(&v.person.proof, form.get("name")).await {
        Ok(org) => Ok(redirect(&base(org, Mode::Test), "Your organization is ready.")),
        Err(refusal) => {
            let form = &form.refused(refusal)?;
            show_form(form, NewOrg { v: &v, form })
        }
    }
}

async fn billing(v: Personal) -> Result {
    Ok(redirect(v.app.billing_link(&v.person.proof, v.id()?).await?.as_str(), ""))
}

#[derive(Template)]
#[template(path = "people/settings.html")]
struct Settings<'a> {
    v: &'a Visit,
    form: &'a Form,
    deletion: &'a Form,
    /// What is counted, and how much of it there is.
    usage: Vec<(&'static str, String)>,
}

fn usage_rows(usage: UsageView) -> Vec<(&'static str, String)> {
    let of = |used: u64, limit: Option<u32>| match limit {
        Some(limit) => format!("{} of {}", thousands(used), thousands(limit)),
        None => thousands(used),
    };
    vec![
        ("Brands", of(usage.brands, usage.limits.brands)),
        ("Live channels", of(usage.channels, usage.limits.channels)),
        ("Members and invitations", of(usage.members, usage.limits.members)),
        ("Live posts this month", of(usage.posts, usage.limits.posts_per_month)),
        ("Media", format!("{} MB", of(usage.media_bytes.div_ceil(1_000_000), usage.limits.media_mb))),
    ]
}

async fn page(v: &Visit, form: &Form, deletion: &Form) -> Result {
    // Only an owner sees it, and the settings must work without it.
    let usage =
        v.app.org_usage(&v.caller, &UsageQuery { month: None }).await.map(usage_rows).unwrap_or_default();
    show_form(
        if deletion.refusal().is_some() { deletion } else { form },
        Settings { v, form, deletion, usage },
    )
}

fn saved(v: &Visit) -> Result<Form> {
    let org = v.app.org_settings(&v.caller)?;
    Ok(Form::of([("name", org.name.as_str()), ("require_mfa", if org.require_mfa { "on" } else { "" })]))
}

async fn settings(v: Visit) -> Result {
    page(&v, &saved(&v)?, &Form::default()).await
}

async fn save(v: Visit, form: Form) -> Result {
    let (name, require_mfa) = (Some(form.get("name").into()), Some(form.checked("require_mfa")));
    match v.app.update_org(&v.caller, &OrgChanges { name, require_mfa, require_sso: None }).await {
        Ok(_) => Ok(v.redirect("/settings", "The settings are saved.")),
        Err(refusal) => page(&v, &form.refused(refusal)?, &Form::default()).await,
    }
}

async fn delete(v: Visit, form: Form) -> Result {
    match v.app.delete_org(&v.caller, form.get("confirmation")).await {
        Ok(_) => Ok(redirect("/profile", "The organization is deleted.")),
        Err(refusal) => page(&v, &saved(&v)?, &form.refused(refusal.at("confirmation"))?).await,
    }
}
