//! `crier admin users` and `crier admin members`.

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use crier_app::{App, Caller};
use crier_domain::Mode;
use crier_domain::ids::{UserId, Uuid};
use crier_domain::members::Role;
use crier_domain::paging::{Cursor, Page, Paging};
use crier_domain::users::home;

use super::api_keys::find_org;
use crate::cli::print;
use crate::operator::Target;

#[derive(Subcommand)]
pub enum Users {
    /// List every user
    List {
        #[arg(long)]
        json: bool,
    },
    /// Make a user, who has no password yet and is in no org
    Create {
        email: String,
        /// [default: the first part of the address]
        #[arg(long)]
        name: Option<String>,
    },
    /// Destroy a user's email, name and ways to sign in, and end their memberships
    Erase {
        /// An email address or an id
        user: String,
        /// Confirm it: this cannot be undone
        #[arg(long)]
        yes: bool,
    },
    #[command(flatten)]
    SignIn(super::sign_in::Command),
}

#[derive(clap::Args)]
pub struct Members {
    /// The org's id or name [default: the only org]
    #[arg(long, global = true)]
    org: Option<String>,
    #[command(subcommand)]
    command: MembersCommand,
}

#[derive(Subcommand)]
enum MembersCommand {
    /// List an org's members
    List {
        #[arg(long)]
        json: bool,
    },
    /// Print a link with which someone can join. It works once, for 7 days
    Invite(Assignment),
    /// Add a user without asking them
    Add(Assignment),
    /// Change a member's role
    SetRole(Assignment),
    /// Remove a member
    Remove { email: String },
}

#[derive(clap::Args)]
struct Assignment {
    email: String,
    /// viewer, editor, admin or owner
    #[arg(long, value_parser = role)]
    role: Role,
}

fn role(text: &str) -> Result<Role, &'static str> {
    text.trim().parse().map_err(|_| "write viewer, editor, admin or owner")
}

pub(super) async fn find_user(app: &App, named: &str) -> Result<UserId> {
    match named.parse() {
        Ok(id) => Ok(id),
        Err(_) => app.find_user(named).await?.with_context(|| format!("there is no user {}", named.trim())),
    }
}

/// Prints every page, oldest first. `row` gives an item's id and its line.
async fn list<T: serde::Serialize>(
    json: bool,
    fetch: impl AsyncFn(Paging) -> crier_app::Result<Page<T>>,
    row: fn(&T) -> (UserId, String),
) -> Result<()> {
    let mut items: Vec<T> = Vec::new();
    loop {
        let cursor = items.last().map(|last| Cursor::After(Uuid::from(row(last).0)));
        let page = fetch(Paging { limit: 500, cursor }).await?;
        items.extend(page.items);
        if !page.has_more {
            break;
        }
    }
    items.reverse();
    if json {
        return Ok(print(serde_json::to_string_pretty(&items)?)?);
    }
    Ok(items.iter().map(row).try_for_each(|(id, line)| print(format!("{id}  {line}")))?)
}

pub async fn users(command: Users, target: &Target) -> Result<()> {
    let app = target.connect().await?;
    let origin = Caller::operator(home(), Mode::Live).origin;
    match command {
        Users::List { json } => {
            let fetch = async |paging| app.users(paging).await;
            list(json, fetch, |user| (user.id, format!("{}  {}", user.email, user.name))).await
        }
        Users::Create { email, name } => {
            Ok(print(app.create_user(&origin, &email, &name.unwrap_or_default()).await?.id)?)
        }
        Users::SignIn(command) => super::sign_in::run(command, &app).await,
        Users::Erase { user, yes } => {
            let user = app.user(find_user(&app, &user).await?).await?;
            if !yes {
                bail!("erasing {} ({}) cannot be undone: add --yes", user.email, user.name);
            }
            app.erase_user(&origin, user.id).await?;
            Ok(print(format!("Erased {}.", user.id))?)
        }
    }
}

pub async fn members(Members { org, command }: Members, target: &Target) -> Result<()> {
    let app = target.connect().await?;
    let caller = &Caller::operator(find_org(&app, org.as_deref()).await?, Mode::Live);
    let member = match command {
        MembersCommand::List { json } => {
            let fetch = async |paging| app.members(caller, paging).await;
            return list(json, fetch, |one| (one.id, format!("{:6}  {}  {}", one.role, one.email, one.name)))
                .await;
        }
        MembersCommand::Invite(Assignment { email, role }) => {
            return Ok(print(app.invite(caller, &email, role).await?.link.unwrap_or_default())?);
        }
        MembersCommand::Remove { email } => {
            app.remove_member(caller, find_user(&app, &email).await?).await?;
            return Ok(print(format!("Removed {}.", email.trim()))?);
        }
        MembersCommand::Add(Assignment { email, role }) => {
            app.add_member(caller, find_user(&app, &email).await?, role).await?
        }
        MembersCommand::SetRole(Assignment { email, role }) => {
            app.change_role(caller, find_user(&app, &email).await?, role).await?
        }
    };
    Ok(print(format!("{} has the role {}.", member.email, member.role))?)
}
