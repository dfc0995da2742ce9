//! The composer, the lists and the calendar, as plain requests.

use crier_tests::{Api, Dev, Fields, Member, PASSWORD, Reply, World};
use reqwest::Method;
use serde_json::json;

async fn send(visitor: &Api, address: &str, fields: &[(&str, &str)]) -> Reply {
    Reply::to(visitor.request(Method::POST, address).form(fields)).await
}

fn value_after<'a>(page: &'a str, before: &str) -> &'a str {
    page.split(before)
        .nth(1)
        .and_then(|rest| rest.split('"').next())
        .unwrap_or_else(|| panic!("no {before} in {page}"))
}

#[tokio::test]
async fn the_composer_makes_one_post_from_its_own_form_even_while_postgres_is_down() {
    let mut world = World::start().await;
    let channel = world.test.sandbox(&world.brand, "bluesky").await;
    let (visitor, address) = (
        Api::new(&world.crier.url, "").with_header("cookie", &world.member("editor").await.cookie),
        world.base("test") + "/posts/new",
    );
    world.postgres.stop().await.unwrap();
    let page = visitor.get(&address).await.text();
    let fields = |text| {
        let (csrf, key) =
            (value_after(&page, r#"name="csrf" value=""#), value_after(&page, r#"name="key" value=""#));
        [
            ("csrf", csrf),
            ("key", key),
            ("brand", &world.brand),
            ("channels", &channel),
            ("when", "now"),
            ("do", "send"),
            ("part", text),
        ]
    };

    let from_elsewhere = visitor.with_header("sec-fetch-site", "cross-site");
    assert_eq!(send(&from_elsewhere, &address, &fields("Forged")).await.status, 403);
    assert_eq!(send(&visitor, &address, &fields("Forged")[1..]).await.status, 403);

    let (first, again) = (
        send(&visitor, &address, &fields("<b>Hi</b>")).await,
        send(&visitor, &address, &fields("<b>Hi</b>")).await,
    );
    assert_eq!((first.status, first.header("location")), (303, again.header("location")));
    let shown = visitor.get(first.header("location").unwrap()).await.text();
    assert!(shown.contains("b&#62;Hi") && !shown.contains("<b>Hi"), "{shown}");

    let changed = send(&visitor, &address, &fields("Second thoughts")).await;
    assert!(changed.status == 409 && changed.text().contains("Second thoughts</textarea>"), "{changed}");
}

#[tokio::test]
async fn the_composer_offers_each_platforms_options_and_an_edit_keeps_those_of_a_channel() {
    let world = World::start().await;
    let channel = world.test.sandbox(&world.brand, "mastodon").await;
    let options = json!({"mastodon": {"sensitive": true}, &channel: {"content_warning": "Spoilers"}});
    let draft =
        json!({"brand": world.brand, "content": {"body": "Hello"}, "options": options, "draft": true});
    let draft = world.test.post("/v1/posts", draft).await.ok();
    let visitor = Api::new(&world.crier.url, "").with_header("cookie", &world.member("editor").await.cookie);
    let address = format!("{}/posts/{}/edit", world.base("test"), draft.id());
    let (page, warning) = (visitor.get(&address).await.text(), format!("options.{channel}.content_warning"));
    let shown = page.split(&format!(r#"name="{warning}""#)).nth(1).expect("the channel's own field");
    assert!(
        page.contains(r#"name="options.mastodon.visibility""#) && page.contains(r#"value="true" selected"#),
        "{page}"
    );
    let fields = |language| {
        [
            ("csrf", value_after(&page, r#"name="csrf" value=""#)),
            ("brand", &world.brand),
            ("channels", &channel),
            ("when", "kept"),
            ("do", "draft"),
            ("part", "Hello"),
            ("options.mastodon.visibility", ""),
            ("options.mastodon.language", language),
            (&warning, value_after(shown, r#"value=""#)),
        ]
    };

    let refused = send(&visitor, &address, &fields("German")).await;
    assert!(refused.status == 422 && refused.text().contains("must be a language tag"), "{refused}");
    assert_eq!(send(&visitor, &address, &fields("DE")).await.status, 303);

    let edited = world.test.get(format!("/v1/posts/{}", draft.id())).await.ok();
    assert_eq!(edited["targets"][0]["options"], json!({"language": "de", "content_warning": "Spoilers"}));
}

#[tokio::test]
async fn a_long_list_is_paged_searched_and_exported_whole() {
    let world = World::start().await;
    world.test.sandbox(&world.brand, "bluesky").await;
    let tomorrow = jiff::Timestamp::now().in_tz("UTC").unwrap().date().tomorrow().unwrap();
    for batch in 0..3 {
        let post = |number| json!({"brand": world.brand, "publish_at": format!("{tomorrow}T23:00:00Z"), "content": {"body": format!("=Post {batch}.{number:02}")}});
        world
            .test
            .post("/v1/posts/batch", json!({"posts": (0..70).map(post).collect::<Vec<_>>()}))
            .await
            .ok();
    }
    let (visitor, base) = (world.member("viewer").await, world.base("test"));
    let count_through = async |mut address: String, before_next: &str| {
        let mut seen = std::collections::BTreeSet::new();
        loop {
            let page = visitor.get(&address).await.text();
            page.split("=Post ").skip(1).for_each(|rest| assert!(seen.insert(rest[..4].to_owned())));
            if !page.contains(before_next) {
                return seen.len();
            }
            address = value_after(&page, before_next).replace("&#38;", "&");
        }
    };

    assert_eq!(count_through(format!("{base}/posts?q=POST+1."), r#"rel="next" href=""#).await, 70);
    assert_eq!(
        count_through(format!("{base}/calendar?view=day&date={tomorrow}"), r#"class="rest" href=""#).await,
        210
    );
    let export = visitor.get(format!("{base}/posts.csv")).await.text();
    assert_eq!((export.lines().count(), export.matches(",\"'=Post ").count()), (211, 210));
    assert_eq!(visitor.get(format!("/o/{}/live/posts.csv", world.org)).await.text().lines().count(), 1);
    assert_eq!(visitor.get(format!("{base}/calendar?date=9999-12-31")).await.status / 100, 4);
}

#[tokio::test]
async fn home_names_a_channel_to_reconnect_and_a_failing_endpoint() {
    let (world, receiver) = (World::start().await, crier_tests::Receiver::start().await);
    let (visitor, home) = (world.member("viewer").await, world.base("test"));
    let first = visitor.get(&home).await.text();
    assert!(first.contains("Get started") && !first.contains("Needs you"), "{first}");

    world.test.sandbox(&world.brand, "bluesky").await;
    receiver.always(crier_tests::Answer::status(500));
    let endpoint = world.test.subscribe(&receiver.url, &["post.created"]).await;
    let post =
        json!({"brand": world.brand, "content": {"body": "Hello"}, "metadata": {"simulate": "auth_revoked"}});
    world.test.post("/v1/posts", post).await.ok();

    crier_tests::eventually("both to be on the home page", async || {
        let page = visitor.get(&home).await.text();
        page.contains("Reconnect ") && page.contains(&format!("/webhooks/{}", endpoint.id()))
    })
    .await;
}

#[tokio::test]
async fn the_relay_is_offered_only_to_those_who_may_open_it() {
    let dev = Dev::start().await;
    for (role, status) in [("editor", 403), ("admin", 200)] {
        let guest = Member::signed_out(&dev.crier.url, &format!("{role}@example.com"));
        let link = dev.run(&["admin", "members", "invite", &guest.email, "--role", role]).await.ok();
        let path = link[link.find("/invitations/").unwrap()..].trim();
        let joined = guest.post(path, &[("password", PASSWORD)]).await;
        let (member, home) = (guest.entering(&joined).await, joined.location());

        let relay = format!("{home}/relay");
        assert_eq!(member.get(&relay).await.status, status);
        assert_eq!(member.get(home).await.text().contains(&relay), status == 200, "{role}");
    }
}
