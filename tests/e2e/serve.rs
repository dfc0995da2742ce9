//! `crier serve`: what it refuses to start with, and how it starts and stops.

use std::net::TcpListener;

use crier_engines::{Nats, NatsOptions, Signal, free_port};
use crier_tests::fakes::{Fake, Mastodon, Step};
use crier_tests::{Api, Ran, Settings, World, eventually, run, serve};
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

const SECRET: &str = "s3cret-value";

/// A port that the test holds, and on which nothing is ever answered.
fn silent_port() -> (TcpListener, u16) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    (listener, port)
}

/// Settings for this NATS, and for a Postgres that is down.
async fn settings(nats: &Nats) -> (Settings, TcpListener) {
    let (held, port) = silent_port();
    let mut settings =
        World::settings_for(nats, &format!("postgres://crier:{SECRET}@127.0.0.1:{port}/crier")).await;
    settings.insert("CRIER_LISTEN".into(), free_port().unwrap().to_string());
    (settings, held)
}

async fn serve_with(settings: &Settings, name: &str, value: &str) -> Ran {
    let mut settings = settings.clone();
    settings.insert(name.into(), value.into());
    run(&["serve"], &settings).await
}

#[tokio::test]
async fn a_wrong_or_missing_setting_is_named_with_its_fix_and_its_value_is_not_shown() {
    let nats = Nats::throwaway().await.unwrap();
    let (settings, postgres) = settings(&nats).await;

    for (name, value, fix) in [
        ("CRIER_NATS_URL", " ", "nats://127.0.0.1:4222"),
        ("CRIER_NATS_URL", &format!("nats://user:{SECRET}@127.0.0.1:port"), "nats://user:password@host"),
        ("CRIER_DATABASE_URL", "", "postgres://"),
        ("CRIER_DATABASE_URL", &format!("mysql://crier:{SECRET}@127.0.0.1/crier"), "postgres://"),
        ("CRIER_MASTER_KEYS", SECRET, "id:key"),
        ("CRIER_ROLES", "api,publish", "publisher"),
        ("CRIER_RATE_LIMIT", "fast", "whole number"),
        ("CRIER_FIRST_RETRY", "30", "unit"),
        ("CRIER_ALLOW_PRIVATE_NETWORKS", "yes", "`none`"),
        ("CRIER_PUBLIC_URL", "crier.example.com", "https://"),
        ("CRIER_LOG", "verbose", "debug"),
        ("CRIER_LISTEN", &postgres.local_addr().unwrap().to_string(), "in use"),
    ] {
        let said = serve_with(&settings, name, value).await.refused(&[name, fix]);
        assert!(!said.contains(SECRET), "{said}");
    }
}

#[tokio::test]
async fn help_names_the_variables_and_shows_none_of_their_values() {
    let names = ["CRIER_NATS_URL", "CRIER_NATS_SYSTEM_URL", "CRIER_DATABASE_URL", "CRIER_MASTER_KEYS"];
    let settings = names.map(|name| (name.to_owned(), SECRET.to_owned())).into();

    for command in [&["serve", "--help"][..], &["admin", "bootstrap", "--help"]] {
        let help = run(command, &settings).await.ok();
        assert!(names.iter().all(|name| help.contains(name)) && !help.contains(SECRET), "{help}");
    }
}

#[tokio::test]
async fn a_nats_that_does_not_fsync_is_refused_and_one_that_cannot_be_checked_is_warned_of() {
    let nats = Nats::throwaway_with(NatsOptions { lazy_sync: true, ..Default::default() }).await.unwrap();
    let (mut settings, _postgres) = settings(&nats).await;

    run(&["serve"], &settings).await.refused(&["add `sync_interval: always`"]);

    settings.remove("CRIER_NATS_MONITOR_URL");
    assert!(serve(settings).await.log().contains("could not check"));
}

