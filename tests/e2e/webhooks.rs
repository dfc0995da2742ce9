//! Webhooks, against a receiver that misbehaves as real ones do.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use crier_tests::fakes::{Fake, Mastodon, Step, Telegram};
use crier_tests::{Answer, Api, Fields, Hook, Receiver, World};
use futures::future::join_all;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};

use crate::posts::from_now;

/// A world with a sandbox channel, and an endpoint for `post.created`.
struct Subscribed {
    world: World,
    receiver: Receiver,
    endpoint: Value,
    path: String,
}

impl Subscribed {
    async fn with(settings: &[(&str, &str)]) -> Self {
        let (world, receiver) = (World::with(settings).await, Receiver::start().await);
        world.test.sandbox(&world.brand, "bluesky").await;
        let endpoint = world.test.subscribe(&format!("{}?token=hush", receiver.url), &["post.created"]).await;
        Self { path: format!("/v1/webhook_endpoints/{}", endpoint.id()), world, receiver, endpoint }
    }

    fn api(&self) -> &Api {
        &self.world.test
    }

    async fn create_posts(&self, count: usize) -> BTreeSet<String> {
        let draft = json!({"brand": self.world.brand, "content": {"body": "Hi"}, "draft": true});
        let posts = join_all((0..count).map(|_| self.api().post("/v1/posts", draft.clone()))).await;
        posts.into_iter().map(|post| post.ok().id().into()).collect()
    }

    async fn latest_delivery(&self, status: &str) -> Value {
        self.api()
            .wait_for(format!("{}/deliveries", self.path), |page| page["data"][0]["status"] == status)
            .await["data"][0]
            .take()
    }

    async fn attempts(&self, delivery: &Value) -> Vec<Value> {
        self.api().list(format!("/v1/webhook_deliveries/{}/attempts", delivery.id())).await
    }
}

fn is_signed_by(hook: &Hook, secret: &str) -> bool {
    let mut mac =
        Hmac::<sha2::Sha256>::new_from_slice(&STANDARD.decode(&secret["whsec_".len()..]).unwrap()).unwrap();
    mac.update(format!("{}.{}.", hook.header("webhook-id"), hook.header("webhook-timestamp")).as_bytes());
    mac.update(&hook.body);
    let expected = format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()));
    hook.header("webhook-signature").split(' ').any(|signature| signature == expected)
}

fn subjects(hooks: &[Hook]) -> BTreeSet<String> {
    hooks.iter().map(|hook| hook.json.text("subject").into()).collect()
}

#[tokio::test]
async fn a_webhook_is_a_signed_cloud_event_and_both_secrets_sign_during_a_roll() {
    let test = Subscribed::with(&[]).await;
    let old = test.endpoint.text("secret");
    let roll = async |hours| {
        test.api().post(format!("{}/roll_secret", test.path), json!({"overlap_hours": hours})).await.ok()
    };
    let next = async |count: usize| {
        test.create_posts(1).await;
        test.receiver.wait_for_count(count).await.remove(count - 1)
    };

    let hook = next(1).await;
    let fields: Vec<_> = hook
        .json
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .collect();
    assert_eq!(fields, ["data", "id", "livemode", "source", "specversion", "subject", "time", "type"]);
    assert_eq!(
        (hook.header("content-type"), hook.header("webhook-id")),
        ("application/cloudevents+json", hook.json.id())
    );
    assert_eq!(*hook.object(), test.api().get(format!("/v1/posts/{}", hook.json.text("subject"))).await.ok());
    assert_eq!(
        hook.json["data"],
        test.api().get(format!("/v1/events/{}", hook.json.id())).await.ok()["data"]
    );
    assert!(is_signed_by(&hook, old));

    let (new, hook) = (roll(1).await, next(2).await);
    assert!(is_signed_by(&hook, old) && is_signed_by(&hook, new.text("secret")));
    let (newest, hook) = (roll(0).await, next(3).await);
    assert!(is_signed_by(&hook, newest.text("secret")) && !hook.header("webhook-signature").contains(' '));
    assert_eq!(test.api().get(&test.path).await.ok().get("secret"), None);
}

#[tokio::test]
async fn a_delivery_that_fails_twice_arrives_on_the_third_call_with_each_cause_recorded() {
    let test =
        Subscribed::with(&[("CRIER_WEBHOOK_RETRIES", "100ms,100ms,1h"), ("CRIER_WEBHOOK_TIMEOUT", "2s")])
            .await;
    test.receiver.script([
        Answer::status(200).held(),
        Answer::status(302).header("location", "/elsewhere"),
        Answer::status(200).body("thanks"),
    ]);

    test.create_posts(1).await;

    let delivery = test.latest_delivery("succeeded").await;
    let hooks = test.receiver.hooks();
    assert_eq!(
        hooks.iter().map(|hook| hook.header("webhook-id")).collect::<Vec<_>>(),
        [delivery.text("event"); 3]
    );
    let causes: Value =
        test.attempts(&delivery).await.iter().map(|attempt| attempt["error"].clone()).collect();
    assert_eq!(
        causes,
        json!([
            null,
            "It answered 302 Found. Redirects are not followed.",
            "No complete reply came in time."
        ])
    );
    test.api()
        .wait_for(format!("/v1/webhook_deliveries/{}", delivery.id()), |delivery| {
            delivery["response_body"] == "thanks"
        })
        .await;
}

