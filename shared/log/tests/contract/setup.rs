use std::time::Duration;

use async_nats::jetstream::stream::Config;
use crier_engines::{Nats, NatsOptions};
use crier_log::{Log, Settings};

use crate::rig::Rig;

const ACCOUNTS: &str = r#"
    accounts {
        APP { jetstream: enabled, users: [{ user: app, password: "p@ss/word" }] }
        SYS { users: [{ user: sys, password: sys }] }
    }
    system_account: SYS
"#;

async fn refusal(settings: Settings) -> String {
    Log::connect(&settings).await.err().expect("a refusal").to_string()
}

async fn with_accounts(lazy_sync: bool) -> (Nats, impl Fn(&str) -> String) {
    let options = NatsOptions { lazy_sync, extra_config: ACCOUNTS.into(), ..Default::default() };
    let nats = Nats::throwaway_with(options).await.unwrap();
    let port = nats.port();
    (nats, move |user: &str| format!("nats://{user}@127.0.0.1:{port}"))
}

#[tokio::test]
async fn a_server_that_does_not_fsync_is_refused_if_that_can_be_seen() {
    let (nats, url) = with_accounts(true).await;
    let unchecked = Settings::new(url("app:p%40ss%2Fword"));

    for settings in [
        Settings { monitor_url: Some(nats.monitor_url()), ..unchecked.clone() },
        Settings { system_url: Some(url("sys:sys")), ..unchecked.clone() },
    ] {
        assert!(refusal(settings).await.contains("add `sync_interval: always`"));
    }
    Log::connect(&unchecked).await.unwrap();
}

#[tokio::test]
async fn only_the_system_account_can_vouch_for_a_server() {
    let (_nats, url) = with_accounts(false).await;
    let app = url("app:p%40ss%2Fword");
    let checked_by = |system_url| Settings { system_url: Some(system_url), ..Settings::new(&app) };

    Log::connect(&checked_by(url("sys:sys"))).await.unwrap();

    assert!(refusal(checked_by(app.clone())).await.contains("not in the system account"));
}

#[tokio::test]
async fn a_token_in_the_url_is_used_and_never_shown() {
    let nats = Nats::throwaway_with(NatsOptions { token: true, ..Default::default() }).await.unwrap();
    Log::connect(&Settings::new(format!(" {} , ", nats.url()))).await.unwrap();

    for url in [format!("nats://hunter2@127.0.0.1:{}", nats.port()), "http://a:hunter2@127.0.0.1:x".into()] {
        let refusal = refusal(Settings::new(url)).await;
        assert!(refusal.contains("URL") && !refusal.contains("hunter2"), "{refusal}");
    }
}

#[tokio::test]
async fn a_log_that_would_forget_or_lacks_replicas_is_refused() {
    let mut rig = Rig::one().await;
    assert!(refusal(Settings { replicas: 3, ..rig.settings() }).await.contains("`num_replicas` set to 1"));

    let config = rig.log.jetstream().get_stream("LOG").await.unwrap().cached_info().config.clone();
    rig.log.jetstream().update_stream(Config { max_age: Duration::from_secs(3600), ..config }).await.unwrap();

    assert!(refusal(rig.settings()).await.contains("LOG has `max_age`"));
}

#[tokio::test]
async fn a_log_that_was_replaced_is_not_taken_for_the_old_one() {
    let mut rig = Rig::one().await;
    rig.log.jetstream().delete_stream("LOG").await.unwrap();

    let replacement = rig.another().await;

    assert_ne!(replacement.identity(), rig.log.identity());
    assert!(rig.log.end().await.unwrap_err().to_string().contains("must be restarted"));
}
