//! Where Crier keeps things, and the keys to them.

use std::path::PathBuf;

use anyhow::{Context, Result};
use crier_log::{Access, Log, SetupError};
use crier_projections::Projections;
use crier_vault::{MasterKeys, Vault};

use super::values::pem_file;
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
    /// A user's JWT and seed. Name its `.creds` file in CRIER_NATS_CREDS_FILE
    #[arg(long, env = "CRIER_NATS_CREDS", value_name = "TEXT", global = true)]
    pub nats_creds: Option<String>,
    /// The authorities that signed NATS's certificate, in place of the system's. It makes TLS a must
    #[arg(long, env = "CRIER_NATS_TLS_CA", value_name = "PATH", global = true, value_parser = pem_file)]
    pub nats_tls_ca: Option<PathBuf>,
    /// Crier's certificate, for a NATS that verifies its clients
    #[arg(long, env = "CRIER_NATS_TLS_CERT", value_name = "PATH", global = true, value_parser = pem_file)]
    pub nats_tls_cert: Option<PathBuf>,
    /// That certificate's key
    #[arg(long, env = "CRIER_NATS_TLS_KEY", value_name = "PATH", global = true, value_parser = pem_file)]
    pub nats_tls_key: Option<PathBuf>,
    /// Copies of each stream that Crier creates
    #[arg(long, env = "CRIER_NATS_REPLICAS", value_name = "N", global = true, default_value_t = 1)]
    #[arg(value_parser = at_least::<1>)]
    pub nats_replicas: u32,
    /// The Postgres database for lists and search
    #[arg(long, env = "CRIER_DATABASE_URL", value_name = "URL", global = true, value_parser = parsed::<String>)]
    pub database_url: Option<String>,
    /// Any text. Changing it has the tables rebuilt beside the old ones, as after an upgrade
    #[arg(long, env = "CRIER_PROJECTION_LABEL", value_name = "TEXT", global = true)]
    #[arg(value_parser = parsed::<String>)]
    pub projection_label: Option<String>,
    /// Keys from `crier admin keys generate`, with commas between. The first seals new secrets
    #[arg(long, env = "CRIER_MASTER_KEYS", value_name = "KEYS", global = true)]
    #[arg(value_parser = parsed::<MasterKeys>)]
    pub master_keys: Option<MasterKeys>,
    #[command(flatten)]
    pub transit: super::transit::Transit,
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
        let (settings, projections) = (self.for_log()?, self.projections()?);
        let log = Log::connect(&settings).await.map_err(blame_setting)?;
        let vault = Vault::open(&log, self.all_master_keys()?).await?;
        Ok(Opened { log, vault, projections })
    }

    pub fn has_master_key(&self) -> bool {
        self.master_keys.is_some() || self.transit.transit_url.is_some()
    }

    pub fn all_master_keys(&self) -> Result<MasterKeys> {
        let local = self.master_keys.clone().unwrap_or_default();
        Ok(self.transit.client()?.into_iter().fold(local, MasterKeys::with_transit))
    }

    pub fn for_log(&self) -> Result<crier_log::Settings> {
        let nats_url = (self.nats_url.clone()).context(
            "CRIER_NATS_URL (--nats-url) is missing: set it to a URL such as nats://127.0.0.1:4222",
        )?;
        anyhow::ensure!(
            self.nats_tls_cert.is_some() == self.nats_tls_key.is_some(),
            "CRIER_NATS_TLS_CERT and CRIER_NATS_TLS_KEY go together: set both, or neither"
        );
        Ok(crier_log::Settings {
            replicas: self.nats_replicas as usize,
            monitor_url: self.nats_monitor_url.clone(),
            system_url: self.nats_system_url.clone(),
            access: Access {
                ca: self.nats_tls_ca.clone(),
                identity: self.nats_tls_cert.clone().zip(self.nats_tls_key.clone()),
                creds: self.nats_creds.clone(),
            },
            ..crier_log::Settings::new(nats_url)
        })
    }

    pub fn projections(&self) -> Result<Projections> {
        let database_url = self.database_url.as_deref().context(
            "CRIER_DATABASE_URL (--database-url) is missing: set it to a URL such as \
             postgres://crier:password@127.0.0.1/crier",
        )?;
        Projections::labelled(database_url, self.projection_label.as_deref().unwrap_or_default())
            .context("CRIER_DATABASE_URL (--database-url) is wrong")
    }
}

pub fn blame_setting(error: SetupError) -> anyhow::Error {
    let context = match error {
        SetupError::BadCreds => "CRIER_NATS_CREDS is wrong",
        SetupError::CannotCheck { .. } => {
            "cannot use the NATS at CRIER_NATS_MONITOR_URL or CRIER_NATS_SYSTEM_URL"
        }
        _ => "cannot use the NATS at CRIER_NATS_URL",
    };
    anyhow::Error::new(error).context(context)
}
