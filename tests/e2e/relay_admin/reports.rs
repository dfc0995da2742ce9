use crier_domain::record::{Draft, Origin, subject};
use crier_domain::relay::publication::{Facts, Publication, PublicationId, Status, Transport};
use crier_domain::{Aggregate, Time, TypedId};
use crier_tests::{Api, Fields, Receiver};
use serde_json::{Value, json};

use super::{Office, refused};

const STATS: &str = "/v1/stats/publications";

/// Writes outcomes to the log as a worker would have, at times that a test cannot wait for.
struct History(async_nats::jetstream::Context);

impl History {
    async fn record(
        &self,
        id: PublicationId,
        before: Publication,
        at: &str,
        status: Status,
        platform: &str,
    ) -> Publication {
        let reason = (status != Status::Published).then(|| "adapter_upstream".to_owned());
        let facts = Facts {
            platform: Some(platform.into()),
            transport: Transport::Https,
            country: Some("CM".into()),
            reason,
        };
        let (events, time) = (&before.record(status, facts), at.parse::<Time>().unwrap());
        let (org, version, mut state) =
            (crier_domain::relay::org(), 1 + u64::from(before != Publication::default()), before);
        state.evolve(&events[0], time);
        let (command, origin) = (TypedId::generate(), &Origin::default());
        let draft =
            Draft { org, id, events, state: &state, version, previous: 0, anchor: 0, command, time, origin };
        self.0.publish(subject::<Publication>(org, id), draft.encode()).await.unwrap().await.unwrap();
        state
    }
}

async fn groups(api: &Api, query: &str) -> Value {
    api.get(format!("{STATS}/summary?{query}")).await.ok()["groups"].take()
}

#[tokio::test]
async fn stats_are_paged_and_summed_exactly_and_the_same_after_a_replay() {
    let Some(mut office) = Office::with(&[]).await else { return };
    let lin = office.hire("lin", &["stats:publications:read"]).await;
    let history =
        History(async_nats::jetstream::new(async_nats::connect(office.world.nats.url()).await.unwrap()));
    // 2024-03-03 was a Sunday.
    for (at, status, platform) in [
        ("2024-02-29T23:59:59.999Z", Status::Published, "gmail"),
        ("2024-03-01T00:00:00Z", Status::Failed, "gmail"),
        ("2024-03-03T10:20:30.400Z", Status::Published, "telegram"),
        ("2024-03-03T10:20:30.500Z", Status::Published, "gmail"),
        (&Time::now().to_string(), Status::Rejected, "rmail"),
    ] {
        history.record(PublicationId::generate(), Publication::default(), at, status, platform).await;
    }
    let (late, ada) = (PublicationId::generate(), office.ada.clone());
    let lost =
        history.record(late, Publication::default(), "2024-03-04T00:00:00Z", Status::Unknown, "gmail").await;
    assert_eq!(
        groups(&ada, "since=2024-03-04&until=2024-03-05").await,
        json!([{"status": "unknown", "count": 1}])
    );
    history.record(late, lost, "2024-03-04T00:05:00Z", Status::Published, "gmail").await;

    for _ in ["as projected", "as replayed"] {
        assert_eq!(groups(&ada, "").await, json!([{"status": "rejected", "count": 1}]));
        assert_eq!(
            groups(&ada, "until=2024-03-05").await,
            json!([{"status": "published", "count": 4}, {"status": "failed", "count": 1}])
        );
        for (period, total) in [
            ("since=2024-03-01&until=2024-03-03T10:20:30.500Z", 2),
            ("since=2024-02-29T23:59:59.999Z&until=2024-03-01T01:00:00+01:00", 1),
            ("since=2024-03-03T09:59Z&until=2024-03-04T00:00:00.001Z&platform_name=Gmail&country_code=cm", 2),
            ("since=0001-01-01&until=9999-01-01", 6),
        ] {
            assert_eq!(ada.get(format!("{STATS}/summary?{period}")).await.ok()["total"], total, "{period}");
            assert_eq!(ada.list(format!("{STATS}?{period}")).await.len(), total, "{period}");
        }
        assert_eq!(
            groups(&ada, "until=2024-03-05&interval=week&group_by=platform_name&group_by=failure_reason&platform_name=gmail").await,
            json!([
                {"period": "2024-02-26T00:00:00Z", "platform_name": "gmail", "failure_reason": null, "count": 2},
                {"period": "2024-02-26T00:00:00Z", "platform_name": "gmail", "failure_reason": "adapter_upstream", "count": 1},
                {"period": "2024-03-04T00:00:00Z", "platform_name": "gmail", "failure_reason": null, "count": 1},
            ])
        );
        office.world.postgres.wipe().await.unwrap();
        ada.wait_for(STATS, |page| page.list("data").len() == 6).await;
    }

    let follow =
        async |link: &Value| ada.get(link.as_str().unwrap().strip_prefix(&ada.url).unwrap()).await.ok();
    let first = ada.get(format!("{STATS}?status=published&limit=3")).await.ok();
    let second = follow(&first["next"]).await;
    assert_eq!((first.text("/data/0/id"), &first["prev"]), (&*late.to_string(), &Value::Null));
    assert_eq!((second.list("data").len(), &second["next"]), (1, &Value::Null));
    assert_eq!(follow(&second["prev"]).await["data"], first["data"]);

    let failed = format!("{STATS}?status=failed");
    assert_eq!(ada.list(&failed).await[0]["failure_reason"], "adapter_upstream");
    assert_eq!(lin.list(&failed).await[0]["failure_reason"], Value::Null);
    refused(lin.get(format!("{STATS}/summary?group_by=failure_reason")).await, 403, "reasons");
    refused(ada.get(format!("{STATS}/summary?interval=hour")).await, 422, "day, week, month, year");
    refused(ada.get(format!("{STATS}?limit=201")).await, 422, "200");
    refused(ada.get(format!("{STATS}?since=03/04/2024")).await, 422, "`since`");
    refused(ada.get(format!("{STATS}?cursor=older-{}", "0".repeat(32))).await, 400, "`cursor`");
    assert_eq!(ada.list(format!("{STATS}?status=%00")).await.len(), 0);
}

#[tokio::test]
async fn the_heartbeat_is_sent_only_once_the_scheduler_hands_it_to_a_worker() {
    let monitor = Receiver::start().await;
    let url = format!("{}?status=up", monitor.url);
    let Some(office) =
        Office::with(&[("CRIER_ROLES", "api,relay,grpc,relay-worker"), ("CRIER_RELAY_HEARTBEAT_URL", &url)])
            .await
    else {
        return;
    };
    assert!(monitor.hooks().is_empty());

    let _scheduler = office.replica("scheduler").await;
    assert_eq!(monitor.wait_for_count(1).await[0].uri.query(), Some("status=up"));
}
