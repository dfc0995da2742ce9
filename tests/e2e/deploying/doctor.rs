//! `crier doctor`.

use crier_engines::{Nats, NatsOptions, Postgres};
use crier_tests::{Fields, Ran, Receiver, Settings, World, eventually, finish, run, tool};
use serde_json::Value;

const DOCTOR: &[&str] = &["doctor", "--json"];

/// The checks with this status, each with its fix.
fn found(ran: &Ran, status: &str) -> Vec<(String, String)> {
    let findings: Vec<Value> = serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{ran:?}"));
    assert_eq!(ran.success, findings.iter().all(|finding| finding["status"] != "failed"), "{ran:?}");
    let chosen = findings.iter().filter(|finding| finding["status"] == status);
    chosen.map(|finding| (finding.text("check").into(), finding.text("fix").into())).collect()
}

#[track_caller]
fn assert_failed(ran: &Ran, expected: &[(&str, &str)]) {
    let failed = found(ran, "failed");
    let fits = |((check, fix), (wanted, words)): (&(String, String), &(&str, &str))| {
        check == wanted && fix.contains(words)
    };
    assert!(failed.len() == expected.len() && failed.iter().zip(expected).all(fits), "{}", ran.stdout);
}

#[tokio::test]
async fn it_names_each_missing_role_and_a_lost_master_key_and_passes_once_they_are_back() {
    let world = World::with(&[("CRIER_ROLES", "api")]).await;
    world.test.subscribe(&Receiver::start().await.url, &["post.published"]).await;
    let mut settings = world.settings.clone();
    settings.insert("CRIER_MASTER_KEYS".into(), world.run(&["admin", "keys", "generate"]).await.ok());

    assert_failed(
        &run(DOCTOR, &settings).await,
        &[
            ("master keys", "put that key back"),
            ("scheduler", "--roles scheduler"),
            ("publisher", "--roles publisher"),
            ("webhooks", "--roles webhooks"),
            ("projector", "--roles projector"),
        ],
    );

    let _rest = world.serve("scheduler,publisher,webhooks,projector").await;
    eventually("every check passes", async || {
        let ran = world.run(DOCTOR).await;
        if found(&ran, "failed").is_empty() { Ok(()) } else { Err(ran.stdout) }
    })
    .await;
}

#[tokio::test]
async fn it_names_what_is_wrong_with_the_stores_and_creates_nothing() {
    let lazy = Nats::throwaway_with(NatsOptions { lazy_sync: true, ..NatsOptions::default() });
    let (lazy, postgres) = tokio::try_join!(lazy, Postgres::throwaway()).unwrap();
    finish(tool(postgres.bin().join("psql")).arg(postgres.url()), "CREATE USER guest PASSWORD 'guest'")
        .await
        .ok();
    let guest = format!("postgres://guest:guest@127.0.0.1:{}/postgres", postgres.port());
    let mut settings: Settings = World::settings_for(&lazy, &guest).await;

    let ran = run(DOCTOR, &settings).await;
    assert_failed(&ran, &[("nats", "`sync_interval: always`"), ("postgres rights", "GRANT CREATE")]);

    settings.remove("CRIER_NATS_MONITOR_URL");
    settings.insert("CRIER_NATS_REPLICAS".into(), "3".into());
    settings.insert("CRIER_DATABASE_URL".into(), guest.replace(":guest@", ":s3cret@"));
    let ran = run(DOCTOR, &settings).await;
    assert_failed(&ran, &[("nats replicas", "CRIER_NATS_REPLICAS"), ("postgres", "CRIER_DATABASE_URL")]);
    let warned: Vec<_> = found(&ran, "warning").into_iter().map(|(check, _)| check).collect();
    assert_eq!(warned[..4], ["nats fsync", "nats access", "log", "public url"]);
    assert!(!ran.stdout.contains("s3cret"));
    assert_eq!(lazy.monitor("/jsz").await.unwrap()["streams"], 0);
}
