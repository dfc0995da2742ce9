//! Crier's own processes are killed, frozen and stopped.

use crier_engines::Signal;
use crier_tests::fakes::{Bluesky, Fake, Mastodon, Platform, Step, Telegram};
use crier_tests::{Answer, Api, Fields, Receiver, Reply, World, eventually};
use reqwest::Method;
use serde_json::{Value, json};

use super::load::Load;
use super::{IMPATIENT, connect, outcomes, settled};

#[tokio::test]
async fn a_post_accepted_before_a_kill_goes_out_once_after_it() {
    let mut world = World::with(&[("CRIER_ROLES", "api,scheduler,projector")]).await;
    let telegram = connect::<Telegram>(&world).await;
    let post = world.live.announce(&world.brand, "Hello").await;

    world.crier.settings.remove("CRIER_ROLES");
    world.crier.restart().await;

    let target = settled(&world.live, &post).await;
    assert_eq!(outcomes(&world.live, &target).await, ["published"]);
    assert_eq!(telegram.texts(), ["Hello"]);
}

/// Kills Crier while the platform has its call, and returns the target once it has settled.
async fn killed_during<P: Platform>(step: Step) -> (Fake<P>, Value, World) {
    let mut world = World::with(&IMPATIENT).await;
    let platform = connect::<P>(&world).await;
    platform.script([step]);
    let post = world.live.announce(&world.brand, "Hello").await;
    platform.wait_for_publishes(1).await;

    world.crier.restart().await;

    (platform, settled(&world.live, &post).await, world)
}

#[tokio::test]
async fn a_kill_during_a_call_that_cannot_be_checked_is_handed_to_a_person() {
    let (telegram, target, world) = killed_during::<Telegram>(Step::StoreThenHang).await;

    assert_eq!(target["status"], "needs_attention");
    assert_eq!(outcomes(&world.live, &target).await, ["uncertain"]);
    assert_eq!((telegram.publishes(), telegram.posts().len()), (1, 1));
    assert_eq!(world.live.list("/v1/events?type=post_target.needs_attention").await.len(), 1);
}

#[tokio::test]
async fn a_kill_after_the_platform_stored_the_post_is_settled_by_looking() {
    let ((bluesky, on_bluesky, _first), (mastodon, on_mastodon, _second)) = tokio::join!(
        killed_during::<Bluesky>(Step::StoreThenHang),
        killed_during::<Mastodon>(Step::StoreThenHang),
    );

    assert_eq!([&on_bluesky["status"], &on_mastodon["status"]], ["published"; 2]);
    assert_eq!([bluesky.texts(), mastodon.texts()], [["Hello"]; 2]);
}

#[tokio::test]
async fn a_call_that_outlives_its_killed_worker_and_the_resend_makes_no_second_post() {
    let (bluesky, target, _world) = killed_during::<Bluesky>(Step::Hold).await;
    assert_eq!((target.text("status"), bluesky.publishes()), ("published", 2));

    bluesky.release_and_wait().await;

    assert_eq!(bluesky.texts(), ["Hello"]);
}

#[tokio::test]
async fn a_kill_after_the_answer_and_before_the_record_repeats_nothing() {
    let mut world = World::with(&IMPATIENT).await;
    let telegram = connect::<Telegram>(&world).await;
    telegram.script([Step::Hold]);
    let post = world.live.announce(&world.brand, "Hello").await;
    telegram.wait_for_publishes(1).await;

    world.nats.kill().await.unwrap();
    telegram.release();
    telegram.wait_for_posts(1).await;
    world.crier.kill().await;
    world.nats.restart().await.unwrap();
    world.crier.restart().await;

    assert_eq!(settled(&world.live, &post).await["status"], "needs_attention");
    assert_eq!(telegram.publishes(), 1);
}

#[tokio::test]
async fn a_kill_in_the_middle_of_a_thread_goes_on_from_the_part_in_doubt() {
    let mut world = World::with(&IMPATIENT).await;
    let bluesky = connect::<Bluesky>(&world).await;
    bluesky.script([Step::Pass, Step::StoreThenHang]);
    let thread = json!({"brand": world.brand, "content": {"parts": ["One", "Two", "Three"]}});
    let post = world.live.post("/v1/posts", thread).await.ok();
    bluesky.wait_for_posts(2).await;

    world.crier.restart().await;

    world.live.wait_for_post(post.id(), "published").await;
    assert_eq!(bluesky.texts(), ["One", "Two", "Three"]);
    assert!(bluesky.posts().windows(2).all(|pair| pair[1].parent.as_ref() == Some(&pair[0].id)));
}

