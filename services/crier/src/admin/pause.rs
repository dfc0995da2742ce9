//! `crier admin pause`, `resume` and `paused`.

use anyhow::Result;
use crier_app::Caller;
use crier_domain::Mode;
use crier_domain::pause::{INSTALL, Pause, Publishing};
use crier_domain::record::Origin;
use crier_operations::terminal::safe;

use crate::cli::print;
use crate::operator::Target;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start no more attempts to publish. Posts are still accepted, and wait
    Pause {
        #[command(flatten)]
        switch: Switch,
        /// Why, for whoever finds it paused
        #[arg(long)]
        reason: Option<String>,
    },
    /// Let publishing go on
    Resume(Switch),
    /// Say what is paused
    Paused {
        /// Print it as JSON
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct Switch {
    /// A platform or relay adapter, such as `bluesky` [default: the whole install]
    #[arg(long, value_name = "NAME")]
    platform: Option<String>,
}

fn operator() -> Origin {
    Caller::operator(INSTALL.0, Mode::Live).origin
}

pub async fn run(command: Command, target: &Target) -> Result<()> {
    let app = target.connect().await?;
    let publishing = match command {
        Command::Pause { switch, reason } => {
            app.pause_publishing(&operator(), switch.platform.as_deref(), reason.as_deref()).await?
        }
        Command::Resume(switch) => app.resume_publishing(&operator(), switch.platform.as_deref()).await?,
        Command::Paused { json: true } => {
            return Ok(print(serde_json::to_string(&app.publishing().await?)?)?);
        }
        Command::Paused { json: false } => app.publishing().await?,
    };
    Ok(print(describe(&publishing))?)
}

fn describe(Publishing { install, platforms, .. }: &Publishing) -> String {
    let line = |what: &str, Pause { since, by, reason }: &Pause| {
        let reason = reason.as_deref().map(|reason| format!(": {}", safe(reason))).unwrap_or_default();
        format!("{what} is paused, since {since} by {by}{reason}")
    };
    let mut lines: Vec<_> = install.iter().map(|pause| line("All publishing", pause)).collect();
    lines.extend(platforms.iter().map(|(name, pause)| line(&format!("Publishing to {name}"), pause)));
    if lines.is_empty() { "Nothing is paused now.".into() } else { lines.join("\n") }
}
