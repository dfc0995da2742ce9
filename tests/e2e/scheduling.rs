//! Slots, moves and approvals.

use std::collections::BTreeSet;

use crier_tests::fakes::{Fake, Telegram};
use crier_tests::{Api, Fields, Receiver, World};
use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::posts::{HOUR, from_now};

fn request(brand: &str, at: &str) -> Value {
    json!({"brand": brand, "content": {"body": "Hi"}, "publish_at": at})
}

async fn schedule(api: &Api, brand: &str, at: &str) -> Value {
    api.post("/v1/posts", request(brand, at)).await.ok()
}

fn action(post: &Value, action: &str) -> String {
    format!("/v1/posts/{}/{action}", post.id())
}

pub fn daily(times: &[&str]) -> Vec<Value> {
    let days = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"];
    days.iter().flat_map(|day| times.iter().map(move |time| json!({"weekday": day, "time": time}))).collect()
}

#[tokio::test]
async fn two_hundred_concurrent_posts_through_two_processes_get_two_hundred_slots() {
    let world = World::start().await;
    let (replica, brand) = (world.serve("api").await, &world.brand);
    let callers = [world.test.clone(), world.test.at(&replica.url)];
    world.test.sandbox(brand, "bluesky").await;
    let slots = daily(&["08:00", "10:00", "12:00", "14:00"]);
    world
        .test
        .post(format!("/v1/brands/{brand}"), json!({"timezone": "America/New_York", "slots": slots}))
        .await
        .ok();

    let posts = join_all(callers.iter().cycle().take(200).map(|api| schedule(api, brand, "next_slot"))).await;

    let times: BTreeSet<Timestamp> =
        posts.iter().map(|post| post.text("publish_at").parse().unwrap()).collect();
    assert_eq!(times.len(), 200);
    assert!(
        times.iter().all(|time| [8, 10, 12, 14].contains(&time.in_tz("America/New_York").unwrap().hour()))
    );
    let days = times.last().unwrap().duration_since(*times.first().unwrap()).as_hours() / 24;
    assert!(days <= 50, "no slot is passed over, so 200 take 50 days, not {days}");
}

#[tokio::test]
async fn slots_follow_their_posts_through_moves_swaps_and_cancels() {
    let world = World::start().await;
    let (api, brand) = (&world.test, &world.brand);
    api.sandbox(brand, "bluesky").await;
    let (first, second) = (schedule(api, brand, "next_slot").await, schedule(api, brand, "next_slot").await);
    let loose = schedule(api, brand, first.text("publish_at")).await;
    let move_to = async |post: &Value, at: &Value| {
        api.post(action(post, "reschedule"), json!({"publish_at": at})).await
    };
    assert_eq!((&first["slot"], &loose["slot"]), (&json!(true), &json!(false)));

    let taken = move_to(&loose, &second["publish_at"]).await.refused(409, "slot_taken");
    assert_eq!(taken["errors"][0]["detail"]["post"], second["id"]);

    let swapped = api.post(action(&loose, "reschedule"), json!({"swap_with": second.id()})).await.ok();
    assert_eq!((&swapped["publish_at"], &swapped["slot"]), (&second["publish_at"], &json!(true)));
    let taken = move_to(&first, &second["publish_at"]).await.refused(409, "slot_taken");
    assert_eq!(taken["errors"][0]["detail"]["post"], loose["id"]);

    api.post(action(&loose, "cancel"), json!({})).await.ok();
    assert_eq!(move_to(&first, &second["publish_at"]).await.ok()["slot"], true);
    assert_eq!(schedule(api, brand, "next_slot").await["publish_at"], first["publish_at"]);

    let mut hurried = request(brand, "next_slot");
    hurried["publish_by"] = second["publish_at"].clone();
    api.post("/v1/posts", hurried).await.refused(422, "no_slot_before_publish_by");
    api.post(format!("/v1/brands/{brand}"), json!({"slots": []})).await.ok();
    api.post("/v1/posts", request(brand, "next_slot")).await.refused(422, "no_slots");
}

