use anyhow::{Context, Result};
use crier_tests::{Api, Fields};
use serde_json::json;

use super::Row;
use crate::Plan;
use crate::load::Door;
use crate::report::Figure;
use crate::rig::TEXT;
use crate::sink::Sink;

pub const ROW: Row = Row {
    name: "svix",
    work: "a Svix message to its webhook",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let given = plan.svix_url.as_ref().zip(plan.svix_token.as_ref());
    let (url, token) = given.context("give --svix-url and --svix-token")?;
    let svix = Api::new(url.as_str().trim_end_matches('/'), token);
    Door::new(&svix.url, token)?.connect().await.context("cannot reach Svix")?;

    let sink = Sink::webhooks()?;
    let app = format!("/api/v1/app/{}", svix.post("/api/v1/app", json!({"name": "bench"})).await.ok().id());
    svix.post(format!("{app}/endpoint"), json!({"url": sink.url})).await.ok();

    let message =
        |_, marker: &str| format!(r#"{{"eventType":"post.created","payload":{{"body":"{TEXT} {marker}"}}}}"#);
    let figures = Door::new(&format!("{}{app}/msg", svix.url), token)?.race(plan, &sink, message).await;
    svix.delete(app).await.ok();
    figures
}
