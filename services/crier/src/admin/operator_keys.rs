//! `crier admin operator-keys`.

use anyhow::Result;
use clap::Subcommand;
use crier_app::Caller;
use crier_app::operator::OperatorKeyRequest;
use crier_domain::ids::OperatorKeyId;

use super::EVERYTHING;
use crate::operator::Target;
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
    /// Make a key for the routes under /v1/operator/
    Create {
        /// What the key is for
        #[arg(long)]
        name: String,
    },
    /// List the keys
    List,
    /// Stop a key from working, at once
    Revoke { id: OperatorKeyId },
}

pub async fn run(Args { command, output }: Args, target: &Target) -> Result<()> {
    let (app, operator) = (target.connect().await?, Caller::of_install());
    match command {
        Command::Create { name } => {
            output.one(&app.create_operator_key(&operator, OperatorKeyRequest { name }).await?, |key| {
                let secret = key.secret.as_deref().unwrap_or_default();
                format!("Id   {}\nKey  {secret}\n\nThe key is not shown again.", key.id)
            })
        }
        Command::List => {
            let keys = app.operator_keys(&operator, EVERYTHING).await?.items;
            output.table(&keys, ["ID", "NAME", "KEY", "REVOKED"], |key| {
                [key.id.to_string(), key.name.clone(), key.hint.clone(), yes_or_no(key.revoked_at.is_some())]
            })
        }
        Command::Revoke { id } => {
            output.one(&app.revoke_operator_key(&operator, id).await?, |_| format!("Revoked {id}."))
        }
    }
}
