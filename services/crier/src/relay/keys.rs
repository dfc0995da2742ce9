//! `crier relay keys`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Subcommand, ValueEnum};
use crier_relay::identity::IdentityKeys;
use serde_json::to_string_pretty;

use super::{files, open};
use crate::cli::print;
use crate::operator::Target;

#[derive(Subcommand)]
pub enum Command {
    /// Print the 256 public keys, as the apps' `static-x25519.json`
    Export {
        #[arg(long, value_enum, default_value_t = Shape::Ios, ignore_case = true)]
        format: Shape,
    },
    /// Take over the 256 private keys of the server that this one replaces
    Import {
        /// A JSON array of {key_id, private_key, public_key?}, with keys in base64 or hex
        file: PathBuf,
        /// Replace the keys even though accounts are linked
        #[arg(long)]
        force: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Shape {
    /// {key_id, public_key}, as at /v1/server-keys and in newer iOS apps
    Ios,
    /// {kid, keypair, status, version}, as in Android and older iOS apps
    Android,
}

pub async fn run(command: Command, target: &Target) -> Result<()> {
    match command {
        Command::Export { format } => {
            let keys = open(target).await?.identity_keys().await?;
            print(match format {
                Shape::Ios => to_string_pretty(&keys.server_keys())?,
                Shape::Android => to_string_pretty(&keys.bundled_keys())?,
            })?;
        }
        Command::Import { file, force } => {
            let entries = files::objects(&file)?.zip(1..);
            let entries =
                entries.map(|(key, number)| key.with_context(|| format!("entry {number} is wrong")));
            let keys = IdentityKeys::import(&entries.collect::<Result<Vec<_>>>()?)?;
            print(match open(target).await?.import_identity_keys(keys, force).await? {
                true => "Imported 256 identity keys.",
                false => "The relay already has these identity keys.",
            })?;
        }
    }
    Ok(())
}
