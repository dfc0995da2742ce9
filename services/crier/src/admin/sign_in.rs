//! The commands of `crier admin users` that bear on signing in.

use std::io::{IsTerminal, Read, stdin};

use anyhow::{Context, Result, ensure};
use clap::Subcommand;
use crier_app::{App, Caller};
use crier_signin::SignIn;

use super::people::find_user;
use crate::cli::print;

const MAX_INPUT_BYTES: u64 = 4096;

#[derive(Subcommand)]
pub enum Command {
    /// Set a user's password to the first line of standard input. Their sessions end, and any lock
    Password {
        /// An email address or an id
        user: String,
        /// Print a link with which they choose one themselves. It works once, for 30 minutes
        #[arg(long)]
        link: bool,
    },
    /// Remove a user's authenticator app, passkeys and recovery codes, and end their sessions
    ResetMfa {
        /// An email address or an id
        user: String,
    },
    /// Let a user see and pause the whole install in the dashboard
    Operator {
        /// An email address or an id
        user: String,
        /// Take that right away
        #[arg(long)]
        revoke: bool,
    },
}

fn read_password() -> Result<String> {
    ensure!(!stdin().is_terminal(), "a terminal would show the password: pipe it in, or add --link");
    let mut input = String::new();
    stdin().take(MAX_INPUT_BYTES).read_to_string(&mut input).context("cannot read the password")?;
    Ok(input.trim_start_matches('\u{feff}').lines().next().unwrap_or_default().into())
}

pub async fn run(command: Command, app: &App) -> Result<()> {
    let (Command::Password { user, .. } | Command::ResetMfa { user } | Command::Operator { user, .. }) =
        &command;
    let user = app.user(find_user(app, user).await?).await?;
    let (sign_in, email) = (SignIn::open(app.clone(), Default::default()).await?, user.email);
    Ok(print(match command {
        Command::Password { link: true, .. } => {
            sign_in.reset_for_operator(&Caller::of_install(), user.id, None).await?.unwrap_or_default()
        }
        Command::Password { .. } => {
            sign_in.reset_for_operator(&Caller::of_install(), user.id, Some(&read_password()?)).await?;
            format!("{email} has a new password.")
        }
        Command::ResetMfa { .. } => {
            sign_in.remove_second_factors(user.id).await?;
            format!("{email} now signs in with a password alone.")
        }
        Command::Operator { revoke, .. } => {
            sign_in.set_operator(user.id, !revoke).await?;
            format!("{email} is {} an operator.", if revoke { "no longer" } else { "now" })
        }
    })?)
}
