//! `crier admin`.

use crier_tests::{Fields, Settings, World, run};
use serde_json::json;

#[tokio::test]
async fn bootstrap_makes_an_org_that_can_publish_and_withholds_the_sensitive_scopes() {
    let world = World::start().await;

    let args = ["admin", "bootstrap", "--json", "--org-name", "Café Zoë", "--timezone", "Europe/Paris"];
    let made = world.run(&args).await.json();

    let (test, live) =
        (world.test.with_key(made.text("test_key")), world.test.with_key(made.text("live_key")));
    assert!(test.key.starts_with("crier_test_") && live.key.starts_with("crier_live_"));
    let [brand] = &live.list("/v1/brands").await[..] else { panic!("one brand") };
    assert_eq!(
        [brand.id(), brand.text("name"), brand.text("timezone")],
        [made.text("brand"), "Café Zoë", "Europe/Paris"]
    );
    test.sandbox(brand.id(), "mastodon").await;
    test.wait_for_post(&test.announce(brand.id(), "Bonjour").await, "published").await;
    test.get("/v1/api_keys").await.refused(403, "missing_scope");
}

#[tokio::test]
async fn an_operator_grants_a_scope_that_the_api_cannot() {
    let world = World::start().await;
    let request = json!({"name": "Reviewer", "scopes": ["posts:approve"]});
    world.live.post("/v1/api_keys", request).await.refused(403, "key_too_wide");

    let create = ["admin", "api-keys", "create", "--name", "Reviewer", "--mode", "Live", "--org", "acme"];
    let printed = world.run(&[&create[..], &["--scopes", "posts:read, POSTS:APPROVE"]].concat()).await.ok();

    let key = printed.split_whitespace().find(|word| word.starts_with("crier_live_")).unwrap();
    let me = world.live.with_key(key).get("/v1/me").await.ok();
    assert_eq!(me["api_key"]["scopes"], json!(["posts:read", "posts:approve"]));
}

#[tokio::test]
async fn a_mistake_is_named_and_changes_nothing() {
    let world = World::with(&[("CRIER_ROLES", "api")]).await;
    let other = world.other_org().await;
    let end = world.log_end().await;
    let create = async |more: &[&str]| {
        world.run(&[&["admin", "api-keys", "create", "--name", "Key"], more].concat()).await
    };

    world.run(&["admin", "bootstrap", "--timezone", "Mars/Olympus"]).await.refused(&["Mars/Olympus"]);
    create(&[]).await.refused(&["--org", &world.org, &other.id]);
    create(&["--org", &world.org, "--scopes", "posts:aprove"]).await.refused(&["posts:approve"]);
    create(&["--org", &world.org, "--brand", &other.brand]).await.refused(&["no brand"]);
    run(&["admin", "bootstrap"], &Settings::new()).await.refused(&["CRIER_NATS_URL", "--data-dir"]);
    let mut keyless = world.settings.clone();
    keyless.remove("CRIER_MASTER_KEYS");
    run(&["admin", "bootstrap", "--owner-email", "ada@example.com"], &keyless)
        .await
        .refused(&["cannot invite the owner"]);

    assert_eq!(world.log_end().await, end);
}

#[tokio::test]
async fn each_master_key_is_new() {
    let generate = async || run(&["admin", "keys", "generate"], &Settings::new()).await.ok();

    let (first, second) = (generate().await, generate().await);

    assert_ne!(first.split_once(':').unwrap().1, second.split_once(':').unwrap().1);
}
