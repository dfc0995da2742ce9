//! `crier admin api-keys`.

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use crier_app::keys::{KeyRequest, KeyView};
use crier_app::{App, Caller};
use crier_domain::Mode;
use crier_domain::ids::{KeyId, OrgId};
use crier_domain::keys::Scope;

use crate::cli::print;
use crate::operator::Target;
use crate::output::{Output, yes_or_no};

#[derive(Subcommand)]
pub enum Command {
    /// Make a key. This is the way to grant scopes such as keys:write and posts:approve
    Create(Create),
    /// List an org's keys, of both modes
    List {
        /// The org's id or name [default: the only org]
        #[arg(long)]
        org: Option<String>,
        #[command(flatten)]
        output: Output,
    },
    /// Stop a key from working, at once
    Revoke {
        id: KeyId,
        /// The org's id or name [default: the only org]
        #[arg(long)]
        org: Option<String>,
        #[command(flatten)]
        output: Output,
    },
}

#[derive(clap::Args)]
pub struct Create {
    /// The org's id or name [default: the only org]
    #[arg(long)]
    org: Option<String>,
    /// What the key is for
    #[arg(long)]
    name: String,
    /// `test` or `live`
    #[arg(long, default_value = "test", value_parser = mode)]
    mode: Mode,
    /// Scopes with commas between, or `all` [default: all but the sensitive ones]
    #[arg(long, value_parser = Scopes::parse)]
    scopes: Option<Scopes>,
    /// Limit the key to one brand, by id or slug
    #[arg(long)]
    brand: Option<String>,
    /// When it stops working, such as 2027-12-31T00:00:00Z
    #[arg(long, value_name = "TIME")]
    expires_at: Option<String>,
    /// Print the key as the API shows it
    #[arg(long)]
    json: bool,
}

#[derive(Clone)]
pub struct Scopes(pub Vec<Scope>);

impl Scopes {
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("all") {
            return Ok(Self(Scope::all()));
        }
        let names = text.split([',', ' ']).filter(|name| !name.is_empty());
        match names.map(str::parse).collect::<Result<Vec<_>, _>>() {
            Ok(scopes) if !scopes.is_empty() => Ok(Self(scopes)),
            _ => Err(format!("write `all`, or some of {}", listed(&Scope::all()))),
        }
    }
}

fn listed(scopes: &[Scope]) -> String {
    scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(", ")
}

fn mode(text: &str) -> Result<Mode, &'static str> {
    let modes = [Mode::Test, Mode::Live];
    modes
        .into_iter()
        .find(|mode| text.trim().eq_ignore_ascii_case(&mode.to_string()))
        .ok_or("write `test` or `live`")
}

pub async fn run(command: Command, target: &Target) -> Result<()> {
    let (app, operator) = (&target.connect().await?, &Caller::of_install());
    match command {
        Command::Create(args) => create(app, args).await,
        Command::List { org, output } => {
            let keys =
                app.org_keys(operator, find_org(app, org.as_deref()).await?, super::EVERYTHING).await?;
            output.table(&keys.items, ["ID", "NAME", "KEY", "REVOKED"], |key| {
                [key.id.to_string(), key.name.clone(), key.hint.clone(), yes_or_no(key.revoked_at.is_some())]
            })
        }
        Command::Revoke { id, org, output } => {
            let key = app.revoke_org_key(operator, find_org(app, org.as_deref()).await?, id).await?;
            output.one(&key.object, |_| format!("Revoked {id}."))
        }
    }
}

async fn create(app: &App, args: Create) -> Result<()> {
    let Create { org, name, mode, scopes, brand, expires_at, json } = args;
    let org = find_org(app, org.as_deref()).await?;
    let request = KeyRequest { name, scopes: scopes.map(|scopes| scopes.0), brand, expires_at };
    let key = app.create_key(&Caller::operator(org, mode), request).await?.object;
    if json {
        return Ok(print(serde_json::to_string_pretty(&key)?)?);
    }
    let (id, scopes) = (key.id, listed(&key.scopes));
    Ok(print(format!(
        "Id      {id}\nScopes  {scopes}\nKey     {}\n\nThe key is not shown again.",
        secret(key)?
    ))?)
}

/// Makes a key for every brand of an org, and returns its secret.
pub async fn issue_key(app: &App, org: OrgId, mode: Mode, scopes: Option<Vec<Scope>>) -> Result<String> {
    let request = KeyRequest { name: format!("First {mode} key"), scopes, ..KeyRequest::default() };
    secret(app.create_key(&Caller::operator(org, mode), request).await?.object)
}

fn secret(key: KeyView) -> Result<String> {
    key.secret.context("the new key came without its secret")
}

pub async fn find_org(app: &App, wanted: Option<&str>) -> Result<OrgId> {
    let orgs = app.orgs().await?;
    let wanted = wanted.map(|wanted| wanted.trim().to_lowercase());
    let is_wanted = |(id, name): &&(OrgId, String)| {
        wanted.as_ref().is_none_or(|wanted| *wanted == id.to_string() || *wanted == name.to_lowercase())
    };
    match orgs.iter().filter(is_wanted).collect::<Vec<_>>()[..] {
        [(id, _)] => Ok(*id),
        _ if orgs.is_empty() => bail!("there is no org yet: make one with `crier admin bootstrap`"),
        _ => {
            let choices: String =
                orgs.iter().take(50).map(|(id, name)| format!("\n  {id}  {name}")).collect();
            bail!("--org must name exactly one org, such as:{choices}")
        }
    }
}
