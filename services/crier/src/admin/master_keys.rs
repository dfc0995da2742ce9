//! `crier admin keys`.

use anyhow::{Result, ensure};
use clap::Subcommand;
use crier_app::Caller;
use crier_app::operator::{MAX_REWRAP_BATCH, RewrapRequest};
use crier_vault::MasterKeys;

use crate::cli::print;
use crate::operator::Target;
use crate::output::{Output, yes_or_no};

#[derive(Subcommand)]
pub enum Command {
    /// Print a new master key, for CRIER_MASTER_KEYS
    Generate,
    /// Show which master keys wrap how many data keys
    Status(Output),
    /// Move every data key to the primary master key. It can be interrupted, and run again
    Rotate(Output),
}

pub async fn run(command: Command, target: &Target) -> Result<()> {
    let operator = Caller::of_install();
    match command {
        Command::Generate => Ok(print(MasterKeys::generate())?),
        Command::Status(output) => {
            let keys = target.connect().await?.master_keys(&operator).await?;
            output.table(&keys, ["KEY", "PRIMARY", "CONFIGURED", "DATA KEYS"], |key| {
                [key.id.clone(), yes_or_no(key.primary), yes_or_no(key.configured), key.data_keys.to_string()]
            })
        }
        Command::Rotate(output) => {
            let app = target.connect().await?;
            let batch = || app.rewrap(&operator, RewrapRequest { limit: Some(MAX_REWRAP_BATCH) });
            let mut report = batch().await?;
            while report.remaining > 0 {
                eprintln!("{} rewrapped, {} to go", report.rewrapped, report.remaining);
                let before = report.rewrapped;
                report = batch().await?;
                report.rewrapped += before;
            }
            output.one(&report, |report| {
                format!("Data keys moved to {}: {}", report.primary, report.rewrapped)
            })?;
            ensure!(
                report.unconfigured == 0,
                "data keys that no master key opens: {}; put back the keys that `crier admin keys status` \
                 lists, as they were, and run this again",
                report.unconfigured
            );
            Ok(())
        }
    }
}
