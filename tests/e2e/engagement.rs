//! Engagement readings and their summaries.

use crier_domain::Time;
use crier_domain::time::{DAY, HOUR, MINUTE};
use crier_tests::fakes::{Bluesky, Fake, Mastodon, Platform, Step};
use crier_tests::{Api, Fields, World, eventually};
use serde_json::{Value, json};

use crate::clock::{skip_to, world_at};

const SCHEDULE: &str = "CRIER_ENGAGEMENT_SCHEDULE";
/// The scheduler runs elsewhere, so that a test decides when readings begin.
const NO_SCHEDULER: (&str, &str) = ("CRIER_ROLES", "api,publisher,projector");
const FIGURES: [&str; 5] = ["likes", "reposts", "replies", "quotes", "total"];

fn figures(of: &Value) -> [u64; 5] {
    FIGURES.map(|name| of[name].as_u64().unwrap_or_else(|| panic!("no {name} in {of}")))
}

/// The engagement of a post's first target, once it passes a check.
async fn engagement(api: &Api, post: &str, check: impl Fn(&Value) -> bool) -> Value {
    let post =
        api.wait_for(format!("/v1/posts/{post}"), |post| check(&post["targets"][0]["engagement"])).await;
    post["targets"][0]["engagement"].clone()
}

/// Publishes one post for each thread, under a scheduler for which no reading is due for an hour.
async fn publish_unread<P: Platform>(world: &World, fake: &Fake<P>, threads: &[Value]) -> Vec<String> {
    let mut scheduler = world.serve_with(&[("CRIER_ROLES", "scheduler"), (SCHEDULE, "1h")]).await;
    world.live.connect(&world.brand, fake.provider(), fake.settings()).await;
    let mut posts = Vec::new();
    for parts in threads {
        let post = json!({"brand": world.brand, "content": {"parts": parts}});
        posts.push(world.live.post("/v1/posts", post).await.ok().id().to_owned());
    }
    for post in &posts {
        world.live.wait_for_post(post, "published").await;
    }
    scheduler.terminate().await;
    posts
}

#[tokio::test]
async fn the_sandbox_invents_stable_figures_that_survive_the_loss_of_postgres() {
    let mut world = World::with(&[(SCHEDULE, "300ms,1500ms")]).await;
    let (api, brand) = (&world.test.clone(), &world.brand.clone());
    let channels = [api.sandbox(brand, "x").await, api.sandbox(brand, "bluesky").await];
    api.sandbox(brand, "discord").await;
    let template =
        api.post("/v1/templates", json!({"brand": brand, "key": "news", "body": "Templated"})).await.ok();
    let templated = api.post("/v1/posts", json!({"brand": brand, "template": "news"})).await.ok();
    let plain = api.announce(brand, "Plain").await;
    let is_done = |post: &Value| {
        (0..2).all(|target| post["targets"][target]["engagement"]["state"] == "done")
            && post["status"] == "published"
    };
    let posts = [
        api.wait_for(format!("/v1/posts/{}", templated.id()), is_done).await,
        api.wait_for(format!("/v1/posts/{plain}"), is_done).await,
    ];

    assert!(templated["targets"][0]["engagement"].is_null());
    let of = |post: usize, target: usize| &posts[post]["targets"][target]["engagement"];
    assert!(of(0, 0)["views"].is_u64() && of(0, 1)["views"].is_null() && of(0, 0)["next_read_at"].is_null());
    assert_eq!(of(0, 2)["state"], "unsupported");
    let readings = format!("/v1/post_targets/{}/engagement", posts[0]["targets"][0].id());
    let series = api.list(&readings).await;
    assert!(series.iter().all(|reading| figures(reading) == figures(of(0, 0))));
    assert_eq!(series[0]["read_at"], of(0, 0)["read_at"]);
    assert_eq!(api.list("/v1/posts").await, [posts[1].clone(), posts[0].clone()]);

    let sum = |a: &Value, b: &Value| {
        std::array::from_fn::<_, 5, _>(|figure| figures(a)[figure] + figures(b)[figure])
    };
    let summary = async |query: &str| api.list(format!("/v1/engagement/summary?{query}")).await;
    let row = |rows: &[Value], id: &str| rows.iter().find(|row| row.id() == id).unwrap().clone();
    let (by_post, by_channel) = (summary("").await, summary("group_by=channel").await);
    assert_eq!(
        (figures(&row(&by_post, &plain)), &row(&by_post, &plain)["label"]),
        (sum(of(1, 0), of(1, 1)), &json!("Plain"))
    );
    assert!(by_post.is_sorted_by_key(|row| std::cmp::Reverse(figures(row)[4])));
    assert_eq!((figures(&row(&by_channel, &channels[1])), by_channel.len()), (sum(of(0, 1), of(1, 1)), 2));
    let [by_template] = &summary(&format!("group_by=template&brand={brand}")).await[..] else {
        panic!("one row")
    };
    assert_eq!(
        (by_template.id(), by_template.text("label"), &by_template["targets"]),
        (template.id(), "news", &json!(2))
    );
    assert_eq!(figures(by_template), sum(of(0, 0), of(0, 1)));
    let (first_day, last_day) = (&posts[0].text("created_at")[..10], &of(1, 0).text("read_at")[..10]);
    assert_eq!(summary(&format!("since={first_day}&until={last_day}&limit=1")).await, by_post[..1]);
    assert!(summary("until=2020-01-01T00:00:00Z").await.is_empty());
    for (query, code) in [
        ("since=2020-01-01", "out_of_range"),
        ("limit=101", "out_of_range"),
        ("since=03/04/2027", "invalid_time"),
    ] {
        api.get(format!("/v1/engagement/summary?{query}")).await.refused(422, code);
    }
    for stranger in [&world.live, &world.other_org().await.test] {
        assert!(stranger.list("/v1/engagement/summary").await.is_empty());
        stranger.get(&readings).await.refused(404, "not_found");
    }

    world.postgres.stop().await.unwrap();
    assert!(api.get(format!("/v1/posts/{plain}")).await.ok()["targets"][0]["engagement"].is_null());
    let meanwhile = api.announce(brand, "Meanwhile").await;
    api.wait_for_post(&meanwhile, "published").await;
    world.postgres.wipe().await.unwrap();
    engagement(api, &meanwhile, |engagement| engagement["state"] == "done").await;
    assert_eq!((api.list(&readings).await, row(&summary("").await, &plain)), (series, row(&by_post, &plain)));
}

