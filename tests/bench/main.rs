//! Measures Crier beside bare JetStream, and beside Svix when given one. `scripts/bench` runs it.
//!
//! The load, the sink and every server share one machine, so the load and the sink take one thread.

mod cluster;
mod load;
mod long_log;
mod neighbour;
mod report;
mod rig;
mod rows;
mod sink;
mod wire;

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Parser;
use clap::builder::PossibleValue;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::report::Report;
use crate::rows::{ROWS, Row};

/// Runs each row several times, on fresh servers, and prints medians.
#[derive(Parser)]
#[command(name = "scripts/bench")]
pub struct Plan {
    /// The rows to run [default: all]. `append` always runs, and `svix` whenever its URL is given
    #[arg(value_parser = ROWS.iter().map(|row| PossibleValue::new(row.name).help(row.work)).collect::<Vec<_>>())]
    rows: Vec<String>,
    /// How many times to run each row
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// How long each load lasts
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=600))]
    pub seconds: u32,
    /// The size of each row that names --posts. A million published posts need about 8 GB of disk
    #[arg(long, default_value_t = 1_000_000, value_parser = clap::value_parser!(u32).range(1000..))]
    pub posts: u32,
    /// Run on three NATS servers, with three copies of each stream
    #[arg(long)]
    pub cluster: bool,
    /// Add 2 ms to each fsync, as on a cloud disk. Start Svix's Postgres and Redis through scripts/slow-disk too
    #[arg(long)]
    slow_disk: bool,
    /// Keep Postgres's data in this folder, such as one on another disk than NATS's
    #[arg(long, value_name = "FOLDER", default_value_os_t = env::temp_dir())]
    pub postgres_in: std::path::PathBuf,
    /// How many videos `uploads` sends at once
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub videos: u32,
    /// The size of each of those videos, in MB
    #[arg(long, default_value_t = 500, value_parser = clap::value_parser!(u64).range(1..=1000))]
    pub video_mb: u64,
    /// How many streams of events are open for `streams`
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..2000))]
    pub streams: u32,
    /// How many rows the file has for `import`
    #[arg(long = "rows", id = "import_rows", value_name = "ROWS", default_value_t = 10_000)]
    pub import_rows: u32,
    /// How many posts the brand has for `report`
    #[arg(long, default_value_t = 100_000, value_parser = clap::value_parser!(u32).range(1..100_000_000))]
    pub brand_posts: u32,
    /// How many rows of analytics it has, each for one post and day
    #[arg(long, default_value_t = 1_000_000)]
    pub reading_rows: u32,
    #[arg(skip)]
    pub long_log: tokio::sync::OnceCell<long_log::LongLog>,
    /// A Svix server on loopback that may send webhooks to loopback
    #[arg(long, env = "SVIX_URL", requires = "svix_token")]
    pub svix_url: Option<url::Url>,
    #[arg(long, env = "SVIX_TOKEN", hide_env_values = true)]
    pub svix_token: Option<String>,
    /// A setting for Crier, such as CRIER_MAX_CALLS=2048. It may be repeated
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = setting)]
    pub settings: Vec<(String, String)>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("write it as NAME=VALUE")
}

impl Plan {
    pub fn duration(&self) -> Duration {
        Duration::from_secs(self.seconds.into())
    }

    fn includes(&self, row: &Row) -> bool {
        let named = self.rows.iter().any(|name| name == row.name);
        match row.name {
            "append" => true,
            "svix" => named || self.svix_url.is_some(),
            // These start a server on the folder of an earlier one.
            "replay" | "restart" if self.cluster => named,
            _ => named || self.rows.is_empty(),
        }
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let plan = Plan::parse();
    if plan.slow_disk && env::var_os("CRIER_DISK_IS_SLOWED").is_none() {
        let mut again = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../scripts/slow-disk"));
        return Err(again.arg(env::current_exe()?).args(env::args_os().skip(1)).exec().into());
    }
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum.or(Some(10_240)), maximum });

    let mut report = Report::default();
    // Rows take turns, so that a machine that slows down meanwhile slows them all alike.
    for run in 1..=plan.runs {
        for row in ROWS.iter().filter(|row| plan.includes(row)) {
            let figures = (row.run)(&plan).await.with_context(|| format!("the row `{}` failed", row.name))?;
            let shown: Vec<_> = figures.iter().map(ToString::to_string).collect();
            eprintln!("{} ({run} of {}): {}", row.name, plan.runs, shown.join(", "));
            report.add(row, figures);
        }
    }
    let (runs, seconds) = (plan.runs, plan.seconds);
    let servers = if plan.cluster { ", on three NATS servers" } else { "" };
    let disk = if plan.slow_disk { ", with 2 ms added to each fsync" } else { "" };
    println!(
        "\nMedians of {runs} runs of {seconds} s{servers}. Every store fsyncs before it answers{disk}.\n"
    );
    print!("{report}");
    Ok(())
}
