use std::time::Duration;

use crier_tests::fakes::Step;
use crier_tests::fakes::mail::{Figures, LISTS, MailFake, SENDER, SUBSCRIBER, State};
use crier_tests::{Fields, Receiver, World, eventually};
use futures::future::join_all;
use serde_json::json;

use super::{BRISK, connect_each, in_hours};

#[tokio::test]
async fn each_provider_is_tested_scheduled_moved_unscheduled_and_then_mails_the_last_text_once() {
    let world = World::with(&BRISK).await;
    let api = &world.live;
    join_all(connect_each(&world).await.iter().map(async |(fake, account)| {
        let path = api.draft_issue(account, "First").await;
        let act = async |verb: &str, body| api.post(format!("{path}/{verb}"), body).await.ok();
        act("test", json!({"to": [SUBSCRIBER]})).await;
        assert_eq!(fake.books().tests, [(SUBSCRIBER.to_owned(), "[Test] First".to_owned())]);

        let waiting = act("schedule", json!({"send_at": in_hours(48)})).await;
        assert_eq!((waiting.text("/deliveries/0/status"), fake.books().campaigns.len()), ("queued", 0));
        for at in [in_hours(2), in_hours(5)] {
            act("schedule", json!({"send_at": at})).await;
            api.wait_for(&path, |issue| issue["deliveries"][0]["scheduled_for"] == at).await;
            assert_eq!((fake.scheduled(), fake.books().campaigns.len()), (vec![("First".into(), at)], 1));
        }
        act("unschedule", json!({})).await;
        api.wait_for_delivery(&path, "draft").await;
        assert_eq!(fake.scheduled(), []);

        let body = "{{ contact.EMAIL }} {% if x %} <b>bold</b> [a](https://example.com/?q={{.}})";
        api.post(&path, json!({"subject": "Last", "body": body})).await.ok();
        act("schedule", json!({"send_at": in_hours(1)})).await;
        api.wait_for_delivery(&path, "handed_off").await;
        act("schedule", json!({"send_at": "now"})).await;
        assert_eq!(api.wait_for_delivery(&path, "sent").await["status"], "sent");
        let sent = fake.books().campaigns.pop().unwrap();
        assert!(
            sent.html.starts_with("<!DOCTYPE")
                && sent.html.to_lowercase().matches("unsubscribe").count() == 2
        );
        assert_eq!(sent.lists, [1]);

        let canceled = api.schedule_issue(account, "Never", &in_hours(1)).await;
        api.wait_for_delivery(&canceled, "handed_off").await;
        api.post(format!("{canceled}/cancel"), json!({})).await.ok();
        api.wait_for_delivery(&canceled, "canceled").await;
        assert_eq!(fake.scheduled(), []);
        assert_eq!(fake.books().mailed, ["Last"]);
    }))
    .await;

    let log = world.run(&["log", "export"]).await.ok();
    assert!(!log.contains(SUBSCRIBER) && !log.contains("key-of-the-fake") && !log.contains("fingerprint"));
    assert!(!world.crier.log().contains(SUBSCRIBER));
    world.run(&["log", "verify"]).await.ok();
}

#[tokio::test]
async fn a_repeated_test_mails_nobody_and_succeeds_only_if_the_first_did() {
    let (world, fake) = (World::start().await, MailFake::start("brevo"));
    let account = world.live.mail_account(&world.brand, fake.provider, fake.settings()).await;
    let path = world.live.draft_issue(&account, "First").await + "/test";
    let test = async |key: &str, to: &str| {
        world.live.with_header("idempotency-key", key).post(&path, json!({"to": [to]})).await
    };

    let first = test("once", SUBSCRIBER).await.ok();
    let repeat = test("once", SUBSCRIBER).await;
    assert_eq!(repeat.header("idempotent-replayed"), Some("true"));
    assert_eq!((repeat.ok(), fake.books().tests.len()), (first, 1));
    test("once", "other@example.com").await.refused(409, "idempotency_key_reused");

    fake.script_path("/smtp/email", [Step::StoreThenFail]);
    test("lost", SUBSCRIBER).await.refused(503, "provider_unavailable");
    test("lost", SUBSCRIBER).await.refused(409, "test_unconfirmed");
    assert_eq!(fake.books().tests.len(), 2);
    assert!(!world.run(&["log", "export"]).await.ok().contains(SUBSCRIBER));
}

