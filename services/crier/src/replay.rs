//! `crier replay`.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crier_domain::Time;
use crier_log::{Log, Position};
use crier_projections::Comparison;
use crier_projector::replay::{self, Replayed, Step};
use indicatif::{HumanCount, ProgressBar, ProgressStyle};

use crate::cli::print;
use crate::log::Moment;
use crate::operator::Target;

#[derive(clap::Args)]
pub struct Args {
    /// Compare the rebuilt tables with the live ones, and change nothing
    #[arg(long)]
    check: bool,
    /// Build the state at a past time or position into a schema of its own, and leave the live one alone
    #[arg(long, value_name = "TIME", conflicts_with = "check", value_parser = Until::parse)]
    until: Option<Until>,
    #[command(flatten)]
    target: Target,
}

#[derive(Clone, Copy)]
enum Until {
    Position(Position),
    Time(Time),
}

impl Until {
    fn parse(text: &str) -> Result<Self, String> {
        let position = text.trim().trim_start_matches('#').parse().map(Self::Position);
        position.or_else(|_| text.parse::<Moment>().map(|moment| Self::Time(moment.0)))
    }

    async fn position(self, log: &Log) -> Result<Position> {
        let (position, end) = match self {
            Self::Position(position) => (position, log.end().await?),
            Self::Time(time) => (log.position_at(time + Duration::from_millis(1)).await? - 1, Position::MAX),
        };
        ensure!(position <= end, "the log ends at position {end}");
        ensure!(position > 0, "the log begins after that");
        Ok(position)
    }
}

pub async fn run(Args { check, until, target }: Args) -> Result<()> {
    let projections = target.stores()?.projections()?;
    let log = target.log().await?;
    let style = ProgressStyle::with_template("{msg} {wide_bar} {human_pos}/{human_len}  {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    bar.enable_steady_tick(Duration::from_millis(200));
    let (report, began) = (|step| show(&bar, step), Instant::now());
    let summary = |replayed: &Replayed| {
        bar.finish_and_clear();
        print(summary(replayed, began.elapsed()))
    };

    if check {
        let (replayed, tables) = replay::check(&log, &projections, &report).await?;
        summary(&replayed)?;
        return judge(&tables);
    }
    if let Some(until) = until {
        let replayed = replay::until(&log, &projections, until.position(&log).await?, &report).await?;
        summary(&replayed)?;
        let schema = replayed.schema;
        return Ok(print(format!(
            "The tables are in the schema {schema}. When you are done: DROP SCHEMA {schema} CASCADE"
        ))?);
    }
    let replayed = replay::rebuild(&log, &projections, &report).await?;
    summary(&replayed)?;
    Ok(print(format!("The new tables are live, in the schema {}.", replayed.schema))?)
}

/// Without a terminal there is no bar, so each new stage gets a line.
fn show(bar: &ProgressBar, step: Step) {
    let stage = match step {
        Step::Waiting => {
            "Waiting for another replay, or a projector, that is building the same tables".into()
        }
        Step::Loading { position, end } => {
            bar.set_length(end);
            bar.set_position(position);
            "Reading the log".into()
        }
        Step::Indexing { .. } if bar.is_hidden() => "Making indexes and foreign keys".into(),
        Step::Indexing { left } => format!("Making indexes and foreign keys, {left} left"),
        Step::Comparing => "Comparing".into(),
    };
    if bar.is_hidden() && bar.message() != stage {
        crate::cli::remark(&stage);
    }
    bar.set_message(stage);
}

fn summary(&Replayed { resumed_at, through, events, .. }: &Replayed, took: Duration) -> String {
    let resumed = match resumed_at {
        0 => String::new(),
        position => format!("Went on from position {position}, where an earlier run had stopped.\n"),
    };
    let (seconds, rate) = (took.as_secs_f64(), HumanCount((events as f64 / took.as_secs_f64()) as u64));
    format!(
        "{resumed}Replayed {} events, through position {through}, in {seconds:.1} s ({rate} a second).",
        HumanCount(events)
    )
}

fn judge(tables: &[Comparison]) -> Result<()> {
    print(format!(
        "\n{:<24}{:>12}{:>10}{:>10}{:>10}  EXAMPLE",
        "TABLE", "EQUAL", "MISSING", "EXTRA", "CHANGED"
    ))?;
    for Comparison { table, equal, missing, extra, changed, example } in tables {
        let example = crier_operations::terminal::excerpt(example.as_deref().unwrap_or_default(), 120);
        print(format!("{table:<24}{equal:>12}{missing:>10}{extra:>10}{changed:>10}  {example}").trim_end())?;
    }
    let agree = tables.iter().all(|table| table.example.is_none());
    ensure!(agree, "the live tables differ from the log; `crier replay` replaces them");
    Ok(print("\nThe live tables agree with the log.")?)
}
