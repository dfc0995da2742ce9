use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "created",
    work: "a post for tomorrow to its post.created webhook",
    rivals_svix: true,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (rig, sink) = (Rig::start(plan, &[]).await?, Sink::webhooks()?);
    let channel = rig.sandbox_channels(1).await.remove(0);
    rig.world.test.subscribe(&sink.url, &["post.created"]).await;
    let tomorrow = format!(r#","publish_at":"{}""#, Timestamp::now() + SignedDuration::from_hours(24));

    let post = |_, marker: &str| rig.post_to(&channel, marker, &tomorrow);
    let figures = rig.posts(&rig.world.test)?.race(plan, &sink, post).await?;
    rig.finish(figures)
}
