use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use crier_domain::Time;
use crier_tests::Fields;
use crier_tests::showcase::Showcase;
use crier_tests::tour::Tour;
use futures::future::try_join_all;
use tokio::time::sleep;

use super::Row;
use crate::Plan;
use crate::load::CONNECTIONS;
use crate::report::Figure;
use crate::rig::Rig;

pub const ROW: Row = Row {
    name: "pages",
    work: "every page of the dashboard, in an org with --posts posts, of which one in ten is scheduled",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

const REQUESTS: usize = 40;

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let rig = Rig::start(plan, &[]).await?;
    let made = Showcase::fill(&rig.world).await;
    fill(&rig, plan.posts as usize).await?;

    let owner = rig.world.member("owner").await;
    rig.world.run(&["admin", "users", "operator", &owner.email]).await.ok();
    let (visitor, base) = (owner.api(), rig.world.base("test"));
    let tour = Tour::take(&visitor, &base).await;
    // The posts that can still be changed are buried under the rest, so those pages are added below.
    let is_missed = |route: &&String| route.starts_with("/o/") && !route.contains("/posts/{id}/");
    let missed = Vec::from_iter(tour.unreached.iter().filter(is_missed));
    ensure!(missed.is_empty(), "these pages were not found: {missed:?}");
    let mut addresses: Vec<_> = tour.stops.into_keys().collect();
    let more = [
        "/posts?q=faster+search",
        "/posts?q=anvil",
        "/posts?q=qz",
        "/posts?q=is",
        "/posts?q=%E6%9D%B1%E4%BA%AC",
        "/posts?status=scheduled",
        "/calendar?view=week",
        "/calendar?view=day",
        "/events?q=failed",
        "/audit?q=channel",
        "/media?q=sunset",
        "/templates?q=nothing",
        "/newsletters?q=anvil",
    ];
    addresses.extend(more.map(|path| format!("{base}{path}")));
    addresses.extend(["events", "audit"].map(|list| format!("{base}/{list}?q={}", made.published)));
    addresses.extend(["edit", "move"].map(|page| format!("{base}/posts/{}/{page}", made.draft)));

    let (mut slowest, mut largest) = (0.0, 0.0);
    for address in addresses {
        let (mut times, mut kilobytes) = (Vec::new(), 0.0);
        for _ in 0..REQUESTS {
            let asked = Instant::now();
            let reply = visitor.get(&address).await;
            times.push(asked.elapsed().as_secs_f64() * 1e3);
            ensure!(reply.is_ok(), "{reply}");
            kilobytes = reply.bytes.len() as f64 / 1e3;
        }
        times.sort_by(f64::total_cmp);
        let p95 = times[REQUESTS * 95 / 100 - 1];
        eprintln!("{p95:7.1} ms {kilobytes:5.0} KB  {}", address.replace(&base, "…"));
        (slowest, largest) = (p95.max(slowest), kilobytes.max(largest));
    }
    Ok(vec![
        Figure::new("ms p95, for the slowest page", slowest),
        Figure::new("KB of HTML, for the largest", largest),
    ])
}

/// Posts through the API, so that the log and every table grow as they would.
async fn fill(rig: &Rig, posts: usize) -> Result<()> {
    let (api, channels) = (&rig.world.test, rig.sandbox_channels(CONNECTIONS).await);
    let (door, sent) = (rig.posts(api)?, Cell::new(0));
    let send = async |channel: &String| -> Result<()> {
        let mut connection = door.connect().await?;
        while sent.get() < posts {
            let turn = sent.replace(sent.get() + 1);
            let later = Time::now() + Duration::from_secs(3600 * (2 + turn as u64 / 10 % (60 * 24)));
            let timing = if turn % 10 == 0 { format!(r#","publish_at":"{later}""#) } else { String::new() };
            door.post(&mut connection, &rig.post_to(channel, &turn.to_string(), &timing)).await?;
        }
        Ok(())
    };
    try_join_all(channels.iter().map(send)).await?;

    // Each channel publishes in order, so when its last post is out the backlog is gone.
    for channel in &channels {
        let last = api.post_raw("/v1/posts", rig.post_to(channel, "last", "")).await.ok();
        while api.get(format!("/v1/posts/{}", last.id())).await.json["status"] != "published" {
            sleep(Duration::from_millis(50)).await;
        }
    }
    while !api.get("/v1/posts").await.is_ok() {
        sleep(Duration::from_secs(1)).await;
    }
    Ok(())
}
