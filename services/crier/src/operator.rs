//! How an operator's command reaches an installation.

use std::path::PathBuf;

use anyhow::Result;
use crier_app::App;
use crier_domain::directory::Directory;
use crier_log::{Folded, Follower};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::dev::DataDir;
use crate::settings::{DEFAULT_PORT, Opened, Stores};

/// The arguments that every operator's command takes, before or after its own name.
#[derive(clap::Args)]
pub struct Target {
    /// Act on the `crier dev` that is running with this folder, in place of CRIER_NATS_URL and the rest
    #[arg(long, env = "CRIER_DATA_DIR", value_name = "DIR", global = true)]
    pub data_dir: Option<PathBuf>,
    #[command(flatten)]
    stores: Stores,
    /// For the commands that print links.
    #[arg(skip)]
    pub public_url: Option<Url>,
}

impl Target {
    pub fn stores(&self) -> Result<Stores> {
        Ok(match &self.data_dir {
            Some(path) => DataDir::running_at(path)?.stores()?,
            None if self.stores.nats_url.is_none() => anyhow::bail!(
                "CRIER_NATS_URL (--nats-url) is missing: set it, or act on a running `crier dev` with \
                 --data-dir DIR"
            ),
            None => self.stores.clone(),
        })
    }

    /// The log alone, for a command that needs neither Postgres nor the master keys.
    pub async fn log(&self) -> Result<crier_log::Log> {
        crier_log::Log::connect(&self.stores()?.for_log()?).await.map_err(crate::settings::blame_setting)
    }

    fn public_url(&self) -> Result<Url> {
        Ok(match (&self.public_url, &self.data_dir) {
            (Some(url), _) => url.clone(),
            (None, Some(path)) => {
                let description =
                    std::fs::read(DataDir::running_at(path)?.description_path()).unwrap_or_default();
                let description: serde_json::Value = serde_json::from_slice(&description).unwrap_or_default();
                description["url"].as_str().map_or_else(usual_url, str::parse)?
            }
            (None, None) => usual_url()?,
        })
    }

    /// The use cases, with a view that follows the log for as long as the command runs.
    pub async fn connect(&self) -> Result<App> {
        let Opened { log, vault, projections } = self.stores()?.open().await?;
        let mut follower = Follower::new(log.clone());
        let directory = follower.add::<Directory>().await?;
        tokio::spawn(follower.run(CancellationToken::new()));
        catch_up(&directory).await?;
        let settings = crier_app::Settings::new(self.public_url()?);
        Ok(App::new(log, vault, projections, directory, settings))
    }
}

fn usual_url() -> Result<Url, url::ParseError> {
    format!("http://127.0.0.1:{DEFAULT_PORT}").parse()
}

/// A request gives up on a view that lags. A process that has just started waits for as long as it gains.
pub async fn catch_up(directory: &Folded<Directory>) -> Result<()> {
    loop {
        let before = directory.position();
        match directory.fresh().await {
            Err(_) if directory.position() > before => {}
            outcome => return Ok(outcome?),
        }
    }
}
