//! NATS and Postgres stop, lose their contents and come back.

use crier_engines::{NatsCluster, Signal};
use crier_tests::fakes::{Step, Telegram};
use crier_tests::samples::photo;
use crier_tests::{Fields, World, eventually};
use futures::TryStreamExt;
use serde_json::{Value, json};

use super::load::{Load, everything};
use super::{connect, outcomes, settled};

async fn wait_for_readiness(world: &World, status: u16) {
    eventually(&format!("/readyz answers {status}"), async || {
        world.live.get("/readyz").await.status == status
    })
    .await;
}

/// Every answer that comes from Postgres.
async fn lists(world: &World, load: &Load) -> Vec<Vec<Value>> {
    let deliveries = format!("/v1/webhook_endpoints/{}/deliveries", load.endpoint);
    let mut lists = Vec::new();
    for path in ["/v1/posts", "/v1/events", "/v1/audit_events", &deliveries] {
        lists.push(everything(&world.live, path).await);
    }
    for post in lists[0].clone().iter().take(20) {
        lists
            .push(world.live.list(format!("/v1/post_targets/{}/attempts", post.text("/targets/0/id"))).await);
    }
    lists
}

#[tokio::test]
async fn postgres_can_crash_under_load_and_be_replayed_from_nothing() {
    let mut world = World::with(&[("CRIER_WEBHOOK_RETRIES", &["1s"; 90].join(","))]).await;
    let mut load = Load::start(&world).await;

    world.postgres.kill().await.unwrap();
    load.goes_on().await;
    world.live.get("/v1/posts").await.refused(503, "database_unavailable");
    world.live.get("/readyz").await.ok();
    load.receiver.script([503; 8]);
    world.crier.terminate().await;
    world.crier.restart().await;
    load.goes_on().await;
    world.postgres.restart().await.unwrap();

    assert_eq!(load.finish().await, 0);
    let before = eventually("every delivery is on record", async || {
        let lists = lists(&world, &load).await;
        let succeeded = lists[3].iter().filter(|delivery| delivery["status"] == "succeeded").count();
        (succeeded == lists[0].len()).then_some(lists)
    })
    .await;
    world.postgres.wipe().await.unwrap();
    assert_eq!(lists(&world, &load).await, before);
}

#[tokio::test]
async fn with_nats_down_requests_get_a_503_and_an_open_call_is_recorded_afterwards() {
    let mut world = World::start().await;
    let telegram = connect::<Telegram>(&world).await;
    telegram.script([Step::Hold]);
    let open = world.live.announce(&world.brand, "Open").await;
    telegram.wait_for_publishes(1).await;

    world.nats.kill().await.unwrap();
    wait_for_readiness(&world, 503).await;
    telegram.release();
    let refused =
        world.live.post("/v1/posts", json!({"brand": world.brand, "content": {"body": "Refused"}})).await;
    assert!(refused.refused(503, "log_unavailable").to_string().contains("not connected"));
    world.live.get(format!("/v1/posts/{open}")).await.refused(503, "log_unavailable");
    world.live.get("/healthz").await.ok();
    world.nats.restart().await.unwrap();
    wait_for_readiness(&world, 200).await;

    assert_eq!(outcomes(&world.live, &settled(&world.live, &open).await).await, ["published"]);
    assert_eq!(everything(&world.live, "/v1/posts").await.len(), 1);
    assert_eq!(telegram.texts(), ["Open"]);
}

#[tokio::test]
async fn a_frozen_nats_gives_a_503_and_not_a_hang() {
    let mut world = World::start().await;
    let telegram = connect::<Telegram>(&world).await;
    let api = world.live.with_header("idempotency-key", "once");
    let post = json!({"brand": world.brand, "content": {"body": "Hello"}});

    world.nats.process().signal(Signal::STOP);
    api.post("/v1/posts", post.clone()).await.refused(503, "log_unavailable");
    wait_for_readiness(&world, 503).await;
    world.nats.process().signal(Signal::CONT);
    wait_for_readiness(&world, 200).await;

    world.live.wait_for_post(api.post("/v1/posts", post).await.ok().id(), "published").await;
    assert_eq!(telegram.texts(), ["Hello"]);
}

