//! Runs a command with `DATABASE_URL` set to a throwaway Postgres, and `PSQL` to that server's client.

use std::process::ExitCode;

use anyhow::{Context, Result};
use crier_engines::Postgres;

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let mut arguments = std::env::args_os().skip(1);
    let program = arguments.next().context("usage: with-postgres COMMAND [ARGUMENT...]")?;
    let postgres = Postgres::throwaway().await?;
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).env("DATABASE_URL", postgres.url()).env("PSQL", postgres.bin().join("psql"));
    Ok(if command.status().await?.success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
