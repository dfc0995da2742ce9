//! `crier relay credentials`.

use anyhow::Result;
use clap::Subcommand;
use crier_domain::relay::admin::{Admin, Expected, Scope, Scopes};
use crier_domain::relay::credentials::CredentialChanges;
use crier_relay::Relay;
use crier_relay::admin::{CredentialView, NewCredential};

use crate::output::{Output, yes_or_no};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// List them
    List,
    /// Make one, and print its password
    #[command(alias = "add")]
    Create {
        username: String,
        /// Scopes with commas between; `all` makes an administrator
        #[arg(long, default_value = "all", value_parser = scopes)]
        scopes: Scopes,
    },
    /// Replace its scopes
    SetScopes {
        username: String,
        /// Scopes with commas between, or `all`
        #[arg(value_parser = scopes)]
        scopes: Scopes,
    },
    /// Let it sign in again
    Enable { username: String },
    /// Stop it from signing in, and end its sessions
    Disable { username: String },
    /// Print a new password, and end its sessions
    ResetPassword { username: String },
    /// End its web sessions
    RevokeSessions { username: String },
    /// Delete it
    #[command(alias = "remove")]
    Delete { username: String },
}

fn scopes(text: &str) -> Result<Scopes, String> {
    if text.trim().eq_ignore_ascii_case("all") {
        return Ok(Scope::all());
    }
    let names = text.split([',', ' ']).filter(|name| !name.is_empty());
    names
        .map(str::parse)
        .collect::<Result<_, _>>()
        .map_err(|_| format!("write `all`, or some of {}", listed(&Scope::all())))
}

fn listed(scopes: &Scopes) -> String {
    scopes.iter().map(Scope::to_string).collect::<Vec<_>>().join(", ")
}

fn describe(view: &CredentialView) -> String {
    let text = format!(
        "Username  {}\nActive    {}\nScopes    {}",
        view.username,
        yes_or_no(view.active),
        listed(&view.scopes)
    );
    match &view.password {
        Some(password) => format!("{text}\nPassword  {password}\n\nThe password is not shown again."),
        None => text,
    }
}

pub async fn run(Args { command, output }: Args, relay: &Relay) -> Result<()> {
    let (admin, any) = (&Admin::operator(), &Expected::Any);
    let update = async |username: String, scopes, active| {
        relay.update_credential(admin, &username, any, &CredentialChanges { scopes, active }).await
    };
    let credential = match command {
        Command::List => {
            let heads = ["USERNAME", "ACTIVE", "SESSIONS", "SCOPES"];
            return output.table(&relay.credentials(admin).await?, heads, |view| {
                let scopes = if view.administrator { "all".into() } else { listed(&view.scopes) };
                [view.username.clone(), yes_or_no(view.active), view.active_sessions.to_string(), scopes]
            });
        }
        Command::RevokeSessions { username } => {
            relay.revoke_sessions(admin, &username).await?;
            return output.done(format!("Ended the sessions of {username}."));
        }
        Command::Delete { username } => {
            relay.delete_credential(admin, &username, any).await?;
            return output.done(format!("Deleted {username}."));
        }
        Command::Create { username, scopes } => {
            relay.create_credential(admin, &NewCredential { username, scopes }).await?
        }
        Command::SetScopes { username, scopes } => update(username, Some(scopes), None).await?,
        Command::Enable { username } => update(username, None, Some(true)).await?,
        Command::Disable { username } => update(username, None, Some(false)).await?,
        Command::ResetPassword { username } => relay.reset_password(admin, &username, any).await?,
    };
    output.one(&credential.value, describe)
}
