use crier_tests::download;
use crier_tests::fakes::{Discord, Fake};
use crier_tests::showcase::Showcase;
use crier_tests::tour::Tour;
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

    world.set(&[("CRIER_MASTER_KEYS", &format!("{new},{old}"))]);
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

#[tokio::test]
async fn once_its_master_key_is_gone_for_good_an_install_goes_on_with_an_empty_vault() {
    let (mut world, discord, receiver) =
        tokio::join!(World::start(), Fake::<Discord>::start(), Receiver::start());
    let (api, brand) = (&world.live.clone(), &world.brand.clone());
    let channel = api.connect(brand, discord.provider(), discord.settings()).await;
    let endpoint = api.subscribe(&receiver.url, &["post.published"]).await;
    let (member, _made) = (world.member("owner").await, Showcase::fill(&world).await);
    world.crier.terminate().await;

    let jetstream = async_nats::jetstream::new(async_nats::connect(world.nats.url()).await.unwrap());
    jetstream.delete_stream("VAULT").await.unwrap();
    let new = world.run(&["admin", "keys", "generate"]).await.ok();
    world.set(&[("CRIER_MASTER_KEYS", &new)]);
    world.crier.restart().await;

    assert_eq!(member.get("/account").await.status, 303);
    let owner = world.member("owner").await;
    world.run(&["admin", "users", "operator", &owner.email]).await.ok();
    assert_eq!(Tour::take(&owner.api(), &world.base("test")).await.broken, [].into());
    for list in ["users", "members"] {
        let listed = world.run(&["admin", list, "list", "--json"]).await.json();
        assert_eq!(
            (listed.text("/0/name"), listed.text("/1/email")),
            ("A lost account", "owner@example.com")
        );
        if list == "members" {
            world.run(&["admin", "members", "remove", listed.text("/0/id")]).await.ok();
        }
    }

    api.post(format!("/v1/channels/{channel}/reconnect"), json!({"settings": discord.settings()})).await.ok();
    api.delete(format!("/v1/webhook_endpoints/{}", endpoint.id())).await.ok();
    api.subscribe(&receiver.url, &["post.published"]).await;
    api.announce(brand, "Connected again").await;
    receiver.wait_for("post.published").await;
    assert_eq!(discord.texts(), ["Connected again"]);
}
