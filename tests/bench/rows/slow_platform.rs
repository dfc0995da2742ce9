use std::time::Duration;

use anyhow::Result;

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "slow-platform",
    work: "a post for now, to one of 2,000 live channels whose platform takes 200 ms a call",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (rig, platform) = (Rig::start(plan, &[]).await?, Sink::mastodon(Duration::from_millis(200))?);
    let channels = rig.mastodon_channels(2000, &platform).await;

    let post = |turn: usize, marker: &str| rig.post_to(&channels[turn % channels.len()], marker, "");
    let rate = rig.posts(&rig.world.live)?.throughput(plan, &platform, post).await?;
    rig.finish(vec![Figure::rate(rate)])
}
