//! A channel's life: health checks, reconnecting, disabling and deleting.

use crier_tests::fakes::{Fake, Mastodon};
use crier_tests::{Fields, Receiver, World, eventually};
use serde_json::json;

use crate::posts::from_now;

#[tokio::test]
async fn the_regular_check_finds_revoked_credentials_and_posts_wait_for_a_reconnect() {
    let world = World::with(&[("CRIER_CHANNEL_CHECK_EVERY", "500ms")]).await;
    let (api, brand) = (&world.live, &world.brand);
    let (mastodon, receiver) = (Fake::<Mastodon>::start().await, Receiver::start().await);
    api.subscribe(&receiver.url, &["channel.*"]).await;
    let channel = api.connect(brand, mastodon.provider(), mastodon.settings()).await;
    let path = format!("/v1/channels/{channel}");

    mastodon.platform().revoked = true;

    let news = receiver.wait_for("channel.needs_reauth").await;
    assert!(news.object()["status_note"].is_string());
    assert!(!news.json.to_string().contains(mastodon.settings().text("token")));
    let post = api
        .post("/v1/posts", json!({"brand": brand, "channels": [channel], "content": {"body": "Waiting"}}))
        .await
        .ok();
    api.post(&path, json!({"status": "active"})).await.refused(409, "channel_needs_reauth");
    let reconnect =
        async || api.post(format!("{path}/reconnect"), json!({"settings": mastodon.settings()})).await;
    reconnect().await.refused(422, "credentials_refused");
    assert_eq!(mastodon.publishes(), 0);

    mastodon.platform().revoked = false;
    assert_eq!(reconnect().await.ok().text("status"), "active");

    api.wait_for_post(post.id(), "published").await;
    receiver.wait_for("channel.reconnected").await;
    assert_eq!(mastodon.texts(), ["Waiting"]);
}

#[tokio::test]
async fn a_disabled_channel_holds_its_posts_and_a_deleted_one_fails_them_and_loses_its_credentials() {
    let world = World::start().await;
    let (api, brand, mastodon) = (&world.live, &world.brand, Fake::<Mastodon>::start().await);
    let channel = api.connect(brand, mastodon.provider(), mastodon.settings()).await;
    let path = format!("/v1/channels/{channel}");
    let post = api
        .post("/v1/posts", json!({"brand": brand, "content": {"body": "Hi"}, "publish_at": from_now(3000)}))
        .await
        .ok();
    let secrets = async || {
        let state = world.nats.monitor("/jsz?streams=true").await.unwrap();
        let streams = state.list("/account_details/0/stream_detail");
        streams.iter().find(|stream| stream["name"] == "VAULT").unwrap()["state"]["messages"]
            .as_u64()
            .unwrap()
    };
    let with_credentials = secrets().await;

    api.post(&path, json!({"status": "disabled"})).await.ok();
    api.post("/v1/posts", json!({"brand": brand, "content": {"body": "Hi"}}))
        .await
        .refused(422, "no_channels");
    let edit = json!({"content": {"body": "Hello"}});
    let edited = api.post(format!("/v1/posts/{}", post.id()), edit).await.ok();
    assert_eq!(edited.text("/targets/0/parts/0"), "Hello");
    api.delete(&path).await.ok();

    assert_eq!(api.wait_for_post(post.id(), "failed").await.text("/targets/0/error/code"), "channel_deleted");
    api.get(&path).await.refused(404, "not_found");
    eventually("the credentials are erased", async || secrets().await < with_credentials).await;
    let events = api.list("/v1/events?type=channel.*").await;
    let kinds: Vec<_> = events.iter().map(|event| event.text("type")).collect();
    assert_eq!(
        (kinds, mastodon.publishes()),
        (vec!["channel.deleted", "channel.disabled", "channel.connected"], 0)
    );
}
