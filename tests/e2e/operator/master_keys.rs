use crier_tests::download;
use crier_tests::{Fields, Receiver, World, samples};
use serde_json::json;

use super::operator_of;

#[tokio::test]
async fn rotation_frees_the_old_master_key_and_secrets_and_signed_links_outlive_it() {
    let mut world = World::start().await;
    let (operator, other, receiver) =
        (operator_of(&world).await, world.other_org().await, Receiver::start().await);
    world.test.subscribe(&receiver.url, &["post.published"]).await;
    let media = other.test.upload_body(&other.brand, samples::photo(8, 8, 1, 1)).await.ok();
    let old = world.settings["CRIER_MASTER_KEYS"].clone();
    let new = world.run(&["admin", "keys", "generate"]).await.ok().trim().to_owned();
    let id = |key: &str| key.split(':').next().unwrap().to_owned();

    world.settings.insert("CRIER_MASTER_KEYS".into(), new.clone());
    world.run(&["admin", "keys", "rotate"]).await.refused(&["no master key opens", "keys status"]);

    for settings in [&mut world.settings, &mut world.crier.settings] {
        settings.insert("CRIER_MASTER_KEYS".into(), format!("{new},{old}"));
    }
    world.crier.restart().await;
    let rewrap = "/v1/operator/master_keys/rewrap";
    operator.post(rewrap, json!({"limit": 1001})).await.refused(422, "out_of_range");
    let first = operator.post(rewrap, json!({"limit": 1})).await.ok();
    assert_eq!((first.text("primary"), &first["rewrapped"]), (id(&new).as_str(), &json!(1)));
    assert!(first["remaining"].as_u64() >= Some(1));
    assert_eq!(
        world.run(&["admin", "keys", "rotate", "--json"]).await.json()["rewrapped"],
        first["remaining"]
    );
    let keys = operator.list("/v1/operator/master_keys").await;
    assert_eq!(keys.iter().find(|key| key.id() == id(&old)).unwrap()["data_keys"], 0);
    assert_eq!(operator.list("/v1/operator/audit_events").await[0]["action"], "master_keys.rewrapped");

    world.crier.settings.insert("CRIER_MASTER_KEYS".into(), new);
    world.crier.restart().await;
    assert!(download(&media).await.is_ok());
    world.test.sandbox(&world.brand, "discord").await;
    world.test.announce(&world.brand, "Signed with the same secret").await;
    receiver.wait_for("post.published").await;
}
