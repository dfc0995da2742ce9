use crier_tests::{Api, EventStream, Fields, Receiver, Shell, World};
use serde_json::{Value, json};

/// Each makes one `post.created`. Gives their ids.
async fn drafts(api: &Api, brand: &str, count: usize, padding: &Value) -> Vec<String> {
    let draft = json!({"brand": brand, "content": {"body": "Hi"}, "draft": true, "metadata": padding});
    let made = api.post("/v1/posts/batch", json!({"posts": vec![draft; count]})).await.ok();
    made.list("data").iter().map(|item| item.text("/post/id").into()).collect()
}

async fn draft(api: &Api, brand: &str) -> String {
    drafts(api, brand, 1, &json!({})).await.remove(0)
}

async fn objects(stream: &mut EventStream, count: usize) -> Vec<String> {
    let mut ids = Vec::new();
    for _ in 0..count {
        ids.push(stream.event().await.text("/data/object/id").to_owned());
    }
    ids
}

#[tokio::test]
async fn a_stream_has_its_own_org_mode_and_types_and_ends_with_its_key() {
    let world = World::start().await;
    let (api, brand, other) = (&world.test, &world.brand, world.other_org().await);
    let key = api.post("/v1/api_keys", json!({"name": "Reader", "scopes": ["events:read"]})).await.ok();
    let reader = api.with_key(key.text("secret"));
    let (mut all, mut published) = (reader.stream("").await, api.stream("?types=POST.published").await);
    let (mut live, mut foreign) = (world.live.stream("").await, other.test.stream("").await);
    api.get("/v1/events/stream?types=post.nothing").await.refused(422, "unknown_event_type");

    api.sandbox(brand, "bluesky").await;
    let post = api.wait_for_post(&api.announce(brand, "Two\n\nlines").await, "published").await;
    api.post("/v1/templates", json!({"brand": brand, "key": "hi", "body": "Hi"})).await.ok();
    let theirs = other.test.sandbox(&other.brand, "x").await;

    let listed = api.list("/v1/events").await;
    for event in listed.iter().rev() {
        assert_eq!(&all.event().await, event);
    }
    assert_eq!(objects(&mut published, 1).await, [post.id()]);
    let shared = live.event().await;
    assert!(shared["type"] == "template.version_created" && shared["livemode"] == true);
    assert_eq!(objects(&mut foreign, 1).await, [theirs]);

    api.post(format!("/v1/api_keys/{}/revoke", key.id()), json!({})).await.ok();
    draft(api, brand).await;
    assert_eq!(all.next_text().await, None);
}

#[tokio::test]
async fn a_stream_resumes_on_another_replica_with_no_gap_and_no_postgres() {
    let mut world = World::start().await;
    let (api, brand, mut second) = (&world.test, &world.brand, world.serve("api").await);
    api.sandbox(brand, "bluesky").await;
    let mut stream = api.at(&second.url).stream("").await;
    let opening = stream.last_id.clone();
    let first = draft(api, brand).await;
    let event = stream.event().await;

    second.terminate().await;
    assert_eq!(stream.next_text().await, None);
    let missed = [draft(api, brand).await, draft(api, brand).await];
    let after = |id: &str| api.with_header("last-event-id", id);
    assert_eq!(objects(&mut after(event.id()).stream("").await, 2).await, missed);
    let unlisted = after("evt_01h455vb4pex5vsknk084sn02q").get("/v1/events/stream").await;
    assert!(unlisted.refused(422, "invalid_last_event_id").text("detail").contains("over 30 days old"));
    world.postgres.kill().await.unwrap();

    let mut resumed = after(&stream.last_id).stream("").await;
    let later = draft(api, brand).await;
    assert_eq!(objects(&mut resumed, 3).await, [&missed[..], &[later]].concat());
    assert_eq!(objects(&mut after(&opening).stream("").await, 1).await, [first]);
    let log = opening.split('-').next().unwrap();
    for wrong in ["yesterday".into(), "00000000-1-0".into(), format!("{log}-999999-0")] {
        after(&wrong).get("/v1/events/stream").await.refused(422, "invalid_last_event_id");
    }
}

#[tokio::test]
async fn a_stalled_reader_holds_up_nobody_and_misses_nothing() {
    let world = World::with(&[("CRIER_ROLES", "api")]).await;
    let (api, brand) = (&world.test, &world.brand);
    api.sandbox(brand, "bluesky").await;
    let (mut stalled, mut keen) = (api.stream("").await, api.stream("").await);
    // Enough bytes to fill the sockets' buffers, and then more events than the hub keeps for a reader.
    let bulky: Value = (0..50).map(|label| (label.to_string(), "x".repeat(500))).collect();
    let (light, mut seen) = (json!({}), Vec::new());

    for (count, padding) in [(30, &bulky); 20].into_iter().chain([(100, &light); 11]) {
        drafts(api, brand, count, padding).await;
        seen.extend(objects(&mut keen, count).await);
    }

    assert_eq!(objects(&mut stalled, seen.len()).await, seen);
    let last = draft(api, brand).await;
    assert_eq!(objects(&mut stalled, 1).await, [last]);
}

#[tokio::test]
async fn listen_forwards_what_a_webhook_would_bring_across_a_restart() {
    let (world, local, endpoint) = (World::start().await, Receiver::start().await, Receiver::start().await);
    let (api, brand, mut second) = (&world.test, &world.brand, world.serve("api").await);
    api.sandbox(brand, "bluesky").await;
    api.subscribe(&endpoint.url, &["post.created"]).await;
    let shell = Shell::of(&api.at(&second.url));
    let secret = shell.run(&["listen", "--print-secret"]).await.ok();
    let mut listen = shell.spawn(&["listen", "--forward-to", &local.url, "--events", "post.created"]).await;
    listen.wait_for_output("Listening").await.unwrap();

    second.kill().await;
    draft(api, brand).await;
    second.restart().await;

    let (forwarded, delivered) =
        (local.wait_for("post.created").await, endpoint.wait_for("post.created").await);
    assert_eq!(forwarded.json, delivered.json);
    for name in ["content-type", "webhook-id"] {
        assert_eq!(forwarded.header(name), delivered.header(name));
    }
    standardwebhooks::Webhook::new(secret.trim())
        .unwrap()
        .verify(&forwarded.body, &forwarded.headers)
        .unwrap();

    let key = api.get("/v1/me").await.ok().text("/api_key/id").to_owned();
    api.post(format!("/v1/api_keys/{key}/revoke"), json!({})).await.ok();
    assert_eq!(listen.exited().await.unwrap().code(), Some(3));
    assert!(listen.output().contains("has been revoked") && local.hooks().len() == 1);
}