#[tokio::test]
async fn a_kill_during_a_webhook_sends_it_again_under_the_same_id() {
    let (mut world, receiver) = (World::start().await, Receiver::start().await);
    let telegram = connect::<Telegram>(&world).await;
    world.live.subscribe(&receiver.url, &["post.published"]).await;
    receiver.script([Answer::status(204).held()]);
    world.live.announce(&world.brand, "Hello").await;
    receiver.wait_for_count(1).await;

    world.crier.restart().await;

    let hooks = receiver.wait_for_count(2).await;
    assert_eq!(
        (hooks[0].header("webhook-id"), &hooks[0].body),
        (hooks[1].header("webhook-id"), &hooks[1].body)
    );
    assert_eq!(telegram.publishes(), 1);
}

#[tokio::test]
async fn a_frozen_worker_that_wakes_after_its_deadline_sends_no_more_parts() {
    let world = World::with(&[IMPATIENT[0], IMPATIENT[1], ("CRIER_ROLES", "api,scheduler,projector")]).await;
    let telegram = connect::<Telegram>(&world).await;
    let mut frozen = world.serve("publisher").await;
    telegram.script([Step::Hold]);
    let thread = json!({"brand": world.brand, "content": {"parts": ["One", "Two"]}});
    let post = world.live.post("/v1/posts", thread).await.ok();
    telegram.wait_for_publishes(1).await;

    frozen.process().signal(Signal::STOP);
    telegram.release();
    let _other = world.serve("publisher").await;
    assert_eq!(settled(&world.live, post.id()).await["status"], "needs_attention");
    frozen.process().signal(Signal::CONT);
    frozen.terminate().await;

    // If it read its reply before its timer, the part is on record and another attempt finishes the thread.
    let expected = match settled(&world.live, post.id()).await.text("status") {
        "published" => &["One", "Two"][..],
        _ => &["One"],
    };
    assert_eq!(telegram.texts(), expected);
}

#[tokio::test]
async fn repeated_kills_under_load_lose_and_repeat_nothing() {
    let mut world = World::with(&IMPATIENT).await;
    let mut second = world.serve("scheduler,publisher,webhooks,projector").await;
    let mut load = Load::start(&world).await;

    world.crier.restart().await;
    load.goes_on().await;
    second.restart().await;
    load.goes_on().await;
    tokio::join!(world.crier.restart(), second.restart());
    load.goes_on().await;

    load.finish().await;
}

#[tokio::test]
async fn a_rolling_restart_under_load_leaves_nothing_in_doubt() {
    let mut world = World::start().await;
    let mut second = world.serve("scheduler,publisher,webhooks,projector").await;
    let mut load = Load::start(&world).await;

    for server in [&mut world.crier, &mut second] {
        server.terminate().await;
        server.restart().await;
        load.goes_on().await;
    }

    assert_eq!(load.finish().await, 0);
}

#[tokio::test]
async fn sigterm_finishes_the_open_call_and_starts_no_other() {
    let mut world = World::start().await;
    let telegram = connect::<Telegram>(&world).await;
    telegram.script([Step::Hold]);
    let open = world.live.announce(&world.brand, "Open").await;
    telegram.wait_for_publishes(1).await;
    let waiting = world.live.announce(&world.brand, "Waiting").await;

    world.crier.process().signal(Signal::TERM);
    let api = Api::new(&world.crier.url, "");
    let is_ready =
        async || Reply::try_to(api.request(Method::GET, "/readyz")).await.is_ok_and(|reply| reply.is_ok());
    eventually("it is stopping", async || !is_ready().await).await;
    assert!(world.crier.process().is_running());
    telegram.release();

    assert!(world.crier.process().exited().await.unwrap().success());
    assert_eq!(telegram.texts(), ["Open"]);
    world.crier.restart().await;
    for post in [open, waiting] {
        assert_eq!(outcomes(&world.live, &settled(&world.live, &post).await).await, ["published"]);
    }
}
