use crier_tests::World;
use crier_tests::fakes::{Discord, Telegram};

use super::{assert_says, connect, post};

#[tokio::test]
async fn a_pause_holds_back_one_platform_or_all_until_it_is_lifted() {
    let mut world = World::start().await;
    let ((discord, held), (telegram, free)) =
        (connect::<Discord>(&world).await, connect::<Telegram>(&world).await);
    world.run(&["admin", "pause", "--platform", "discrod"]).await.refused(&["discrod", "discord"]);

    world.run(&["admin", "pause", "--platform", " Discord", "--reason", "Their outage"]).await.ok();
    let first = post(&world, &held, "First", "now").await;
    world.live.wait_for_post(&post(&world, &free, "Goes on", "now").await, "published").await;
    assert_says(&world.run(&["explain", &first]).await.ok(), &["Their outage", "crier admin resume"]);

    world.run(&["admin", "pause"]).await.ok();
    let second = post(&world, &free, "Second", "now").await;
    world.crier.restart().await;
    assert_says(&world.run(&["admin", "paused"]).await.ok(), &["All publishing is paused", "to discord"]);
    assert_eq!(telegram.texts(), ["Goes on"]);

    world.run(&["admin", "resume"]).await.ok();
    world.live.wait_for_post(&second, "published").await;
    assert_eq!(discord.publishes(), 0);
    assert_says(&world.run(&["admin", "resume", "--platform", "discord"]).await.ok(), &["Nothing is paused"]);
    world.live.wait_for_post(&first, "published").await;
    assert_eq!(discord.texts(), ["First"]);
}