#[tokio::test]
async fn a_new_post_shows_when_it_will_be_read_without_postgres() {
    let mut world = World::start().await;
    world.postgres.stop().await.unwrap();
    world.test.sandbox(&world.brand, "bluesky").await;

    let post = world.test.wait_for_post(&world.test.announce(&world.brand, "Hello").await, "published").await;

    let target = &post["targets"][0];
    let time = |field: &str| target.text(field).parse::<jiff::Timestamp>().unwrap().as_millisecond();
    assert_eq!((target.text("/engagement/state"), figures(&target["engagement"])), ("collecting", [0; 5]));
    assert_eq!(time("/engagement/next_read_at") - time("published_at"), 3_600_000);
}

#[tokio::test]
async fn bluesky_is_read_in_batches_and_a_thread_leaves_out_its_own_replies() {
    let (world, bluesky) =
        tokio::join!(World::with(&[NO_SCHEDULER, (SCHEDULE, "100ms")]), Fake::<Bluesky>::start());
    let threads: Vec<_> = [json!(["one", "two", "three"])]
        .into_iter()
        .chain((1..28).map(|n| json!([format!("post {n}")])))
        .collect();
    let posts = publish_unread(&world, &bluesky, &threads).await;
    bluesky.change_posts(|held| {
        held.retain(|post| post.text != "post 1");
        held.iter_mut().for_each(|post| post.reactions = [10, 3, 2, 1]);
    });
    bluesky.platform().expire_access_tokens();

    let _scheduler = world.serve("scheduler").await;

    let ended = async |post: usize| {
        engagement(&world.live, &posts[post], |it| it["state"].is_string() && it["state"] != "collecting")
            .await
    };
    assert_eq!(figures(&ended(0).await), [30, 9, 6, 3, 48]);
    assert_eq!(ended(1).await["state"], "deleted");
    assert_eq!(figures(&ended(27).await), [10, 3, 2, 1, 16]);
    // Thirty parts take two calls, and the expired token made Crier repeat them.
    assert!(bluesky.calls("getPosts") <= 6, "{} calls", bluesky.calls("getPosts"));
}

#[tokio::test]
async fn mastodon_is_read_in_batches_or_on_an_old_server_one_by_one() {
    let world = World::with(&[NO_SCHEDULER, (SCHEDULE, "100ms")]).await;
    for is_old in [false, true] {
        let mastodon = Fake::<Mastodon>::start().await;
        mastodon.platform().is_old = is_old;
        let threads: Vec<_> = (0..21).map(|n| json!([format!("post {n}"), "more"])).collect();
        let posts = publish_unread(&world, &mastodon, &threads).await;
        mastodon.change_posts(|held| {
            held.retain(|post| post.text != "post 1");
            held.iter_mut().for_each(|post| post.reactions = [5, 2, 1, 1]);
        });

        let mut scheduler = world.serve("scheduler").await;

        let last = engagement(&world.live, &posts[20], |it| it["state"] == "done").await;
        assert_eq!(figures(&last), if is_old { [10, 4, 2, 0, 16] } else { [10, 4, 2, 2, 18] });
        engagement(&world.live, &posts[1], |it| it["state"] == "deleted").await;
        assert_eq!(mastodon.calls(&mastodon.posts()[0].id) > 0, is_old);
        scheduler.terminate().await;
        world
            .live
            .delete(format!("/v1/channels/{}", world.live.list("/v1/channels").await[0].id()))
            .await
            .ok();
    }
}

