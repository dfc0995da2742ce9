use std::time::Instant;

use anyhow::Result;
use serde_json::json;

use super::Row;
use crate::Plan;
use crate::report::{Figure, percentiles};
use crate::rig::{Rig, TEXT};

pub const ROW: Row = Row {
    name: "next-slot",
    work: "a post for `next_slot`, one at a time, with 1,000 to 1,200 slots taken",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

const TAKEN: usize = 1000;
const MEASURED: usize = 200;

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let rig = Rig::start(plan, &[]).await?;
    let (api, brand) = (&rig.world.test, &rig.world.brand);
    let channels = rig.sandbox_channels(1).await;
    // Every hour of the week gives 1,344 slots in the 56 days that are searched.
    let day = |weekday: &'static str| {
        (0..24).map(move |hour| json!({"weekday": weekday, "time": format!("{hour:02}:00")}))
    };
    let slots: Vec<_> = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"].into_iter().flat_map(day).collect();
    api.post(format!("/v1/brands/{brand}"), json!({"slots": slots})).await.ok();

    let post =
        json!({"brand": brand, "channels": channels, "content": {"body": TEXT}, "publish_at": "next_slot"});
    let mut times = Vec::new();
    for _ in 0..TAKEN + MEASURED {
        let began = Instant::now();
        api.post("/v1/posts", post.clone()).await.ok();
        times.push(began.elapsed().as_secs_f64() * 1000.0);
    }
    let [p50, p99] = percentiles(times.split_off(TAKEN));
    rig.finish(vec![Figure::new("ms p50", p50), Figure::new("ms p99", p99)])
}
