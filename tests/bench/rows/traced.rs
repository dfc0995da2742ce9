use anyhow::{Result, ensure};
use crier_engines::free_port;

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "traced",
    work: "the work of `published` with telemetry off, and with metrics on and 1% of traces sent over OTLP",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (collector, port) = (Sink::webhooks()?, free_port()?.to_string());
    let on = [
        ("CRIER_METRICS_LISTEN", port.as_str()),
        ("OTEL_EXPORTER_OTLP_ENDPOINT", &collector.url),
        ("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"),
        ("OTEL_TRACES_SAMPLER_ARG", "0.01"),
        // The default of 5 s can outlast a short run.
        ("OTEL_BSP_SCHEDULE_DELAY", "1000"),
    ];
    // In this order, a machine that slows down or speeds up favours neither.
    let rates =
        [rate(plan, &[]).await?, rate(plan, &on).await?, rate(plan, &on).await?, rate(plan, &[]).await?];
    ensure!(collector.drain(1).await?.calls > 0, "no span reached the collector");
    let (off, on) = ((rates[0] + rates[3]) / 2.0, (rates[1] + rates[2]) / 2.0);
    Ok(vec![
        Figure::new("a second, off", off),
        Figure::new("a second, on", on),
        Figure::new("% slower", (1.0 - on / off) * 100.0),
    ])
}

async fn rate(plan: &Plan, settings: &[(&str, &str)]) -> Result<f64> {
    let (rig, sink) = (Rig::start(plan, settings).await?, Sink::webhooks()?);
    let channels = rig.sandbox_channels(1000).await;
    rig.world.test.subscribe(&sink.url, &["post.published"]).await;
    let post = |turn: usize, marker: &str| rig.post_to(&channels[turn % channels.len()], marker, "");
    rig.posts(&rig.world.test)?.throughput(plan, &sink, post).await
}
