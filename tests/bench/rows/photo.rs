use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::Result;
use crier_tests::Fields;
use crier_tests::fakes::{Bluesky, Fake};
use crier_tests::samples::photo;
use serde_json::json;

use super::Row;
use crate::Plan;
use crate::report::{Figure, percentiles};
use crate::rig::Rig;

pub const ROW: Row = Row {
    name: "photo",
    work: "A 12-megapixel JPEG is uploaded, then posted: fitted to Bluesky's 2 MB, stored and sent",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

const PHOTOS: usize = 7;

fn millis(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1000.0
}

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let (rig, bluesky) = (Rig::start(plan, &[]).await?, Fake::<Bluesky>::start().await);
    let (api, brand) = (&rig.world.live, &*rig.world.brand);
    api.connect(brand, "bluesky", bluesky.settings()).await;
    // The first fits at a lower quality. The second is so grainy that it must be shrunk too.
    let files = [photo(4032, 3024, 24, 1), photo(4032, 3024, 64, 1)];
    let done = Cell::new(false);

    let post = async |media: &str| {
        let (began, before) = (Instant::now(), bluesky.publishes());
        let post = api
            .post("/v1/posts", json!({"brand": brand, "content": {"body": "Look"}, "media": [media]}))
            .await
            .ok();
        bluesky.wait_for_publishes(before + 1).await;
        let took = millis(began);
        api.wait_for_post(post.id(), "published").await;
        took
    };
    let photos = async {
        let mut times = [const { Vec::new() }; 4];
        for _ in 0..PHOTOS {
            let began = Instant::now();
            let plain = api.upload_body(brand, files[0].clone()).await.ok();
            times[0].push(millis(began));
            times[1].push(post(plain.id()).await);
            times[2].push(post(api.upload_body(brand, files[1].clone()).await.ok().id()).await);
            times[3].push(post(plain.id()).await);
        }
        done.set(true);
        times.map(|times| percentiles(times)[0])
    };
    let others = async {
        let mut times = Vec::new();
        while !done.get() {
            let began = Instant::now();
            api.get("/v1/brands").await.ok();
            times.push(millis(began));
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        percentiles(times)
    };
    let ([upload, first, shrunk, again], [p50, p99]) = tokio::join!(photos, others);
    rig.finish(vec![
        Figure::new("MB in the photo", files[0].len() as f64 / 1e6),
        Figure::new("ms to upload", upload),
        Figure::new("ms from post to platform", first),
        Figure::new("ms for one that must shrink", shrunk),
        Figure::new("ms when it is fitted already", again),
        Figure::new("ms for other requests p50", p50),
        Figure::new("ms for other requests p99", p99),
    ])
}
