use std::time::{Duration, Instant};

use anyhow::Result;

use super::Row;
use crate::Plan;
use crate::neighbour::Neighbour;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "busy-org",
    work: "another org's post to its post.published webhook, while one org has a tenth of --posts due at once",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan, 50)),
};

/// A backlog speeds up between these posts, as it does not between those of `busy-org`.
pub const SELDOM: Row = Row {
    name: "busy-org-seldom",
    work: "the same as busy-org, for an org that posts twice a second",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan, 2)),
};

const POSTS_PER_CHANNEL: usize = 100;

async fn run(plan: &Plan, posts_a_second: u32) -> Result<Vec<Figure>> {
    let (mut rig, platform) = (Rig::start(plan, &[]).await?, Sink::mastodon(Duration::ZERO)?);
    let (count, neighbour) = (plan.posts as usize / 10, Neighbour::with_authors(&rig, posts_a_second).await?);
    let channels = rig.mastodon_channels(count / POSTS_PER_CHANNEL, &platform).await;

    rig.world.run(&["admin", "pause", "--platform", "mastodon"]).await.ok();
    let post = |number: usize| rig.post_to(&channels[number % channels.len()], "", "");
    rig.batches(&rig.world.live)?.fill(0..count, post).await?;
    rig.settle().await?;
    let [before, _] = rig.resident()?;

    let publish = async {
        let began = Instant::now();
        rig.world.run(&["admin", "resume", "--platform", "mastodon"]).await.ok();
        platform.drain(count).await?;
        Ok(began.elapsed())
    };
    let ([p50, p99], took) = neighbour.latency_during(publish).await?;
    let [after, _] = rig.resident()?;
    rig.finish(vec![
        Figure::new("ms p50", p50),
        Figure::new("ms p99", p99),
        Figure::new("of the busy org's posts a second", count as f64 / took.as_secs_f64()),
        Figure::new("MB of memory with all of them waiting", before),
        Figure::new("MB with all of them published", after),
    ])
}
