//! `crier admin bootstrap`.

use anyhow::{Context, Result};
use crier_app::Caller;
use crier_domain::members::Role;
use crier_domain::users::Email;
use crier_domain::{Mode, brands};
use serde_json::json;

use super::api_keys::{Scopes, issue_key};
use crate::cli::print;
use crate::operator::Target;

#[derive(clap::Args)]
pub struct Args {
    /// The new org's name
    #[arg(long, value_name = "NAME", default_value = "My org")]
    org_name: String,
    /// The name of its first brand [default: the org's name]
    #[arg(long, value_name = "NAME")]
    brand_name: Option<String>,
    /// The brand's slug [default: made from its name]
    #[arg(long, value_name = "SLUG")]
    brand_slug: Option<String>,
    /// The brand's time zone, such as Europe/Paris [default: UTC]
    #[arg(long, value_name = "ZONE")]
    timezone: Option<String>,
    /// The keys' scopes with commas between, or `all` [default: all but the sensitive ones]
    #[arg(long, value_parser = Scopes::parse)]
    scopes: Option<Scopes>,
    /// Invite this address as the org's owner, and print the link
    #[arg(long, value_name = "EMAIL", value_parser = Email::parse)]
    owner_email: Option<Email>,
    /// Print JSON with `org`, `brand`, `test_key`, `live_key` and any `invitation_url`
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args, target: &Target) -> Result<()> {
    let Args { org_name, brand_name, brand_slug: slug, timezone, scopes, owner_email, json } = args;
    let name = Some(brand_name.unwrap_or_else(|| org_name.clone()));
    let brand = brands::Changes { name, slug, timezone, ..Default::default() };
    // Checked first, so that a mistake leaves no empty org behind.
    brands::Settings::new(&brand).context("cannot make the brand")?;

    let app = target.connect().await?;
    if let Some(email) = &owner_email {
        // It takes the same master key as the invitation, which comes last.
        app.find_user(email.as_str()).await.context("cannot invite the owner")?;
    }
    let org = app.create_org(&org_name, None).await?;
    let brand = app.create_brand(&Caller::operator(org, Mode::Live), &brand).await?.object.id;
    let scopes = scopes.map(|scopes| scopes.0);
    let test_key = issue_key(&app, org, Mode::Test, scopes.clone()).await?;
    let live_key = issue_key(&app, org, Mode::Live, scopes).await?;

    let mut made = json!({"org": org, "brand": brand, "test_key": test_key, "live_key": live_key});
    let mut welcome = String::new();
    if let Some(email) = owner_email {
        let link = app.invite(&Caller::operator(org, Mode::Live), email.as_str(), Role::Owner).await?.link;
        welcome = format!(
            "\n\n{email} becomes the owner at this link, within 7 days:\n{}",
            link.as_deref().unwrap_or_default()
        );
        made["invitation_url"] = link.into();
    }

    Ok(print(if json {
        format!("{made:#}")
    } else {
        format!(
            "Org       {org}\nBrand     {brand}\nTest key  {test_key}\nLive key  {live_key}\n\n\
             The keys are not shown again.{welcome}"
        )
    })?)
}
