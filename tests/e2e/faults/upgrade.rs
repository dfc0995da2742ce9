use crier_tests::{World, eventually};

use super::load::{Load, everything};

const NEW_VERSION: (&str, &str) = ("CRIER_PROJECTION_LABEL", "the next release");

#[tokio::test]
async fn every_role_is_replaced_under_load_across_a_change_of_projection_version() {
    let mut world = World::with(&[("CRIER_ROLES", "api")]).await;
    let roles = ["publisher", "scheduler", "projector", "webhooks"];
    let mut workers = futures::future::join_all(roles.map(|role| world.serve(role))).await;
    let mut load = Load::start(&world).await;
    let new_api = world.serve_with(&[("CRIER_ROLES", "api"), NEW_VERSION]).await;
    let apis = [world.live.clone(), world.live.at(&new_api.url)];
    let lists_go_on = async |load: &Load| {
        load.goes_on().await;
        for api in &apis {
            let published = load.platform.posts().len();
            assert!(everything(api, "/v1/posts").await.len() >= published);
        }
    };

    for (role, old) in roles.into_iter().zip(&mut workers) {
        let new = world.serve_with(&[("CRIER_ROLES", role), NEW_VERSION]).await;
        lists_go_on(&load).await;
        old.terminate().await;
        *old = new;
        lists_go_on(&load).await;
    }
    world.crier.terminate().await;
    world.settings.insert(NEW_VERSION.0.into(), NEW_VERSION.1.into());
    world.crier.settings.insert(NEW_VERSION.0.into(), NEW_VERSION.1.into());
    world.crier.restart().await;
    lists_go_on(&load).await;

    assert_eq!(load.finish().await, 0, "an outcome was unknown");
    assert_eq!(load.platform.publishes(), load.platform.posts().len());
    eventually("the old tables are gone", async || workers[2].log().contains("its tables were dropped"))
        .await;
    assert_eq!(workers[2].log().matches("building Postgres's tables").count(), 1);
    world.run(&["replay", "--check"]).await.ok();
}
