use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use crier_tests::Server;

use super::Row;
use crate::Plan;
use crate::long_log::LongLog;
use crate::report::Figure;
use crate::rig::memory_of;

pub const ROW: Row = Row {
    name: "replay",
    work: "`crier replay` of --posts published posts, five events each, with every index",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let engines = LongLog::of(plan).await?.start(plan).await?;
    let began = Instant::now();
    let mut replay = Server::spawn(&["replay"], String::new(), engines.settings.clone()).await;
    let (mut memory, mut loaded) = (None, None);
    while replay.process().is_running() {
        memory = replay.process().id().and_then(|id| memory_of(id).ok()).or(memory);
        loaded = loaded.or(replay.log().contains("Making indexes").then(|| began.elapsed()));
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let (took, output) = (began.elapsed(), replay.log());
    let events = output.split_once("Replayed ").and_then(|(_, rest)| rest.split(' ').next());
    let events: f64 =
        events.with_context(|| format!("the replay failed: {output}"))?.replace(',', "").parse()?;
    let figures = [
        Figure::new("events a second", events / took.as_secs_f64()),
        Figure::new("s in all", took.as_secs_f64()),
        Figure::new("s of that for indexes", (took - loaded.unwrap_or(took)).as_secs_f64()),
    ];
    Ok(figures.into_iter().chain(memory).collect())
}
