//! Calls that are slow, or keep failing, while several processes come and go.

use std::time::Duration;

use crier_domain::agenda::REISSUE_AFTER;
use crier_tests::fakes::{Step, Telegram};
use crier_tests::{Fields, Receiver, World};

use super::{connect, outcomes, settled};

#[tokio::test]
async fn a_call_that_outlasts_its_job_is_made_once_by_two_workers() {
    let world = World::start().await;
    let _second = world.serve("scheduler,publisher").await;
    let telegram = connect::<Telegram>(&world).await;
    telegram.script([Step::Delay(REISSUE_AFTER + Duration::from_secs(1))]);

    let post = world.live.announce(&world.brand, "Hello").await;

    assert_eq!(outcomes(&world.live, &settled(&world.live, &post).await).await, ["published"]);
    assert_eq!(telegram.publishes(), 1);
}

#[tokio::test]
async fn a_deliverys_attempts_are_counted_across_restarts() {
    let (mut world, receiver) =
        (World::with(&[("CRIER_WEBHOOK_RETRIES", "1s,1s")]).await, Receiver::start().await);
    receiver.always(403);
    world.test.sandbox(&world.brand, "bluesky").await;
    let endpoint = world.test.subscribe(&receiver.url, &["post.created"]).await;
    let deliveries = format!("/v1/webhook_endpoints/{}/deliveries", endpoint.id());
    world.test.announce(&world.brand, "Hello").await;

    for calls in 1..=3 {
        receiver.wait_for_count(calls).await;
        world.crier.terminate().await;
        world.crier.restart().await;
    }

    let failed = world.test.wait_for(deliveries, |list| list["data"][0]["status"] == "failed").await;
    assert_eq!((&failed["data"][0]["attempts"], receiver.hooks().len()), (&3.into(), 3));
}
