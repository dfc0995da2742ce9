//! Calls that are slow or cut off.

use std::time::Duration;

use crier_domain::agenda::REISSUE_AFTER;
use crier_tests::fakes::{Step, Telegram};
use crier_tests::{Fields, World};

use super::{IMPATIENT, connect, outcomes, settled};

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
async fn only_a_call_that_never_left_is_made_again() {
    let world = World::with(&IMPATIENT).await;
    let telegram = connect::<Telegram>(&world).await;

    telegram.stop_listening().await;
    let refused = world.live.announce(&world.brand, "Refused").await;
    world.live.wait_for(format!("/v1/posts/{refused}"), |post| post["targets"][0]["error"].is_object()).await;
    telegram.start_listening();
    let target = settled(&world.live, &refused).await;
    assert_eq!(
        (target.text("status"), &*outcomes(&world.live, &target).await[0]),
        ("published", "transient")
    );

    for (step, text) in [(Step::StoreThenHang, "Hung"), (Step::StoreThenReset, "Reset")] {
        telegram.script([step]);
        let post = world.live.announce(&world.brand, text).await;
        assert_eq!(settled(&world.live, &post).await["status"], "needs_attention");
    }
    assert_eq!(telegram.texts(), ["Refused", "Hung", "Reset"]);
    assert_eq!(world.live.list("/v1/events?type=post_target.needs_attention").await.len(), 2);
}