#[tokio::test]
async fn readings_that_hang_or_are_refused_never_hold_up_publishing() {
    let world = World::with(&[(SCHEDULE, "200ms,1h")]).await;
    let (bluesky, mastodon) = tokio::join!(Fake::<Bluesky>::start(), Fake::<Mastodon>::start());
    let (api, brand) = (&world.live, &*world.brand);
    mastodon.platform().may_read = false;
    let unreadable = api.connect(brand, mastodon.provider(), mastodon.settings()).await;
    api.connect(brand, bluesky.provider(), bluesky.settings()).await;
    bluesky.script_path("getPosts", [Step::Hold; 100]);
    let first = api.announce(brand, "First").await;
    let refused = engagement(api, &first, |it| it["error"]["code"] == "auth_revoked").await;
    eventually("a reading hangs", async || bluesky.calls("getPosts") > 0).await;

    let second = api.wait_for_post(&api.announce(brand, "Second").await, "published").await;

    assert_eq!((second.list("targets").len(), refused.text("state")), (2, "collecting"));
    assert_eq!(api.get(format!("/v1/channels/{unreadable}")).await.ok()["status"], "active");
    mastodon.change_posts(|held| held[0].reactions = [4, 0, 0, 0]);
    mastodon.platform().may_read = true;
    let read = engagement(api, &first, |it| it["likes"] == 4).await;
    assert!(read["error"].is_null() && read["next_read_at"].is_string());

    bluesky.release();
    api.delete(format!("/v1/posts/{first}")).await.ok();
    assert_eq!(engagement(api, &first, |it| it["state"] == "deleted").await["likes"], 4);
}

#[tokio::test]
async fn each_kind_of_failure_puts_readings_off_for_its_stated_time() {
    const READ: &str = "/api/v1/statuses";
    let Some(peer) = crier_engines::peer("faketime") else { return };
    let (mut world, mastodon) =
        tokio::join!(world_at(&peer, "2026-10-01T00:00:00Z", &[]), Fake::<Mastodon>::start());
    let (api, brand) = (&world.live.clone(), &world.brand.clone());
    api.connect(brand, mastodon.provider(), mastodon.settings()).await;
    world.test.sandbox(brand, "discord").await;
    let post = api.announce(brand, "Hello").await;
    let next_read = |engagement: &Value| engagement["next_read_at"].as_str()?.parse::<Time>().ok();
    let mut due = next_read(&engagement(api, &post, |it| it.is_object()).await).unwrap();

    for (step, wait) in [
        (Some(Step::Status(500)), 30 * MINUTE),
        (Some(Step::Status(429)), 15 * MINUTE),
        (Some(Step::RateLimit(2 * DAY)), DAY),
        (Some(Step::Unauthorized), 6 * HOUR),
        (None, 5 * MINUTE),
    ] {
        mastodon.script_path(READ, step);
        let calls = mastodon.calls(READ) + step.iter().len();
        // On a busy machine, a round may begin before the projector has, and never reach the platform.
        let (failed_at, put_off) = loop {
            if step.is_none() {
                world.postgres.stop().await.unwrap();
            }
            let warnings = |world: &World| world.crier.log().matches("readings are put off").count();
            let (before, began) = (warnings(&world), due);
            skip_to(&mut world, &peer, &began.to_string()).await;
            if step.is_none() {
                eventually("the round fails", async || warnings(&world) > before).await;
                world.postgres.restart().await.unwrap();
            }
            let put_off = engagement(api, &post, |it| next_read(it) > Some(began)).await;
            due = next_read(&put_off).unwrap();
            if mastodon.calls(READ) >= calls {
                break (began, put_off);
            }
        };
        assert!((wait..wait + 2 * MINUTE).contains(&due.since(failed_at)), "{step:?}: {put_off}");

        skip_to(&mut world, &peer, &(due - 3 * MINUTE).to_string()).await;
        world.test.wait_for_post(&world.test.announce(brand, "The scheduler runs").await, "published").await;
        assert_eq!(mastodon.calls(READ), calls, "{step:?}");
    }

    loop {
        skip_to(&mut world, &peer, &due.to_string()).await;
        let later = engagement(api, &post, |it| next_read(it) > Some(due)).await;
        if later["read_at"].is_string() {
            break assert!(later["error"].is_null(), "{later}");
        }
        due = next_read(&later).unwrap();
    }
}
