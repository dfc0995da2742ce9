use std::time::Duration;

use crier_tests::download;
use crier_tests::relay::{SENDER, Station, text};
use crier_tests::{Fields, Receiver, World, eventually, samples};
use jiff::Timestamp;
use serde_json::json;

use super::{connect, operator_of, org_path, post};

#[tokio::test]
async fn a_read_only_org_changes_nothing_and_its_scheduled_posts_still_go() {
    let world = World::with(&[("CRIER_ROLES", "api,projector")]).await;
    let World { live, brand, org, .. } = &world;
    let (fake, owner) = (connect(live, brand).await, world.member("owner").await);
    let [goes, withdrawn] = [live.announce(brand, "Goes").await, live.announce(brand, "Withdrawn").await];

    world
        .run(&["admin", "orgs", "update", org, "--status", "Read-Only", "--status-note", "Unpaid."])
        .await
        .ok();

    let refusal = live.post("/v1/posts", post(brand, "New")).await.refused(403, "org_read_only");
    assert!(refusal.text("detail").ends_with("Unpaid."));
    live.post(format!("/v1/brands/{brand}"), json!({"name": "New"})).await.refused(403, "org_read_only");
    live.upload_body(brand, samples::photo(8, 8, 1, 1)).await.refused(403, "org_read_only");
    let home = owner.get(world.base("live")).await;
    assert!(home.status == 200 && home.text().contains("This org is read-only. Unpaid."));
    assert_eq!(live.list("/v1/posts").await.len(), 2);
    live.post(format!("/v1/posts/{withdrawn}/cancel"), json!({})).await.ok();
    let _workers = world.serve("scheduler,publisher").await;
    live.wait_for_post(&goes, "published").await;
    assert_eq!(fake.texts(), ["Goes"]);
    let key = live.get("/v1/me").await.ok();
    live.post(format!("/v1/api_keys/{}/revoke", key.text("/api_key/id")), json!({})).await.ok();
}

#[tokio::test]
async fn a_suspended_org_has_nothing_in_or_out_while_its_deadlines_run() {
    let world = World::with(&[("CRIER_ROLES", "api,projector")]).await;
    let (World { live, brand, .. }, org) = (&world, org_path(&world.org, ""));
    let (operator, other) = (operator_of(&world).await, world.other_org().await);
    let (fake, receiver) = (connect(live, brand).await, Receiver::start().await);
    live.subscribe(&receiver.url, &["post.*"]).await;
    let media = live.upload_body(brand, samples::photo(8, 8, 1, 1)).await.ok();
    let owner = world.member("owner").await;
    let waits = live.announce(brand, "Waits").await;
    let mut urgent = post(brand, "Runs out");
    let (urgent, deadline) = eventually("a post with a near deadline is taken", async || {
        let deadline = Timestamp::now() + Duration::from_secs(2);
        urgent["publish_by"] = json!(deadline.to_string());
        let reply = live.post("/v1/posts", urgent.clone()).await;
        if reply.is_ok() { Ok((reply.ok(), deadline)) } else { Err(reply) }
    })
    .await;

    operator.post(&org, json!({"status": "suspended", "status_note": "Spam."})).await.ok();
    let _workers = world.serve("scheduler,publisher,webhooks").await;

    live.get("/v1/me").await.refused(403, "org_suspended");
    owner.get(world.base("live")).await.shows(403, "Spam.");
    download(&media).await.refused(404, "not_found");
    eventually("the deadline has passed", async || Timestamp::now() > deadline).await;
    let theirs = Receiver::start().await;
    other.test.subscribe(&theirs.url, &["post.published"]).await;
    other.test.sandbox(&other.brand, "discord").await;
    other.test.announce(&other.brand, "A neighbour goes on").await;
    theirs.wait_for("post.published").await;
    assert_eq!((fake.publishes(), receiver.hooks().len()), (0, 0));

    assert!(operator.post(&org, json!({"status": "active"})).await.ok()["status_note"].is_null());
    let failed = receiver.wait_for("post.failed").await;
    assert_eq!(
        (failed.object().id(), failed.object().text("/targets/0/error/code")),
        (urgent.id(), "expired")
    );
    assert_eq!(receiver.wait_for("post.published").await.object().id(), waits);
    assert_eq!(fake.texts(), ["Waits"]);
}

#[tokio::test]
async fn while_its_org_is_suspended_the_relay_leaves_messages_with_the_gateway() {
    let Some(station) = Station::start().await else { return };
    station.install_notes().await;
    let texts = station.link("notes").await.write(&text("Later")).unwrap();
    let set = async |status| {
        station.world.run(&["admin", "orgs", "update", "relay", "--status", status]).await.ok()
    };
    // The relay's door reads the Directory as it stands, and a keyed request waits for that to be level.
    let level = async || station.world.live.get("/v1/me").await.ok();

    set("suspended").await;
    level().await;
    let reply = station.rest.post("/v1/publications", json!({"address": SENDER, "text": texts[0]})).await;
    assert_eq!(reply.status, 503);

    set("active").await;
    level().await;
    assert_eq!(station.deliver(&texts).await, "published");
}
