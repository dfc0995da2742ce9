//! `/metrics`, and whether the alert rules, the dashboard and the manual agree with it.

use std::collections::BTreeSet;
use std::fs;

use crier_engines::{free_port, peer};
use crier_tests::fakes::{Discord, Fake, Step};
use crier_tests::{Api, Fields, Receiver, World, eventually, finish, project_path, tool};
use serde_json::{Value, json};

const RULES: &str = "helm/crier/monitoring/alerts.yml";
const DASHBOARD: &str = "helm/crier/monitoring/dashboard.json";

fn read(path: &str) -> String {
    fs::read_to_string(project_path(path)).unwrap()
}

fn metric_names(text: &str) -> BTreeSet<&str> {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_');
    words.filter(|word| word.starts_with("crier_")).map(|word| word.trim_end_matches("_bucket")).collect()
}

/// Waits until one scrape has every one of these lines, and returns it.
async fn scrape_with(port: &str, lines: &[&str]) -> String {
    let api = Api::new(&format!("http://127.0.0.1:{port}"), "");
    eventually("the metrics show it", async || {
        let text = api.get("/metrics").await.text();
        let missing: Vec<_> =
            lines.iter().filter(|wanted| !text.lines().any(|line| line == **wanted)).collect();
        if missing.is_empty() { Ok(text) } else { Err(format!("no {missing:?} in\n{text}")) }
    })
    .await
}

#[tokio::test]
async fn metrics_follow_the_work_name_no_tenant_and_are_those_that_the_rules_and_the_manual_name() {
    let port = free_port().unwrap().to_string();
    let mut world = World::with(&[("CRIER_METRICS_LISTEN", &port)]).await;
    let (discord, receiver) = (Fake::<Discord>::start().await, Receiver::start().await);
    let (api, brand) = (&world.live, &world.brand);
    api.connect(brand, discord.provider(), discord.settings()).await;
    api.subscribe(&receiver.url, &["post.published"]).await;
    let post = api.announce(brand, "Out").await;
    api.wait_for_post(&post, "published").await;
    discord.script([Step::StoreThenReset]);
    api.announce(brand, "In doubt").await;
    let later = (jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1)).to_string();
    api.post("/v1/posts", json!({"brand": brand, "content": {"body": "Later"}, "publish_at": later}))
        .await
        .ok();
    assert_eq!(api.get(format!("/{post}")).await.status, 404);
    assert_eq!(api.get("/metrics").await.status, 404);

    let text = scrape_with(
        &port,
        &[
            r#"crier_publish_attempts_total{outcome="published",provider="discord"} 1"#,
            r#"crier_publish_attempts_total{outcome="uncertain",provider="discord"} 1"#,
            r#"crier_publish_attempts_total{outcome="rejected",provider="bluesky"} 0"#,
            r#"crier_publish_lateness_seconds_count{provider="discord"} 1"#,
            r#"crier_webhook_attempts_total{outcome="succeeded"} 1"#,
            r#"crier_http_requests_total{door="api",method="GET",route="unmatched",status="404"} 2"#,
            r#"crier_consumer_lag_messages{queue="publisher"} 0"#,
            "crier_open_targets 1",
            "crier_due_targets 0",
            "crier_needs_attention_targets 1",
            "crier_projection_lag_messages 0",
            "crier_database_up 1",
            "crier_ready 1",
        ],
    )
    .await;
    for id in [&world.org, brand, &post] {
        assert!(!text.contains(id.as_str()), "{id} is in\n{text}");
    }
    let types: String = text.lines().filter(|line| line.starts_with("# TYPE")).collect::<Vec<_>>().join("\n");
    let served = metric_names(&types);
    assert_eq!(metric_names(&read("docs/observability.md")), served);
    for path in [RULES, DASHBOARD, "docs/runbook.md"] {
        assert_eq!(metric_names(&read(path)).difference(&served).next(), None, "{path}");
    }
    if let Some(promtool) = peer("promtool") {
        finish(tool(promtool.join("bin/promtool")).args(["check", "metrics"]), &text).await.ok();
    }

    world.postgres.kill().await.unwrap();
    scrape_with(&port, &["crier_database_up 0", "crier_ready 1"]).await;
}

#[tokio::test]
async fn posts_that_no_publisher_takes_are_reported_as_due_by_the_leading_scheduler_alone() {
    let [leader, standby] = [(); 2].map(|()| free_port().unwrap().to_string());
    let mut world = World::with(&[("CRIER_ROLES", "api,scheduler"), ("CRIER_METRICS_LISTEN", &leader)]).await;
    world.test.sandbox(&world.brand, "bluesky").await;
    for text in ["One", "Two"] {
        world.test.announce(&world.brand, text).await;
    }
    let text = scrape_with(&leader, &["crier_due_targets 2", "crier_open_targets 2"]).await;
    assert!(!text.contains("crier_oldest_due_age_seconds 0\n"));

    let _standby =
        world.serve_with(&[("CRIER_ROLES", "scheduler"), ("CRIER_METRICS_LISTEN", &standby)]).await;
    assert!(!scrape_with(&standby, &["crier_ready 1"]).await.contains("crier_due_targets"));
    world.crier.terminate().await;
    scrape_with(&standby, &["crier_due_targets 2"]).await;
}

#[tokio::test]
async fn promtool_accepts_the_rules_their_tests_and_the_dashboards_queries() {
    let Some(promtool) = peer("promtool") else { return };
    let promtool = || tool(promtool.join("bin/promtool"));
    finish(promtool().args(["check", "rules"]).arg(project_path(RULES)), "").await.ok();
    let tests = project_path(RULES).with_extension("test.yml");
    finish(promtool().args(["test", "rules"]).arg(tests), "").await.ok();

    let dashboard: Value = serde_json::from_str(&read(DASHBOARD).replace("$__rate_interval", "5m")).unwrap();
    let targets = dashboard.list("panels").iter().filter_map(|panel| panel["targets"].as_array()).flatten();
    let rules: Vec<_> = targets
        .enumerate()
        .map(|(index, target)| json!({"record": format!("query{index}"), "expr": target["expr"]}))
        .collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!({"groups": [{"name": "dashboard", "rules": rules}]}).to_string()).unwrap();
    let said = finish(promtool().args(["check", "rules"]).arg(file.path()), "").await.ok();
    assert!(!rules.is_empty() && said.contains(&format!("{} rules found", rules.len())), "{said}");
}

#[test]
fn every_alert_has_a_test_and_an_entry_in_the_runbook() {
    let rules: Value = serde_norway::from_str(&read(RULES)).unwrap();
    let (runbook, tests) = (read("docs/runbook.md"), read(&RULES.replace(".yml", ".test.yml")));
    for rule in rules.list("groups").iter().flat_map(|group| group.list("rules")) {
        let name = rule.text("alert");
        assert!(runbook.contains(&format!("\n### {name}\n")) && tests.contains(name), "{name}");
        assert_eq!(rule.text("/annotations/runbook"), format!("docs/runbook.md#{}", name.to_lowercase()));
    }
}
