use anyhow::Result;
use serde_json::json;

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "templated",
    work: "a templated post to 10 sandbox channels, and a plain post to one, to each target's webhook",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

/// Every platform that takes a post without media, so that no two channels of a post share their text.
const PLATFORMS: [&str; 10] = [
    "bluesky",
    "mastodon",
    "gab",
    "x",
    "threads",
    "linkedin",
    "linkedin_pages",
    "facebook",
    "discord",
    "telegram",
];
const CHANNELS: usize = 1000;

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (rig, sink, channels) = set_up(plan).await?;
    let post = |turn: usize, marker: &str| rig.post_to(&channels[turn % CHANNELS], marker, "");
    let plain = rig.posts(&rig.world.test)?.throughput(plan, &sink, post).await?;
    drop(rig);

    let (rig, sink, channels) = set_up(plan).await?;
    let (api, brand) = (&rig.world.test, &rig.world.brand);
    api.post(format!("/v1/brands/{brand}"), json!({"utm_domains": ["example.com"]})).await.ok();
    let template = json!({
        "brand": brand, "key": "release",
        "body": "Version {{ version }} is out, with {{ changes | join(', ') }}. Read what is new at {{ url }} {{ tags | hashtags }}",
        "overrides": {"x": "{{ version }} is out: {{ changes | first }}. {{ url }}"},
        "variables": {
            "required": ["version", "changes", "url"],
            "properties": {"version": {"type": "string"}, "changes": {"items": {"type": "string"}}, "url": {"format": "uri"}},
        },
    });
    api.post("/v1/templates", template).await.ok();
    let data = json!({
        "version": "2.4", "changes": ["faster search", "a dark theme", "a dozen fixes"],
        "url": "https://example.com/releases/2.4", "tags": ["release notes"],
    });
    let posts: Vec<_> = channels
        .chunks(PLATFORMS.len())
        .map(|channels| {
            json!({"brand": brand, "channels": channels, "template": "release", "data": data}).to_string()
        })
        .collect();
    let post = |turn: usize, _: &str| posts[turn % posts.len()].clone();
    let templated = rig.posts(api)?.fanned_throughput(plan, &sink, PLATFORMS.len(), post).await?;

    rig.finish(vec![
        Figure::new("targets a second, plain", plain),
        Figure::new("targets a second, templated", templated),
        Figure::new("% of a plain target's cost", 100.0 * plain / templated),
    ])
}

async fn set_up(plan: &Plan) -> Result<(Rig, Sink, Vec<String>)> {
    let (rig, sink) = (Rig::start(plan, &[]).await?, Sink::webhooks()?);
    let request = |number: usize| json!({"provider": "sandbox", "emulates": PLATFORMS[number % PLATFORMS.len()], "settings": {}});
    let channels = rig.channels(&rig.world.test, CHANNELS, request).await;
    rig.world.test.subscribe(&sink.url, &["post_target.published"]).await;
    Ok((rig, sink, channels))
}
