use crier_engines::{Nats, NatsOptions, Postgres};
use crier_tests::{Fields, World, eventually, samples};
use serde_json::json;

use super::{connect, post};

const LIMIT: u64 = 2 << 20;

#[tokio::test]
async fn a_nearly_full_log_takes_nothing_new_and_still_records_outcomes_and_deletions() {
    let extra_config = format!("jetstream {{ sync_interval: \"always\", max_file_store: {LIMIT} }}");
    let (nats, postgres) = tokio::join!(
        Nats::throwaway_with(NatsOptions { extra_config, ..Default::default() }),
        Postgres::throwaway()
    );
    let world = World::on(nats.unwrap(), postgres.unwrap(), &[("CRIER_ROLES", "api,projector")]).await;
    let (World { live, brand, .. }, hoarder) = (&world, world.other_org().await);
    let fake = connect(live, brand).await;
    let [accepted, withdrawn] =
        [live.announce(brand, "Accepted").await, live.announce(brand, "Withdrawn").await];
    hoarder.test.sandbox(&hoarder.brand, "discord").await;
    let bulky =
        json!({"brand": hoarder.brand, "draft": true, "content": {"parts": vec!["word ".repeat(380); 10]}});
    let used = async || world.nats.monitor("/jsz").await.unwrap()["storage"].as_u64().unwrap();

    while used().await * 10 < LIMIT * 9 {
        let reply = hoarder.test.post("/v1/posts", bulky.clone()).await;
        assert!(reply.is_ok() || used().await * 10 >= LIMIT * 9, "{reply}");
    }

    // A post for no brand is refused either way, so asking takes no room.
    eventually("it is noticed", async || live.post("/v1/posts", post("none", "")).await.status == 503).await;
    live.post("/v1/posts", post(brand, "Refused")).await.refused(503, "storage_full");
    live.upload_body(brand, samples::photo(8, 8, 1, 1)).await.refused(503, "storage_full");
    live.post(format!("/v1/posts/{withdrawn}/cancel"), json!({})).await.ok();
    let _workers = world.serve("scheduler,publisher").await;
    live.wait_for_post(&accepted, "published").await;
    assert_eq!(fake.texts(), ["Accepted"]);

    world.run(&["admin", "orgs", "delete", &hoarder.id, "--name", "Other"]).await.ok();
    let taken = eventually("the purge has made room", async || {
        Some(live.post("/v1/posts", post(brand, "Room again")).await).filter(|reply| reply.is_ok())
    });
    live.wait_for_post(taken.await.ok().id(), "published").await;
}