#[tokio::test]
async fn a_nats_that_is_too_old_is_refused() {
    let old = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("nats://{}", old.local_addr().unwrap());
    tokio::spawn(async move {
        let (mut client, _) = old.accept().await.unwrap();
        let info =
            r#"INFO {"version":"2.9.10","proto":1,"headers":true,"jetstream":true,"max_payload":1048576}"#;
        client.write_all(format!("{info}\r\n").as_bytes()).await.unwrap();
        while client.read(&mut [0; 4096]).await.is_ok_and(|length| length > 0) {
            let _ = client.write_all(b"PONG\r\n").await;
        }
    });
    let (settings, _postgres) = settings(&Nats::throwaway().await.unwrap()).await;

    serve_with(&settings, "CRIER_NATS_URL", &url).await.refused(&["2.9.10", "2.15 or later"]);
}

#[tokio::test]
async fn a_nats_that_turns_crier_away_is_named_without_the_token() {
    let nats = Nats::throwaway_with(NatsOptions { token: true, ..Default::default() }).await.unwrap();
    let (settings, _postgres) = settings(&nats).await;
    let url = format!("nats://{SECRET}@127.0.0.1:{}", nats.port());

    let said =
        serve_with(&settings, "CRIER_NATS_URL", &url).await.refused(&["CRIER_NATS_URL", "credentials"]);

    assert!(!said.contains(SECRET), "{said}");
}

#[tokio::test]
async fn it_starts_with_postgres_down_and_logs_json_with_no_secret() {
    let nats = Nats::throwaway_with(NatsOptions { token: true, ..Default::default() }).await.unwrap();
    let (mut settings, _postgres) = settings(&nats).await;
    let master_key = settings["CRIER_MASTER_KEYS"].clone();
    // As a file with Windows line ends gives them.
    settings.values_mut().for_each(|value| value.push('\r'));
    settings.extend([("CRIER_LOG".into(), "trace".into()), ("CRIER_RATE_LIMT".into(), "5".into())]);

    let mut crier = serve(settings).await;
    crier.terminate().await;

    let log = crier.log();
    for line in log.lines() {
        let entry: Value = serde_json::from_str(line).unwrap();
        assert!(entry["level"].is_string() && entry["timestamp"].is_string(), "{line}");
    }
    assert!(
        log.contains("CRIER_RATE_LIMT is not a setting") && log.contains(r#""message":"stopped""#),
        "{log}"
    );
    for secret in [SECRET, nats.token().unwrap(), &master_key] {
        assert!(!log.contains(secret), "{log}");
    }
}

#[tokio::test]
async fn a_worker_answers_only_the_probes_and_is_ready_while_nats_is() {
    let mut world = World::with(&[("CRIER_ROLES", "api")]).await;
    let mut worker = world.serve("Publisher, webhooks").await;
    let probes = Api::new(&worker.url, "");
    assert_eq!(world.test.at(&worker.url).get("/v1/me").await.status, 404);

    world.nats.kill().await.unwrap();
    assert_eq!(probes.get("/readyz").await.status, 503);
    assert_eq!(probes.get("/healthz").await.status, 200);

    world.nats.restart().await.unwrap();
    worker.wait_until_ready().await;
}

#[tokio::test]
async fn on_sigterm_a_publisher_finishes_its_open_call_and_records_it() {
    let world = World::with(&[("CRIER_ROLES", "api,scheduler")]).await;
    let (mut publisher, mastodon) = (world.serve("publisher").await, Fake::<Mastodon>::start().await);
    world.live.connect(&world.brand, mastodon.provider(), mastodon.settings()).await;
    mastodon.script([Step::Hold]);
    let post = world.live.announce(&world.brand, "Caught by a deploy").await;
    mastodon.wait_for_publishes(1).await;

    publisher.process().signal(Signal::TERM);
    eventually("it is stopping", async || publisher.log().contains("stopping")).await;
    assert!(publisher.process().is_running());
    mastodon.release();

    assert!(publisher.process().exited().await.unwrap().success());
    assert_eq!(world.live.get(format!("/v1/posts/{post}")).await.ok()["status"], "published");
    assert_eq!(mastodon.texts(), ["Caught by a deploy"]);
}
