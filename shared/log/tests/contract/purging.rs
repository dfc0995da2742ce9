use std::sync::Arc;
use std::time::Duration;

use crier_domain::ids::{OrgId, PostId};
use crier_domain::record::Origin;
use crier_domain::{Time, TypedId};
use crier_log::{Log, Tx};
use parking_lot::Mutex;

use crate::faults::through_proxy;
use crate::model::*;
use crate::rig::{Rig, until};

crate::on_one_server_and_three!(
    an_orgs_messages_go_newest_first_and_two_may_purge_it_at_once,
    a_time_finds_the_next_message_that_is_left
);

async fn fill(log: &Log, org: OrgId, messages: usize) {
    let fill = |tx: Tx| async move {
        for _ in 0..messages {
            tx.stage_unguarded::<Counter>(org, PostId::generate(), vec![Event::Added(1)], None);
        }
        Ok(())
    };
    log.transact(&Origin::default(), fill).await.unwrap();
}

async fn an_orgs_messages_go_newest_first_and_two_may_purge_it_at_once(rig: &mut Rig) {
    let ((org, id), (neighbour, _)) = (ids(), ids());
    let mut positions = Vec::new();
    for _ in 0..5 {
        fill(&rig.log, neighbour, 500).await;
        positions.extend([add(&rig.log, org, id).await, add(&rig.log, org, PostId::generate()).await]);
    }
    let (proxy, log) = through_proxy(rig).await;
    let sent = Arc::new(Mutex::new(String::new()));
    let seen = sent.clone();
    proxy.tap(move |bytes| seen.lock().push_str(&String::from_utf8_lossy(bytes)));

    tokio::try_join!(log.purge_org(org), log.purge_org(org)).unwrap();

    let mut stream = log.jetstream().get_stream("LOG").await.unwrap();
    assert_eq!(stream.info().await.unwrap().state.messages, 2500);
    assert!(log.last::<Counter>(org, id).await.unwrap().is_none());
    let sent = sent.lock();
    let deletes = sent.split("MSG.DELETE.LOG").skip(1).filter_map(|request| request.lines().nth(1));
    let mut order = Vec::new();
    for body in deletes {
        let position = serde_json::from_str::<serde_json::Value>(body).unwrap()["seq"].as_u64().unwrap();
        if !order.contains(&position) {
            order.insert(0, position);
        }
    }
    assert_eq!(order, positions);
    let mut reads = sent.split("DIRECT.GET.LOG").skip(1).filter_map(|request| request.lines().nth(1));
    assert!(
        reads.all(|read| !read.contains("batch")),
        "past a gap, a batch makes the server walk every subject"
    );
}

async fn a_time_finds_the_next_message_that_is_left(rig: &mut Rig) {
    let ((org, _), (neighbour, _)) = (ids(), ids());
    let mut kept = Vec::new();
    for deleted in [0, 1, 300, 2, 0, 70, 150] {
        let before = Time::now() + Duration::from_millis(2);
        until("the clock moves on", async || Time::now() > before).await;
        fill(&rig.log, org, deleted).await;
        kept.push((before, add(&rig.log, neighbour, PostId::generate()).await));
    }
    fill(&rig.log, org, 100).await;

    rig.log.purge_org(org).await.unwrap();

    let page = rig.another().await.read(neighbour, 1, 100).await.unwrap();
    assert!(page.records.iter().map(|record| record.position).eq(kept.iter().map(|(_, position)| *position)));
    for (time, position) in kept {
        assert_eq!(rig.log.position_at(time).await.unwrap(), position);
    }
}
