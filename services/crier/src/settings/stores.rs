//! Where Crier keeps things, and the keys to them.

use anyhow::{Context, Result};
use crier_log::Log;
use crier_projections::Projections;
use crier_vault::{MasterKeys, Vault};

use super::{at_least, parsed};

/// These hold secrets, so there is no `Debug`.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "NATS, Postgres and keys")]
pub struct Stores {
    /// NATS servers, with commas between. A URL may carry `user:password@` or `token@`
    #[arg(long, env = "CRIER_NATS_URL", value_name = "URL", global = true, value_parser = parsed::<String>)]
    pub nats_url: Option<String>,
    /// The servers' monitoring endpoints, through which Crier checks that they fsync
    #[arg(long, env = "CRIER_NATS_MONITOR_URL", value_name = "URL", global = true)]
    pub nats_monitor_url: Option<String>,
    /// A URL for NATS's system account, as another way to make that check
    #[arg(long, env = "CRIER_NATS_SYSTEM_URL", value_name = "URL", global = true)]
    pub nats_system_url: Option<String>,
    /// Copies of each stream that Crier creates
    #[arg(long, env = "CRIER_NATS_REPLICAS", value_name = "N", global = true, default_value_t = 1)]
    #[arg(value_parser = at_least::<1>)]
    pub nats_replicas: u32,
    /// The Postgres database for lists and search
    #[arg(long, env = "CRIER_DATABASE_URL", value_name = "URL", global = true, value_parser = parsed::<String>)]
    pub database_url: Option<String>,
    /// Keys from `crier admin keys generate`, with commas between. The first seals new secrets
    #[arg(long, env = "CRIER_MASTER_KEYS", value_name = "KEYS", global = true)]
    #[arg(value_parser = parsed::<MasterKeys>)]
    pub master_keys: Option<MasterKeys>,
}

/// The stores, opened.
pub struct Opened {
    pub log: Log,
    pub vault: Vault,
    pub projections: Projections,
}

impl Stores {
    /// NATS must be up. Postgres need not be: it is first reached when something asks for it.
    pub async fn open(&self) -> Result<Opened> {
        let nats_url = (self.nats_url.clone()).context(
            "CRIER_NATS_URL (--nats-url) is missing: set it to a URL such as nats://127.0.0.1:4222",
        )?;
        let database_url = self.database_url.as_deref().context(
            "CRIER_DATABASE_URL (--database-url) is missing: set it to a URL such as \
             postgres://crier:password@127.0.0.1/crier",
        )?;
        let projections =
            Projections::new(database_url).context("CRIER_DATABASE_URL (--database-url) is wrong")?;

        let settings = crier_log::Settings {
            replicas: self.nats_replicas as usize,
            monitor_url: self.nats_monitor_url.clone(),
            system_url: self.nats_system_url.clone(),
            ..crier_log::Settings::new(nats_url)
        };
        let log = Log::connect(&settings).await.map_err(|error| {
            let setting = match error {
                crier_log::SetupError::CannotCheck { .. } => {
                    "CRIER_NATS_MONITOR_URL or CRIER_NATS_SYSTEM_URL"
                }
                _ => "CRIER_NATS_URL",
            };
            anyhow::Error::new(error).context(format!("cannot use the NATS at {setting}"))
        })?;
        let vault = Vault::open(&log, self.master_keys.clone().unwrap_or_default()).await?;
        Ok(Opened { log, vault, projections })
    }
}