#[tokio::test]
async fn racing_swaps_leave_each_slot_with_one_post() {
    let world = World::start().await;
    let (replica, brand) = (world.serve("api").await, &world.brand);
    let callers = [world.test.clone(), world.test.at(&replica.url)];
    world.test.sandbox(brand, "bluesky").await;
    let posts = join_all((0..4).map(|_| schedule(&world.test, brand, "next_slot"))).await;
    let swap = |turn: usize| {
        callers[turn % 2].post(
            action(&posts[turn % 4], "reschedule"),
            json!({"swap_with": posts[(turn + 1 + turn / 4) % 4].id()}),
        )
    };

    let replies = join_all((0..12).map(swap)).await;

    assert!(replies.iter().any(|reply| reply.is_ok()));
    let after = world.test.list("/v1/posts").await;
    let times = |posts: &[Value]| {
        posts.iter().map(|post| post.text("publish_at").to_owned()).collect::<BTreeSet<_>>()
    };
    assert_eq!(times(&after), times(&posts));
    let outsider = schedule(&world.test, brand, &from_now(HOUR)).await;
    for post in &after {
        let taken =
            world.test.post(action(&outsider, "reschedule"), json!({"publish_at": post["publish_at"]})).await;
        assert_eq!(taken.refused(409, "slot_taken")["errors"][0]["detail"]["post"], post["id"]);
    }
}

#[tokio::test]
async fn changed_text_and_time_go_out_once_at_the_new_time() {
    let world = World::start().await;
    let (api, brand, telegram) = (&world.live, &world.brand, Fake::<Telegram>::start().await);
    api.connect(brand, telegram.provider(), telegram.settings()).await;
    let post = schedule(api, brand, &from_now(4000)).await;
    let later = from_now(5000);

    api.post(format!("/v1/posts/{}", post.id()), json!({"content": {"body": "New"}, "publish_at": later}))
        .await
        .ok();

    api.wait_for_post(post.id(), "published").await;
    let attempts = api.list(format!("/v1/post_targets/{}/attempts", post.text("/targets/0/id"))).await;
    assert!(attempts[0].text("started_at").parse::<Timestamp>().unwrap() >= later.parse().unwrap());
    assert_eq!((attempts.len(), telegram.texts()), (1, vec!["New".to_owned()]));
}

#[tokio::test]
async fn nothing_unapproved_goes_out() {
    let world = World::start().await;
    let (api, brand, receiver) = (&world.test, &world.brand, Receiver::start().await);
    let reviewer = world.key("test", "posts:read,posts:approve").await;
    let writer = world.key("test", "posts:write,brands:write").await;
    api.sandbox(brand, "bluesky").await;
    api.subscribe(&receiver.url, &["post.approval_requested", "post.approved", "post.rejected"]).await;
    let policy =
        async |policy| writer.post(format!("/v1/brands/{brand}"), json!({"approval_policy": policy})).await;
    policy("required_for_editors_and_keys").await.ok();
    policy("none").await.refused(403, "missing_scope");

    let post = schedule(api, brand, "now").await;
    assert_eq!((post.text("status"), post.text("/targets/0/status")), ("pending_approval", "held"));
    api.post(action(&post, "approve"), json!({})).await.refused(403, "own_post");
    writer.post(action(&post, "approve"), json!({})).await.refused(403, "missing_scope");
    writer.post(format!("/v1/posts/{}", post.id()), json!({"content": {"body": "Changed"}})).await.ok();
    reviewer.post(action(&post, "approve"), json!({"revision": 1})).await.refused(409, "stale_revision");
    assert_eq!(api.get(format!("/v1/posts/{}", post.id())).await.ok()["targets"][0]["attempts"], 0);
    reviewer.post(action(&post, "approve"), json!({"revision": 2, "note": "Fine"})).await.ok();
    assert_eq!(api.wait_for_post(post.id(), "published").await.text("/approval/note"), "Fine");

    let slotted = schedule(api, brand, "next_slot").await;
    assert_eq!((&slotted["publish_at"], &slotted["slot"]), (&Value::Null, &json!(false)));
    let rolled = api.with_key(api.post("/v1/api_keys/self/roll", json!({})).await.ok().text("secret"));
    rolled.post(action(&slotted, "approve"), json!({})).await.refused(403, "own_post");
    let rejected = reviewer.post(action(&slotted, "reject"), json!({})).await.ok();
    assert_eq!((rejected.text("status"), rejected.text("/targets/0/status")), ("rejected", "canceled"));
    reviewer.post(action(&slotted, "approve"), json!({})).await.refused(409, "post_not_pending");

    let mut kinds: Vec<_> =
        receiver.wait_for_count(5).await.iter().map(|hook| hook.kind().to_owned()).collect();
    kinds.sort();
    assert_eq!(kinds, [&["post.approval_requested"; 3][..], &["post.approved", "post.rejected"]].concat());
}
