use std::time::Instant;

use anyhow::{Context, Result};
use crier_tests::{Server, serve};

use super::Row;
use crate::Plan;
use crate::long_log::LongLog;
use crate::report::Figure;
use crate::rig::{TEXT, memory_of};

pub const ROW: Row = Row {
    name: "restart",
    work: "ready after a restart on a log of --posts published posts",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let log = LongLog::of(plan).await?;
    let engines = log.start(plan).await?;
    let mut settings = engines.settings.clone();
    // A projector would fill the empty database meanwhile, which is the row `replay`.
    settings.insert("CRIER_ROLES".into(), "api,scheduler,publisher,webhooks".into());
    let publish = async |crier: &Server| {
        let api = log.test.at(&crier.url);
        api.wait_for("/v1/me", |_| true).await;
        api.wait_for_post(&api.announce(&log.brand, TEXT).await, "published").await;
    };
    // The first start folds the whole log, and leaves the snapshots that a running install has.
    let mut crier = serve(settings).await;
    publish(&crier).await;
    crier.terminate().await;

    let began = Instant::now();
    crier.restart().await;
    let ready = began.elapsed();
    publish(&crier).await;
    Ok(vec![
        Figure::new("ms until it is ready", ready.as_secs_f64() * 1e3),
        Figure::new("ms until a new post is published", began.elapsed().as_secs_f64() * 1e3),
        memory_of(crier.process().id().context("crier has ended")?)?,
    ])
}
