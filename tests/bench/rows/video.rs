use std::time::Instant;

use anyhow::{Result, ensure};
use crier_tests::s3::S3;
use crier_tests::samples::long_video;
use crier_tests::{Fields, http_client};
use sha2::{Digest, Sha256};

use super::Row;
use crate::Plan;
use crate::report::Figure;
use crate::rig::Rig;

pub const ROW: Row = Row {
    name: "video",
    work: "A 1 GiB video is uploaded to JetStream and downloaded again",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan, &[])),
};

pub const ON_S3: Row = Row {
    name: "video-s3",
    work: "The same on S3, if `scripts/install-peers seaweedfs` has been run",
    rivals_svix: false,
    run: |plan| {
        Box::pin(async {
            let Some(s3) = S3::start().await else { return Ok(Vec::new()) };
            run(plan, &s3.settings()).await
        })
    },
};

const SIZE: u64 = 1 << 30;

async fn run(plan: &Plan, settings: &[(&str, &str)]) -> Result<Vec<Figure>> {
    let rig = Rig::start(plan, settings).await?;
    let rate = |since: Instant| SIZE as f64 / 1e6 / since.elapsed().as_secs_f64();

    let began = Instant::now();
    let video =
        rig.world.test.upload_body(&rig.world.brand, reqwest::Body::wrap_stream(long_video(SIZE))).await.ok();
    let upload = rate(began);

    let (began, mut hash) = (Instant::now(), Sha256::new());
    let mut reply = http_client().get(video.text("url")).send().await?.error_for_status()?;
    while let Some(chunk) = reply.chunk().await? {
        hash.update(chunk);
    }
    let download = rate(began);
    ensure!(
        video["size"] == SIZE && video["sha256"] == data_encoding::HEXLOWER.encode(&hash.finalize()),
        "the video changed"
    );
    rig.finish(vec![Figure::new("MB a second in", upload), Figure::new("MB a second out", download)])
}
