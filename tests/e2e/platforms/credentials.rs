//! Bluesky's sessions, the only credentials of the four that expire.

use std::time::Duration;

use crier_tests::Fields;
use crier_tests::fakes::{Bluesky, Step};
use futures::future::join_all;
use jiff::Timestamp;

use super::Connected;

async fn publish(on: &Connected<Bluesky>, count: usize) {
    let posts = (0..count).map(|number| async move { on.post(&[&format!("post {number}")]).await });
    for post in join_all(posts).await {
        on.target(&post, "published").await;
    }
}

#[tokio::test]
async fn two_processes_refresh_an_expired_token_once() {
    let on = Connected::<Bluesky>::start().await;
    let _second = on.world.serve("publisher").await;
    on.fake.platform().revokes_on_reuse = true;
    on.fake.platform().expire_access_tokens();

    publish(&on, 20).await;

    assert_eq!(
        (on.fake.posts().len(), on.fake.calls("refreshSession"), on.fake.calls("createSession")),
        (20, 1, 1)
    );
}

#[tokio::test]
async fn only_a_refused_login_asks_for_a_reconnect_and_it_holds_the_posts() {
    let on = Connected::<Bluesky>::start().await;

    on.fake.platform().expire_access_tokens();
    on.fake.script_path("refreshSession", [Step::Status(503)]);
    publish(&on, 1).await;
    assert_eq!((on.fake.calls("refreshSession"), on.fake.calls("createSession")), (2, 1));

    on.fake.platform().expire_access_tokens();
    on.fake.platform().expire_refresh_tokens();
    publish(&on, 1).await;
    assert_eq!(on.fake.calls("createSession"), 2);
    let events = on.world.live.list("/v1/events").await;
    assert!(events.iter().all(|event| event["type"] != "channel.needs_reauth"));

    on.fake.platform().revoked = true;
    let first = on.post(&["held"]).await;
    on.wait_for_channel("needs_reauth").await;
    let second = on.post(&["held too"]).await;
    assert_eq!(on.target(&second, "queued").await["attempts"], 0);
    on.fake.platform().revoked = false;
    on.reconnect().await;
    on.target(&first, "published").await;
    on.target(&second, "published").await;
    assert_eq!(on.fake.posts().len(), 4);
}

#[tokio::test]
async fn a_refresh_or_reconnect_that_gives_no_refresh_token_keeps_the_stored_one() {
    let on = Connected::<Bluesky>::start().await;
    on.fake.platform().omits_refresh_token = true;

    for _ in 0..2 {
        on.fake.platform().expire_access_tokens();
        publish(&on, 1).await;
    }
    on.reconnect().await;
    on.fake.platform().expire_access_tokens();
    publish(&on, 1).await;

    let bluesky = on.fake.platform();
    assert_eq!((bluesky.refreshes, bluesky.sessions), (3, 2));
}

#[tokio::test]
async fn one_login_serves_150_posts_and_a_restart_and_a_429_waits_for_its_reset() {
    let mut on = Connected::<Bluesky>::start().await;
    publish(&on, 75).await;
    on.world.crier.terminate().await;
    on.world.crier.restart().await;

    let (pause, before) = (Duration::from_secs(2), Timestamp::now());
    on.fake.script([Step::RateLimit(pause)]);
    publish(&on, 75).await;

    assert_eq!((on.fake.posts().len(), on.fake.publishes(), on.fake.calls("createSession")), (150, 151, 1));
    let first_after = on.fake.posts()[75].sent.text("createdAt").parse::<Timestamp>().unwrap();
    assert!(first_after >= before + pause, "the whole channel waits");
}
