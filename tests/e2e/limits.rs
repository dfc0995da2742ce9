//! The limits that the manual states, from both sides. Characters are tried with ones of several bytes.

use crier_tests::{Api, Reply, World};
use futures::{StreamExt, stream};
use serde_json::{Map, Value, json};

/// `make` gives a body with this many of what is limited.
async fn check(api: &Api, path: &str, limit: usize, code: &str, make: impl Fn(usize) -> Value) {
    api.post(path, make(limit)).await.ok();
    api.post(path, make(limit + 1)).await.refused(422, code);
}

fn text(characters: usize) -> String {
    "é".repeat(characters)
}

#[tokio::test]
async fn each_stated_limit_can_be_reached_and_not_passed() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &world.brand);
    api.sandbox(brand, "mastodon").await;
    let post = |field: &str, value: Value| {
        let mut post = json!({"brand": brand, "draft": true, "content": {"body": "Hi"}});
        post[field] = value;
        post
    };
    let labels = |count| Value::from(Map::from_iter((0..count).map(|n: usize| (n.to_string(), json!("a")))));
    let cut = |length| json!({"body": text(length), "fit": {"mastodon": "truncate"}});
    let posts = "/v1/posts";
    check(api, posts, 50, "too_many", |n| post("metadata", labels(n))).await;
    check(api, posts, 40, "invalid_metadata_key", |n| post("metadata", json!({text(n): "a"}))).await;
    check(api, posts, 500, "too_long", |n| post("metadata", json!({"a": text(n)}))).await;
    check(api, posts, 150_000, "too_long", |n| post("content", cut(n))).await;
    check(api, posts, 25, "thread_too_long", |n| post("content", json!({"parts": vec!["a"; n]}))).await;
    let batch = |n| json!({"posts": vec![post("draft", json!(true)); n]});
    check(api, "/v1/posts/batch", 100, "out_of_range", batch).await;

    let settings = format!("/v1/brands/{brand}");
    let slot = |n: usize| json!({"weekday": "monday", "time": format!("{:02}:{:02}", n / 60, n % 60)});
    check(api, &settings, 100, "too_long", |n| json!({"name": text(n)})).await;
    check(api, &settings, 200, "too_many", |n| json!({"slots": Vec::from_iter((0..n).map(slot))})).await;

    let preview = "/v1/templates/preview";
    let template = |body: String, data: Value| json!({"brand": brand, "body": body, "data": data});
    let nested = |levels| (0..levels).fold(json!(1), |inner, _: usize| json!({"a": inner}));
    check(api, preview, 16 << 10, "too_long", |n| template("a".repeat(n), json!({}))).await;
    check(api, preview, 64 << 10, "data_too_large", |n| {
        template("a".into(), json!({"a": "a".repeat(n - 8)}))
    })
    .await;
    check(api, preview, 32, "data_too_large", |n| template("a".into(), nested(n))).await;

    let draft = post("draft", json!(true));
    let keyed = async |n| api.with_header("idempotency-key", &"k".repeat(n)).post(posts, draft.clone()).await;
    keyed(255).await.ok();
    keyed(256).await.refused(400, "invalid_idempotency_key");
    let padded = async |n: usize| -> Reply {
        let body = draft.to_string();
        api.post_raw(posts, " ".repeat(n - body.len()) + &body).await
    };
    padded(1 << 20).await.ok();
    padded((1 << 20) + 1).await.refused(413, "body_too_large");
}

#[tokio::test]
async fn a_text_counts_once_for_each_channel_that_gets_it() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &world.brand);
    let mut channels = Vec::new();
    for _ in 0..13 {
        channels.push(api.sandbox(brand, "facebook").await);
    }
    let content = json!({"body": "a".repeat(63_206)});

    let post =
        |n: usize| json!({"brand": brand, "draft": true, "channels": &channels[..n], "content": content});
    check(api, "/v1/posts", 12, "post_too_large", post).await;

    let content = json!({"body": text(150_000)});
    let preview = |n: usize| json!({"brand": brand, "channels": &channels[..n], "content": content});
    check(api, "/v1/posts/preview", 6, "post_too_large", preview).await;
}

#[tokio::test]
async fn requests_that_come_together_do_not_pass_an_orgs_limit() {
    let world = World::start().await;
    let endpoint = |_| {
        world.test.post(
            "/v1/webhook_endpoints",
            json!({"url": format!("{}/hook", world.test.url), "enabled_events": ["post.failed"]}),
        )
    };

    let replies: Vec<_> = stream::iter(0..230).map(endpoint).buffer_unordered(64).collect().await;

    assert_eq!(replies.iter().filter(|reply| reply.is_ok()).count(), 200);
}

#[tokio::test]
async fn a_page_of_large_posts_ends_early_and_skips_none() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &world.brand);
    for _ in 0..12 {
        api.sandbox(brand, "facebook").await;
    }
    let post = json!({"brand": brand, "draft": true, "content": {"body": "a".repeat(63_206)}});
    for _ in 0..8 {
        api.post("/v1/posts", post.clone()).await.ok();
    }

    for list in ["/v1/posts?limit=100", "/v1/events?limit=100&type=post.created"] {
        let page = async |cursor: String| {
            let page = api.get(format!("{list}{cursor}")).await.ok();
            let ids = page["data"].as_array().unwrap().iter().map(|item| item["id"].as_str().unwrap().into());
            (ids.collect::<Vec<String>>(), page["has_more"] == true)
        };

        let (newest, has_older) = page(String::new()).await;
        let (oldest, has_yet_older) = page(format!("&starting_after={}", newest[5])).await;
        let all = [&newest[..], &oldest[..]].concat();
        let newer = page(format!("&ending_before={}", all[7])).await;

        assert_eq!((newest.len(), has_older, oldest.len(), has_yet_older), (6, true, 2, false), "{list}");
        assert_eq!(newer, (all[1..7].to_vec(), true), "{list}");
    }
}

#[tokio::test]
async fn a_page_of_posts_ends_early_for_their_data_too() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &world.brand);
    api.sandbox(brand, "facebook").await;
    api.post("/v1/templates", json!({"brand": brand, "key": "hello", "name": "Hello", "body": "Hello"}))
        .await
        .ok();
    let data = json!({"rows": vec![json!({"a": 0}); 8000]});
    let post = json!({"brand": brand, "draft": true, "template": "hello", "data": data});
    for _ in 0..70 {
        api.post("/v1/posts", post.clone()).await.ok();
    }

    let page = api.get("/v1/posts?limit=100").await.ok();

    assert!(page["has_more"] == true && page["data"][0]["data"] == data);
}