#[tokio::test]
async fn audiences_are_whole_or_an_error_and_a_sender_must_be_the_providers() {
    let world = World::with(&BRISK).await;
    let api = &world.live;
    join_all(connect_each(&world).await.iter().map(async |(fake, account)| {
        let connection = format!("/v1/mail_connections/{}", account.text("connection"));
        let (own, audiences) =
            (format!("/v1/mail_accounts/{}", account.id()), format!("{connection}/audiences"));
        let all = api.list(format!("{own}/audiences")).await;
        assert_eq!(all.len(), LISTS, "{}", fake.provider);
        fake.books().drops_later_pages = true;
        api.get(&audiences).await.refused(503, "provider_unavailable");
        fake.books().drops_later_pages = false;
        let path = if fake.provider == "resend" { "/segments" } else { "/lists" };
        fake.script_path(path, [Step::RateLimit(Duration::from_secs(60)), Step::RateLimit(Duration::ZERO)]);
        api.get(&audiences).await.refused(429, "provider_rate_limited");
        assert_eq!(api.list(&audiences).await, all);

        api.post(&own, json!({"default_audiences": ["nobody"]})).await.refused(422, "unknown_audience");
        let two = api.post(&own, json!({"default_audiences": [all[1].id(), all[LISTS - 1].id()]})).await;
        assert_eq!(two.status, if fake.provider == "resend" { 422 } else { 200 }, "{two}");
        let unverified = api.post(&own, json!({"from_email": "new@other.example"})).await;
        assert_eq!(
            unverified.json["code"] == "sender_unverified",
            fake.provider != "listmonk",
            "{unverified}"
        );

        let elsewhere = MailFake::start(fake.provider);
        let moved = api.post(&connection, json!({"settings": elsewhere.settings()})).await;
        assert_eq!(moved.json["code"] == "different_account", fake.provider != "resend", "{moved}");
        elsewhere.books().key_is_revoked = true;
        let revoked = json!({"provider": fake.provider, "settings": elsewhere.settings()});
        api.post("/v1/mail_connections", revoked.clone()).await.refused(422, "credentials_refused");
        world.test.post("/v1/mail_connections", revoked).await.refused(422, "wrong_mode");
    }))
    .await;
}

#[tokio::test]
async fn results_are_the_providers_figures_or_an_error_and_never_a_silent_zero() {
    let world = World::with(&BRISK).await;
    let api = &world.live;
    let providers = connect_each(&world).await;
    let figures = Figures { sent: 100, opens: 40, clicks: 9, bounces: 5, unsubscribes: 2 };
    providers.iter().for_each(|(fake, _)| fake.books().figures = Some(figures));
    let issue = api
        .post("/v1/newsletters", json!({"brand": world.brand, "subject": "To all", "body": "Hello"}))
        .await
        .ok();
    let path = format!("/v1/newsletters/{}", issue.id());
    api.post(format!("{path}/schedule"), json!({"send_at": "now"})).await.ok();

    let read = api.wait_for(&path, |issue| issue["results"]["recipients"] == 300).await;
    let sum = json!({"recipients": 300, "delivered": 285, "opens": 120, "clicks": 27, "bounces": 15, "unsubscribes": 4, "complaints": 0});
    assert_eq!(read["results"], sum);

    providers.iter().for_each(|(fake, _)| fake.books().figures = None);
    let is_unread = |delivery: &serde_json::Value| delivery["results_error"]["code"] == "reply_unreadable";
    assert_eq!(
        api.wait_for(&path, |issue| issue.list("deliveries").iter().all(is_unread)).await["results"],
        sum
    );

    providers.iter().for_each(|(fake, _)| fake.books().figures = Some(Figures { opens: 50, ..figures }));
    let again = api.wait_for(&path, |issue| issue["results"]["opens"] == 150).await;
    assert!(again.list("deliveries").iter().all(|delivery| delivery["results_error"].is_null()));
}

