//! What `crier dev` makes on its first start. Every step can be repeated, since a kill may come at any one.

use std::time::Duration;

use anyhow::Result;
use crier_app::operator::OperatorKeyRequest;
use crier_app::posts::PostView;
use crier_app::{App, Caller};
use crier_domain::brands::Brand;
use crier_domain::ids::{BrandId, RequestId};
use crier_domain::keys::Scope;
use crier_domain::members::Role;
use crier_domain::posts::PostStatus;
use crier_domain::refusal::Kind;
use crier_domain::relay::org;
use crier_domain::{Mode, TypedId};
use crier_signin::SignIn;
use rand::distr::{Alphanumeric, SampleString};
use serde::{Deserialize, Serialize};
use serde_json::{from_value, json};
use tokio::time::{Instant, sleep};

use crate::admin::issue_key;

/// It is the relay's org too, so that one pair of keys sees both doors.
pub const ORG_NAME: &str = "Demo";
pub const OWNER_EMAIL: &str = "owner@example.com";
const SANDBOXES: [&str; 3] = ["Bluesky", "Mastodon", "Discord"];
const SAMPLE: &str = "Hello from Crier! This post went through the log to three sandbox channels. 📣";
const SAMPLE_PATIENCE: Duration = Duration::from_secs(20);

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Seed {
    /// Set once the brand has its channels and its sample post.
    pub brand: Option<BrandId>,
    pub test_key: String,
    pub live_key: String,
    /// As it was first set. The owner may have changed it since.
    pub owner_password: String,
    pub operator_key: String,
    /// The owner's logins, with which the client commands act under `--data-dir`.
    pub test_token: String,
    pub live_token: String,
}

impl Seed {
    /// For a log with a new identity. Seeding a restored one again would add keys and reset the owner's password.
    pub async fn forget_unless_restored(&mut self, app: &App) -> Result<()> {
        if !app.log.load::<Brand>(org(), self.brand.unwrap_or_default()).await?.exists() {
            *self = Self::default();
        }
        Ok(())
    }

    /// Makes whatever is missing. On the first start, it returns the sample post.
    pub async fn complete(&mut self, app: &App) -> Result<Option<PostView>> {
        let mut sample = None;
        if self.brand.is_none() {
            let post = make_sample(app).await?;
            self.brand = Some(post.brand);
            sample = Some(outcome(app, post).await?);
        }
        for (mode, key) in [(Mode::Test, &mut self.test_key), (Mode::Live, &mut self.live_key)] {
            // This also replaces a key that has been revoked or rolled, so the printed `curl` always works.
            match app.authenticate(key, RequestId::generate(), None).await {
                Err(refusal) if refusal.kind == Kind::Unauthenticated => {
                    *key = issue_key(app, org(), mode, Some(Scope::all())).await?;
                }
                // The operator key must still be there to make it active again.
                Err(refusal) if refusal.code() == "org_suspended" => {}
                checked => drop(checked?),
            }
        }
        if self.owner_password.is_empty() {
            self.owner_password = make_owner(app).await?;
        }
        if let Some(owner) = app.find_user(OWNER_EMAIL).await? {
            let sign_in = SignIn::open(app.clone(), Default::default()).await?;
            for (mode, token) in [(Mode::Test, &mut self.test_token), (Mode::Live, &mut self.live_token)] {
                let checked = sign_in.cli_caller(&token.as_str().into(), None, RequestId::generate()).await;
                if checked.is_err_and(|refusal| refusal.kind == Kind::Unauthenticated) {
                    *token = sign_in.grant_cli_token(owner, org(), mode, "crier dev").await?.expose().into();
                }
            }
        }
        match app.authenticate_operator(&self.operator_key, RequestId::generate(), None).await {
            Err(refusal) if refusal.kind == Kind::Unauthenticated => {
                let request = OperatorKeyRequest { name: "crier dev".into() };
                let key = app.create_operator_key(&Caller::of_install(), request).await?;
                self.operator_key = key.secret.unwrap_or_default();
            }
            checked => drop(checked?),
        }
        Ok(sample)
    }
}

/// Returns their password.
async fn make_owner(app: &App) -> Result<String> {
    let caller = Caller::operator(org(), Mode::Live);
    let user = match app.find_user(OWNER_EMAIL).await? {
        Some(user) => user,
        None => app.create_user(&caller.origin, OWNER_EMAIL, "Demo Owner").await?.id,
    };
    if app.memberships(user).is_empty() {
        app.add_member(&caller, user, Role::Owner).await?;
    }
    let password = Alphanumeric.sample_string(&mut rand::rng(), 20);
    let sign_in = SignIn::open(app.clone(), Default::default()).await?;
    sign_in.set_password(user, &password).await?;
    sign_in.set_operator(user, true).await?;
    Ok(password)
}

async fn make_sample(app: &App) -> Result<PostView> {
    let org = app.create_org(ORG_NAME, Some(org())).await?;
    let once =
        |step: &str| Caller::operator(org, Mode::Test).with_idempotency(format!("crier dev: {step}"), step);
    let brand = app.create_brand(&once("brand"), &from_value(json!({"name": "Demo"}))?).await?.object.id;
    for platform in SANDBOXES {
        let channel = json!({
            "brand": brand,
            "provider": "sandbox",
            "emulates": platform,
            "display_name": format!("{platform} sandbox"),
        });
        app.create_channel(&once(platform), from_value(channel)?).await?;
    }
    let post = json!({"brand": brand, "content": {"body": SAMPLE}});
    Ok(app.create_post(&once("post"), from_value(post)?).await?.object)
}

/// The post once it has gone out, or as it stands when patience runs out.
async fn outcome(app: &App, mut post: PostView) -> Result<PostView> {
    let (caller, deadline) = (Caller::operator(org(), Mode::Test), Instant::now() + SAMPLE_PATIENCE);
    while matches!(post.status, PostStatus::Scheduled | PostStatus::Publishing) && Instant::now() < deadline {
        sleep(Duration::from_millis(20)).await;
        post = app.post(&caller, post.id).await?;
    }
    Ok(post)
}
