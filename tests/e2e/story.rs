//! One announcement, from its template to its deletion, on the real Bluesky server.

use crier_tests::pds::Pds;
use crier_tests::{Fields, Receiver, World, samples};
use serde_json::json;

#[tokio::test]
async fn a_release_is_rendered_approved_edited_swapped_published_and_deleted() {
    let (Some(pds), world, receiver) = tokio::join!(Pds::start(), World::start(), Receiver::start()) else {
        return;
    };
    let (api, brand) = (&world.live, &world.brand);
    let reviewer = world.key("live", "posts:read,posts:approve").await;
    api.subscribe(&receiver.url, &["post.*"]).await;
    let channel = api.connect(brand, "bluesky", pds.settings()).await;
    api.post(format!("/v1/brands/{brand}"), json!({"approval_policy": "required_for_all"})).await.ok();
    let template = json!({
        "brand": brand, "key": "release", "body": "Crier {{ version }} is out {{ 'rust' | hashtag }}",
        "variables": {"type": "object", "properties": {"version": {"type": "string"}}, "required": ["version"]},
    });
    api.post("/v1/templates", template).await.ok();
    let picture = api.upload(brand, samples::photo(400, 300, 8, 6), &[("alt", "The new logo")]).await.ok();

    let release = json!({
        "brand": brand, "template": "release", "data": {"version": "2.0"}, "media": [picture.id()],
        "publish_at": "next_slot",
    });
    let post = api.post("/v1/posts", release).await.ok();
    let path = format!("/v1/posts/{}", post.id());
    assert_eq!((post.text("status"), &post["slot"]), ("pending_approval", &json!(false)));
    let approved = reviewer.post(format!("{path}/approve"), json!({"revision": 1})).await.ok();
    assert_eq!((approved.text("status"), &approved["slot"]), ("scheduled", &json!(true)));

    let edited = api.post(&path, json!({"data": {"version": "2.0.1"}})).await.ok();
    assert_eq!((edited.text("status"), &edited["publish_at"]), ("pending_approval", &approved["publish_at"]));
    reviewer.post(format!("{path}/approve"), json!({"revision": 1})).await.refused(409, "stale_revision");
    reviewer.post(format!("{path}/approve"), json!({"revision": 2})).await.ok();

    // This one is due now, and held. The swap gives its time to the release.
    let other = json!({"brand": brand, "channels": [channel], "content": {"body": "Can wait"}});
    let other = api.post("/v1/posts", other).await.ok();
    assert!(pds.posts().await.is_empty());
    api.post(format!("{path}/reschedule"), json!({"swap_with": other.id()})).await.ok();
    let other = api.get(format!("/v1/posts/{}", other.id())).await.ok();
    assert_eq!((&other["publish_at"], &other["slot"]), (&approved["publish_at"], &json!(true)));

    receiver.wait_for("post.published").await;
    let published = pds.posts().await;
    assert_eq!(
        published.iter().map(|post| post.text("/value/text")).collect::<Vec<_>>(),
        ["Crier 2.0.1 is out #rust"]
    );
    let image = &published[0]["value"]["embed"]["images"][0];
    assert_eq!(
        (image.text("alt"), &image["aspectRatio"]),
        ("The new logo", &json!({"width": 300, "height": 400}))
    );

    api.delete(&path).await.ok();
    receiver.wait_for("post.deleted").await;
    assert!(pds.posts().await.is_empty());
    let history = api.list(format!("{path}/history")).await;
    let asked: Vec<_> =
        history.iter().filter(|entry| entry["actor"] != "system").map(|entry| entry.text("type")).collect();
    let review = ["approval_requested", "approved"];
    assert_eq!(
        asked,
        [&["created"][..], &review, &["edited"], &review, &["rescheduled", "deletion_requested"]].concat()
    );
}