#[tokio::test]
async fn a_report_says_when_one_delivery_is_unread_and_leaves_out_what_no_provider_counts() {
    let world = World::with(&BRISK).await;
    let (api, [listmonk, brevo]) = (&world.live, ["listmonk", "brevo"].map(MailFake::start));
    listmonk.books().figures = Some(Figures { sent: 100, opens: 40, clicks: 9, bounces: 5, unsubscribes: 2 });
    brevo.books().figures = None;
    for fake in [&listmonk, &brevo] {
        api.mail_account(&world.brand, fake.provider, fake.settings()).await;
    }
    let issue = json!({"brand": world.brand, "subject": "To both", "body": "Hello"});
    let path = format!("/v1/newsletters/{}", api.post("/v1/newsletters", issue).await.ok().id());
    api.post(format!("{path}/schedule"), json!({"send_at": "now"})).await.ok();
    let issue = api.wait_for(&path, |issue| issue["status"] == "sent" && issue["results"].is_object()).await;

    let day = &issue.text("sent_at")[..10];
    let report = api.get(format!("/v1/reports?since={day}&until={day}")).await.ok();

    assert_eq!(report["newsletters"]["delivered"]["value"], 95);
    assert!(report["newsletters"]["unsubscribes"].is_null());
    assert_eq!(report["notices"][0]["code"], "results_unread");
}

#[tokio::test]
async fn an_issue_cannot_reach_one_list_through_two_connections_to_its_provider() {
    let world = World::start().await;
    for (fake, first) in connect_each(&world).await {
        let second = world.live.mail_account(&world.brand, fake.provider, fake.settings()).await;
        let deliveries = json!([{"account": first.id()}, {"account": second.id()}]);
        let issue =
            json!({"brand": world.brand, "subject": "Twice", "body": "Hello", "deliveries": deliveries});

        world.live.post("/v1/newsletters", issue).await.refused(422, "audience_repeated");
    }
}

#[tokio::test]
async fn a_refused_key_asks_for_a_reconnect_and_a_refused_campaign_for_a_retry() {
    let (world, receiver) = (World::with(&BRISK).await, Receiver::start().await);
    let (api, admin) = (&world.live, world.member("admin").await);
    api.subscribe(&receiver.url, &["mail_connection.*", "newsletter.failed", "newsletter.needs_attention"])
        .await;
    join_all(connect_each(&world).await.iter().map(async |(fake, account)| {
        fake.books().key_is_revoked = true;
        let path = api.schedule_issue(account, "Waits", "now").await;
        let connection = format!("/v1/mail_connections/{}", account.text("connection"));
        api.wait_for(&connection, |connection| connection["status"] == "needs_reauth").await;
        api.get(format!("{connection}/audiences")).await.refused(409, "mail_connection_needs_reauth");
        api.delete(format!("/v1/mail_accounts/{}", account.id())).await.refused(409, "mail_account_in_use");
        api.delete(&connection).await.refused(409, "mail_connection_in_use");

        fake.books().key_is_revoked = false;
        fake.script([Step::Reject]);
        api.post(&connection, json!({"settings": fake.settings()})).await.ok();
        let failed = api.wait_for_delivery(&path, "failed").await;
        assert_eq!((failed.text("status"), failed.text("/deliveries/0/error/code")), ("failed", "rejected"));
        api.post(format!("{path}/retry"), json!({})).await.ok();
        api.wait_for_delivery(&path, "sent").await;
        assert_eq!(fake.mailings_of("Waits"), 1);

        // Someone stops it at the provider, and Crier then tries to move it.
        let stopped = api.schedule_issue(account, "Stopped", &in_hours(1)).await;
        api.wait_for_delivery(&stopped, "handed_off").await;
        fake.books().campaigns.last_mut().unwrap().state = State::Halted;
        api.post(format!("{stopped}/schedule"), json!({"send_at": in_hours(2)})).await.ok();
        let asked = api.wait_for_delivery(&stopped, "needs_attention").await;
        assert_eq!(asked["deliveries"][0]["error"]["code"], "stopped_at_provider");
        assert_eq!(api.post(format!("{stopped}/mark_sent"), json!({})).await.ok()["status"], "sent");
        assert_eq!((fake.mailings_of("Stopped"), account.text("from_email")), (0, SENDER));

        api.delete(format!("/v1/mail_accounts/{}", account.id())).await.ok();
        api.delete(&connection).await.ok();
    }))
    .await;

    for kind in ["mail_connection.needs_reauth", "newsletter.failed", "newsletter.needs_attention"] {
        receiver.wait_for_matching(3, |hook| hook.kind() == kind).await;
    }
    for words in ["Reconnect Brevo", "Check whether a newsletter was sent"] {
        eventually(words, async || admin.get("/notifications").await.text().contains(words)).await;
    }
}
