use crier_tests::fakes::{Bluesky, Discord, Fake, Mastodon, Platform, Step, Telegram};
use crier_tests::{Fields, Reply, World};
use serde_json::{Value, json};

use super::Connected;

async fn connect(world: &World, provider: &str, settings: Value) -> Reply {
    world
        .live
        .post("/v1/channels", json!({"brand": world.brand, "provider": provider, "settings": settings}))
        .await
}

fn with(mut settings: Value, name: &str, value: impl Into<Value>) -> Value {
    settings[name] = value.into();
    settings
}

#[tokio::test]
async fn settings_as_people_paste_them_connect_and_no_secret_comes_back() {
    let world = World::start().await;
    let (bluesky, mastodon, discord, telegram) = tokio::join!(
        Fake::<Bluesky>::start(),
        Fake::<Mastodon>::start(),
        Fake::<Discord>::start(),
        Fake::<Telegram>::start()
    );
    let in_thread = format!(" {}?thread_id=99&wait=false\n", discord.settings().text("webhook_url"));
    let pasted = [
        (
            "bluesky",
            with(bluesky.settings(), "handle", "\u{202a}@Herald.test\u{202c} "),
            "https://bsky.app/profile/herald.test",
        ),
        (
            "mastodon",
            with(mastodon.settings(), "server", format!("{}/@herald", mastodon.url())),
            "https://mastodon.test/@herald",
        ),
        ("discord", json!({"webhook_url": in_thread}), "https://discord.com/channels/500/99"),
        ("telegram", with(telegram.settings(), "chat_id", Telegram::NEWS), "https://t.me/news"),
    ];

    for (provider, settings, profile_url) in pasted {
        assert_eq!(connect(&world, provider, settings).await.ok()["profile_url"], profile_url);
    }
    let post = world.live.wait_for_post(&world.live.announce(&world.brand, "Hello").await, "published").await;

    assert!(post.list("targets").iter().all(|target| target.text("permalink").starts_with("https://")));
    let (channels, events) =
        (world.live.get("/v1/channels").await.text(), world.live.get("/v1/events").await.text());
    for secret in [Bluesky::PASSWORD, Mastodon::TOKEN, Discord::TOKEN, Telegram::TOKEN] {
        assert!(
            ![&channels, &events, &world.crier.log()].iter().any(|text| text.contains(secret)),
            "{secret}"
        );
    }
}

#[tokio::test]
async fn bad_settings_are_refused_by_name_and_nothing_is_stored() {
    let world = World::start().await;
    let (bluesky, mastodon, discord, telegram) = tokio::join!(
        Fake::<Bluesky>::start(),
        Fake::<Mastodon>::start(),
        Fake::<Discord>::start(),
        Fake::<Telegram>::start()
    );
    let before = world.log_end().await;
    telegram.platform().demoted = true;
    let refused = [
        ("bluesky", with(bluesky.settings(), "app_password", "wrong"), "settings.app_password"),
        ("mastodon", with(mastodon.settings(), "token", "wrong"), "settings.token"),
        (
            "discord",
            json!({"webhook_url": format!("{}/api/webhooks/1/wrong", discord.url())}),
            "settings.webhook_url",
        ),
        ("telegram", with(telegram.settings(), "bot_token", "1:wrong"), "settings.bot_token"),
        ("telegram", with(telegram.settings(), "chat_id", "@nowhere"), "settings.chat_id"),
        ("telegram", telegram.settings(), "settings.chat_id"),
    ];

    for (provider, settings, param) in refused {
        assert_eq!(
            connect(&world, provider, settings).await.refused(422, "credentials_refused")["param"],
            param
        );
    }
    mastodon.script_path("verify_credentials", [Step::Status(503)]);
    connect(&world, "mastodon", mastodon.settings()).await.refused(422, "platform_unreachable");
    let several = connect(&world, "mastodon", json!({"server": "ftp://127.0.0.1", "tokn": "x"}))
        .await
        .refused(422, "unknown_setting");
    let params: Vec<_> = several.list("errors").iter().map(|problem| problem.text("param")).collect();
    assert_eq!(params, ["settings.tokn", "settings.server", "settings.token"]);
    assert_eq!(world.log_end().await, before);
}

#[tokio::test]
async fn a_server_on_a_private_address_is_refused_without_a_call() {
    let (world, mastodon) =
        (World::with(&[("CRIER_ALLOW_PRIVATE_NETWORKS", "none")]).await, Fake::<Mastodon>::start().await);

    for server in [mastodon.url().to_owned(), mastodon.url().replace("http://127.0.0.1", "localhost")] {
        connect(&world, "mastodon", with(mastodon.settings(), "server", server))
            .await
            .refused(422, "private_address");
    }

    assert_eq!(mastodon.calls(""), 0);
}

async fn the_check_notices_revocation<P: Platform>(revoke: fn(&mut P)) {
    let world = World::with(&[("CRIER_CHANNEL_CHECK_EVERY", "300ms")]).await;
    let on = Connected::<P>::to(world, Fake::start().await).await;
    let path = format!("/v1/channels/{}", on.channel);
    let connected = on.world.live.get(&path).await.ok();
    let checked =
        on.world.live.wait_for(&path, |channel| channel["checked_at"] != connected["checked_at"]).await;
    assert_eq!((&checked["check_error"], &checked["profile_url"]), (&Value::Null, &connected["profile_url"]));

    revoke(&mut on.fake.platform());

    on.wait_for_channel("needs_reauth").await;
}

#[tokio::test]
async fn the_health_check_notices_revoked_credentials_on_every_platform() {
    the_check_notices_revocation(|bluesky: &mut Bluesky| bluesky.revoked = true).await;
    the_check_notices_revocation(|mastodon: &mut Mastodon| mastodon.revoked = true).await;
    the_check_notices_revocation(|discord: &mut Discord| discord.revoked = true).await;
    the_check_notices_revocation(|telegram: &mut Telegram| telegram.demoted = true).await;
}
