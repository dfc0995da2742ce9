use anyhow::Result;

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "published",
    work: "a post for now, to one of 1,000 sandbox channels, to its post.published webhook",
    rivals_svix: true,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (rig, sink) = (Rig::start(plan, &[]).await?, Sink::webhooks()?);
    let channels = rig.sandbox_channels(1000).await;
    rig.world.test.subscribe(&sink.url, &["post.published"]).await;

    let post = |turn: usize, marker: &str| rig.post_to(&channels[turn % channels.len()], marker, "");
    let figures = rig.posts(&rig.world.test)?.race(plan, &sink, post).await?;
    rig.finish(figures)
}