#[tokio::test]
async fn work_resumes_after_nats_restarts_and_its_consumers_are_deleted() {
    let mut world = World::start().await;
    let mut load = Load::start(&world).await;

    world.nats.kill().await.unwrap();
    wait_for_readiness(&world, 503).await;
    world.nats.restart().await.unwrap();
    load.goes_on().await;

    let jetstream = async_nats::jetstream::new(async_nats::connect(world.nats.url()).await.unwrap());
    for stream in ["WORK", "LOG"] {
        let stream = jetstream.get_stream(stream).await.unwrap();
        for consumer in stream.consumer_names().try_collect::<Vec<_>>().await.unwrap() {
            stream.delete_consumer(&consumer).await.unwrap();
        }
    }
    load.goes_on().await;

    assert_eq!(load.finish().await, 0);
    wait_for_readiness(&world, 200).await;
}

#[tokio::test]
async fn a_cluster_that_loses_the_logs_leader_under_load_loses_and_repeats_nothing() {
    let mut cluster = NatsCluster::throwaway().await.unwrap();
    let url = cluster.url();
    let world = World::with(&[("CRIER_NATS_URL", &url), ("CRIER_NATS_REPLICAS", "3")]).await;
    let mut load = Load::start(&world).await;
    let jetstream = async_nats::jetstream::new(async_nats::connect(cluster.nodes[0].url()).await.unwrap());
    let log = jetstream.get_stream("LOG").await.unwrap();
    let leader = log.cached_info().cluster.as_ref().and_then(|cluster| cluster.leader.as_deref()).unwrap();

    cluster.node_named(leader).unwrap().kill().await.unwrap();

    load.goes_on().await;
    assert_eq!(load.finish().await, 0);
    // Without the dead server, a new process starts and every list answers.
    let second = world.serve("api").await;
    everything(&world.live.at(&second.url), &format!("/v1/webhook_endpoints/{}/deliveries", load.endpoint))
        .await;
}

/// Its peers go on dealing reads to it for a minute, and each would outlast the call that waits for the picture.
#[tokio::test]
async fn a_frozen_server_leaves_no_post_with_a_picture_in_doubt() {
    let mut cluster = NatsCluster::throwaway().await.unwrap();
    let url = cluster.nodes[0].url();
    // A call gets no longer than an unanswered request to NATS.
    let world = World::with(&[
        ("CRIER_NATS_URL", &url),
        ("CRIER_NATS_REPLICAS", "3"),
        ("CRIER_ATTEMPT_TIMEOUT", "2s"),
    ])
    .await;
    let _telegram = connect::<Telegram>(&world).await;
    let picture = world.live.upload(&world.brand, photo(64, 64, 1, 1), &[]).await.ok();
    let jetstream = async_nats::jetstream::new(async_nats::connect(&url).await.unwrap());
    eventually("the server takes direct reads", async || {
        let subscriptions = cluster.nodes[2].monitor("/subsz?subs=1").await.unwrap();
        subscriptions.to_string().contains("DIRECT.GET.OBJ_CRIER_MEDIA")
    })
    .await;

    cluster.nodes[2].process().signal(Signal::STOP);
    for stream in ["LOG", "WORK", "VAULT", "OBJ_CRIER_MEDIA"] {
        eventually("each stream has another leader", async || {
            let leader = jetstream.get_stream(stream).await.ok()?.cached_info().cluster.clone()?.leader;
            leader.filter(|name| name != "n2")
        })
        .await;
    }

    for number in 0..20 {
        let content = json!({"parts": [format!("Post {number}")]});
        let body = json!({"brand": world.brand, "content": content, "media": [picture.id()]});
        let post = world.live.post("/v1/posts", body).await.ok();
        assert_eq!(settled(&world.live, post.id()).await["status"], "published");
    }
}