#[tokio::test]
async fn three_attempts_are_three_requests_across_restarts_and_a_resend_makes_a_fourth() {
    let mut test = Subscribed::with(&[("CRIER_WEBHOOK_RETRIES", "1s,1s")]).await;
    test.receiver.always(403);
    test.create_posts(1).await;

    for calls in 1..3 {
        test.receiver.wait_for_count(calls).await;
        test.world.crier.terminate().await;
        test.world.crier.restart().await;
    }

    let delivery = test.latest_delivery("failed").await;
    assert_eq!(
        (&delivery["attempts"], test.attempts(&delivery).await.len(), test.receiver.hooks().len()),
        (&json!(3), 3, 3)
    );
    test.receiver.always(204);
    assert_eq!(
        test.api().post(format!("/v1/webhook_deliveries/{}/resend", delivery.id()), json!({})).await.status,
        202
    );
    assert_eq!(test.latest_delivery("succeeded").await["attempts"], 4);
}

#[tokio::test]
async fn an_endpoint_that_keeps_failing_is_disabled_with_an_event_and_a_replay_brings_what_it_missed() {
    let test = Subscribed::with(&[
        ("CRIER_WEBHOOK_DISABLE_AFTER", "1ms"),
        ("CRIER_WEBHOOK_DISABLE_AFTER_FAILURES", "20"),
    ])
    .await;
    let watcher = Receiver::start().await;
    test.api().subscribe(&watcher.url, &["webhook_endpoint.disabled"]).await;
    test.create_posts(1).await;
    test.latest_delivery("succeeded").await;
    let since = json!({"since": from_now(1)});
    test.receiver.always(500);

    let mut missed = test.create_posts(20).await;
    let news = watcher.wait_for("webhook_endpoint.disabled").await;
    missed.extend(test.create_posts(5).await);

    assert_eq!((news.object().text("host"), news.json.to_string().contains("hush")), ("127.0.0.1", false));
    test.api().post(format!("{}/replay", test.path), since.clone()).await.refused(409, "endpoint_disabled");
    test.receiver.always(200);
    test.api().post(&test.path, json!({"status": "enabled"})).await.ok();
    test.api().post(format!("{}/replay", test.path), since).await.ok();
    assert_eq!(subjects(&test.receiver.wait_for_matching(25, |hook| hook.answered == 200).await), missed);
}

#[tokio::test]
async fn an_answer_of_gone_disables_the_endpoint() {
    let test = Subscribed::with(&[]).await;
    test.receiver.always(410);

    test.create_posts(1).await;

    let endpoint = test.api().wait_for(&test.path, |endpoint| endpoint["status"] == "disabled").await;
    assert!(endpoint.text("disabled_reason").contains("410"));
    test.latest_delivery("failed").await;
}

#[tokio::test]
async fn an_endpoint_that_hangs_has_128_calls_open_and_delays_no_other() {
    let test = Subscribed::with(&[("CRIER_WEBHOOK_TIMEOUT", "120s")]).await;
    let healthy = Receiver::start().await;
    test.api().subscribe(&healthy.url, &["post.*"]).await;
    test.receiver.always(Answer::status(204).held());

    let posts = test.create_posts(150).await;

    assert_eq!(subjects(&healthy.wait_for_count(150).await), posts);
    assert_eq!(test.receiver.wait_for_count(128).await.len(), 128);
    test.receiver.always(204);
    test.receiver.release();
    assert_eq!(subjects(&test.receiver.wait_for_count(150).await), posts);
}

#[tokio::test]
async fn one_target_that_succeeds_and_one_that_fails_each_have_their_event() {
    let (world, receiver) = (World::start().await, Receiver::start().await);
    let (api, brand) = (&world.live, &world.brand);
    let (mastodon, telegram) = (Fake::<Mastodon>::start().await, Fake::<Telegram>::start().await);
    api.connect(brand, mastodon.provider(), mastodon.settings()).await;
    api.connect(brand, telegram.provider(), telegram.settings()).await;
    let endpoint = api.subscribe(&receiver.url, &["post_target.*", "post.partially_published"]).await;
    let other_mode = Receiver::start().await;
    world.test.subscribe(&other_mode.url, &["*"]).await;
    telegram.script([Step::Reject]);

    api.announce(brand, "Hello").await;

    let hooks = receiver.wait_for_count(3).await;
    assert!(
        hooks.iter().all(|hook| is_signed_by(hook, endpoint.text("secret")) && hook.json["livemode"] == true)
    );
    assert_eq!(receiver.wait_for("post_target.published").await.object()["provider"], "mastodon");
    assert!(
        receiver.wait_for("post_target.failed").await.object().text("/error/message").contains("Bad Request")
    );
    assert!(other_mode.hooks().is_empty());
}
