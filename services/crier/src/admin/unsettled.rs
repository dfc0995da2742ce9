//! `crier admin unsettled` and `settle`.

use anyhow::{Result, ensure};
use crier_domain::Platform;
use crier_domain::ids::{ChannelId, OrgId, TargetId};
use crier_domain::posts::Ruling;
use crier_log::Log;
use crier_operations::terminal::excerpt;
use crier_operations::unsettled::{self, Unsettled};
use serde_json::json;

use crate::cli::{print, remark};
use crate::operator::Target;
use crate::settings::parsed;

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the targets that may have been posted after the backup that was restored
    Unsettled {
        #[command(flatten)]
        choice: Choice,
        /// Print JSON, a line for each, with the whole text
        #[arg(long)]
        json: bool,
    },
    /// Say what became of those targets
    Settle {
        verdict: Verdict,
        /// Settle every one
        #[arg(long, required_unless_present = "Choice", conflicts_with = "Choice")]
        all: bool,
        #[command(flatten)]
        choice: Choice,
    },
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Verdict {
    /// Ask the platform, where it can tell. Only what it proves to be missing is sent
    Ask,
    /// They are on the platform
    Published,
    /// They are not there, so send them
    Retry,
    /// Do not send them
    Cancel,
}

#[derive(clap::Args)]
pub struct Choice {
    /// Only these targets
    #[arg(value_name = "TARGET", value_parser = parsed::<TargetId>)]
    targets: Vec<TargetId>,
    /// Only this org's, by id
    #[arg(long, value_parser = parsed::<OrgId>)]
    org: Option<OrgId>,
    /// Only this platform's
    #[arg(long, value_parser = |name: &str| parsed::<Platform>(name).map_err(|_| "write a platform such as `bluesky`"))]
    platform: Option<Platform>,
    /// Only this channel's, by id
    #[arg(long, value_parser = parsed::<ChannelId>)]
    channel: Option<ChannelId>,
}

impl Choice {
    async fn find(&self, log: &Log) -> Result<Vec<Unsettled>> {
        let mut found = unsettled::list(log).await?;
        for id in &self.targets {
            ensure!(found.iter().any(|target| target.id == *id), "{id} is not an unsettled target");
        }
        found.retain(|target| {
            (self.targets.is_empty() || self.targets.contains(&target.id))
                && self.org.is_none_or(|org| org == target.org)
                && self.platform.is_none_or(|platform| platform == target.platform)
                && self.channel.is_none_or(|channel| channel == target.channel)
        });
        Ok(found)
    }
}

pub async fn run(command: Command, target: &Target) -> Result<()> {
    let log = &target.log().await?;
    match command {
        Command::Unsettled { choice, json } => list(log, &choice.find(log).await?, json).await,
        Command::Settle { verdict, choice, .. } => settle(log, &choice.find(log).await?, verdict).await,
    }
}

async fn list(log: &Log, targets: &[Unsettled], as_json: bool) -> Result<()> {
    if !as_json && !targets.is_empty() {
        print(format!(
            "{:<33}{:<6}{:<16}{:<9}{:<26}TEXT",
            "TARGET", "MODE", "PLATFORM", "CAN ASK", "CHANNEL"
        ))?;
    }
    for target in targets {
        let (channel_name, parts) = target.text(log).await?;
        if as_json {
            let mut line = json!(target);
            (line["channel_name"], line["parts"]) = (channel_name.into(), parts.into());
            print(crier_operations::terminal::safe(&line.to_string()))?;
        } else {
            let (mode, can_ask) =
                (if target.livemode { "live" } else { "test" }, if target.can_ask { "yes" } else { "no" });
            let (channel, text) = (excerpt(&channel_name, 23), excerpt(&parts.join(" "), 60));
            print(format!("{}  {mode:<6}{:<16}{can_ask:<9}{channel:<26}{text}", target.id, target.platform))?;
        }
    }
    remark(format!("{} target(s) are unsettled.", targets.len()));
    Ok(())
}

async fn settle(log: &Log, targets: &[Unsettled], verdict: Verdict) -> Result<()> {
    let (ruling, effect) = match verdict {
        Verdict::Ask => (Ruling::Ask, "will be looked up on their platforms, unless publishing is paused"),
        Verdict::Published => (Ruling::Published, "are marked as published"),
        Verdict::Retry => (Ruling::Retry, "will be sent, unless publishing is paused"),
        Verdict::Cancel => (Ruling::Cancel, "are canceled"),
    };
    let settled = unsettled::settle(log, targets, ruling).await?;
    print(format!("{settled} target(s) {effect}."))?;
    if settled < targets.len() {
        print(format!("{} could not be settled that way, and are unchanged.", targets.len() - settled))?;
    }
    Ok(())
}
