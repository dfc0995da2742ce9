use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use async_nats::jetstream::stream::Config;
use crier_domain::ids::PostId;
use crier_domain::record::Origin;
use crier_domain::refusal::Kind;
use crier_domain::{Refusal, TypedId};
use crier_log::{Loaded, Log};
use futures::FutureExt;
use futures::future::join_all;
use tokio::task::unconstrained;

use crate::model::*;
use crate::rig::{Rig, until};

crate::on_one_server_and_three!(
    a_record_says_what_was_decided_and_by_whom,
    racing_writers_on_one_subject_each_count_once,
    only_one_of_many_claims_wins,
    a_commit_over_two_aggregates_is_all_or_nothing,
    a_conflict_in_a_group_is_unseen_by_the_others,
    events_staged_in_two_steps_share_a_message,
    concurrent_commands_are_merged,
    a_refusal_on_a_stale_state_is_checked_with_the_leader,
    an_oversized_change_is_refused_alone,
    taking_turns_avoids_conflicts,
    an_expiring_record_goes_and_its_subject_starts_again,
);

async fn a_record_says_what_was_decided_and_by_whom(rig: &mut Rig) {
    let (org, id) = ids();
    let origin = request();
    let label = |_: &Loaded<Counter>, _| Ok((vec![Event::Labelled("first".into())], ()));
    let (labelled, ()) = rig.log.execute(org, id, label).await.unwrap();

    let added = add_as(&rig.log, &origin, org, id).await.unwrap();

    let other = rig.another().await;
    let stored = other.last::<Counter>(org, id).await.unwrap().unwrap();
    assert_eq!(stored.payload, added.records[0].payload);
    assert_eq!((stored.position, &stored.origin), (added.records[0].position, &origin));
    assert_eq!((stored.version, stored.previous, stored.anchor), (2, labelled.position, labelled.position));
    assert_eq!(labelled.anchor, labelled.position);
    assert_eq!(other.first::<Counter>(org, id).await.unwrap().unwrap().position, labelled.position);
    assert_eq!(other.end().await.unwrap(), stored.position);
}

async fn racing_writers_on_one_subject_each_count_once(rig: &mut Rig) {
    let (org, id) = ids();
    let logs = [rig.log.clone(), rig.another().await, rig.another().await];

    join_all(logs.iter().cycle().take(30).map(|log| add(log, org, id))).await;

    let page = rig.log.read(org, 1, 100).await.unwrap();
    assert_eq!(page.records.iter().map(|record| record.version).collect::<Vec<_>>(), Vec::from_iter(1..=30));
    assert!(page.records.windows(2).all(|pair| pair[1].previous == pair[0].position));
    assert_eq!(total(&rig.log, org, id).await, 30);
}

async fn only_one_of_many_claims_wins(rig: &mut Rig) {
    let (org, _) = ids();
    let subjects: Vec<_> = (0..40).map(|_| PostId::generate()).collect();
    let logs = [rig.log.clone(), rig.another().await, rig.another().await];
    let claim = async |log: &Log, id| {
        let decide = |loaded: &Loaded<Counter>, _| match loaded.exists() {
            true => Ok((vec![], false)),
            false => Ok((vec![Event::Added(1)], true)),
        };
        log.execute(org, id, decide).await.unwrap().1
    };

    let claims = join_all(subjects.iter().map(|id| join_all(logs.iter().map(|log| claim(log, *id))))).await;

    assert!(claims.iter().all(|won| won.iter().filter(|won| **won).count() == 1));
}

async fn a_commit_over_two_aggregates_is_all_or_nothing(rig: &mut Rig) {
    let ((org, first), second) = (ids(), PostId::generate());
    let (log, other) = (&rig.log.clone(), &rig.another().await);

    let committed = log
        .transact(&Origin::default(), |tx| async move {
            let loaded = [tx.load::<Counter>(org, first).await?, tx.load(org, second).await?];
            assert!(!loaded[0].exists(), "half of a commit was stored");
            if tx.is_first() {
                add(other, org, second).await;
            }
            Ok(loaded.map(|loaded| tx.stage(&loaded, vec![Event::Added(10)]).state.total))
        })
        .await
        .unwrap();

    assert_eq!(committed.value, [10, 11]);
    assert_eq!(committed.records[0].position + 1, committed.records[1].position);
    assert_eq!(other.load::<Counter>(org, second).await.unwrap().position, committed.records[1].position);
}

async fn a_conflict_in_a_group_is_unseen_by_the_others(rig: &mut Rig) {
    let (org, taken) = ids();
    add(&rig.log, org, taken).await;
    let (tries, origin) = (&AtomicU64::new(0), Origin::default());
    let pairs = (0..100).map(|n| [PostId::generate(), if n == 37 { taken } else { PostId::generate() }]);

    let commits = join_all(pairs.map(|pair| {
        rig.log.transact(&origin, move |tx| async move {
            tries.fetch_add(1, SeqCst);
            for id in pair {
                let loaded =
                    if tx.is_first() { Loaded::<Counter>::new(org, id) } else { tx.load(org, id).await? };
                tx.stage(&loaded, vec![Event::Added(1)]);
            }
            Ok(())
        })
    }))
    .await;

    assert_eq!(tries.load(SeqCst), 101);
    let other = rig.another().await;
    for record in commits.into_iter().flat_map(|committed| committed.unwrap().records) {
        assert_eq!(other.at(record.position).await.unwrap().unwrap().payload, record.payload);
    }
    assert_eq!(other.read(org, 1, 1000).await.unwrap().records.len(), 201);
}

async fn events_staged_in_two_steps_share_a_message(rig: &mut Rig) {
    let (org, id) = ids();
    let stage_twice = async |from_the_next_state| {
        let decide = |tx: crier_log::Tx| async move {
            let loaded = tx.load::<Counter>(org, id).await?;
            let next = tx.stage(&loaded, vec![Event::Added(1)]);
            Ok(tx.stage(if from_the_next_state { &next } else { &loaded }, vec![Event::Added(2)]))
        };
        rig.log.transact(&Origin::default(), decide).await
    };

    let committed = stage_twice(true).await.unwrap();

    assert_eq!((committed.value.version, committed.value.state.total), (1, 3));
    assert_eq!(committed.records[0].events::<Counter>().unwrap(), [Event::Added(1), Event::Added(2)]);
    assert_eq!(stage_twice(false).await.unwrap_err().kind, Kind::Internal);
}

async fn concurrent_commands_are_merged(rig: &mut Rig) {
    let (org, id) = ids();
    let take_a_number = |loaded: &Loaded<Counter>, _| match loaded.state.total {
        number @ ..40 => Ok((vec![Event::Added(1)], number)),
        _ => Err(Refusal::conflict("sold_out", "None are left.")),
    };

    let answers = join_all((0..50).map(|_| rig.log.execute(org, id, take_a_number))).await;

    let numbers: Vec<u64> = answers.iter().flatten().map(|(_, number)| *number).collect();
    assert_eq!(numbers, Vec::from_iter(0..40));
    assert!(answers[40..].iter().all(|answer| answer.as_ref().unwrap_err().code() == "sold_out"));
    let stored = rig.log.load::<Counter>(org, id).await.unwrap();
    assert_eq!((stored.version, stored.position), (1, answers[0].as_ref().unwrap().0.position));
}

async fn a_refusal_on_a_stale_state_is_checked_with_the_leader(rig: &mut Rig) {
    let (org, id) = ids();
    add(&rig.log, org, id).await;
    add(&rig.another().await, org, id).await;
    assert_eq!(rig.log.recent::<Counter>(org, id).await.unwrap().state.total, 1);
    let needs_two = |loaded: &Loaded<Counter>, _| match loaded.state.total {
        2 => Ok((vec![Event::Added(1)], ())),
        _ => Err(Refusal::conflict("too_few", "There are not two.")),
    };

    let (stored, ()) = rig.log.execute(org, id, needs_two).await.unwrap();

    assert_eq!(stored.state.total, 3);
}

async fn an_oversized_change_is_refused_alone(rig: &mut Rig) {
    let (org, id) = ids();
    let label = |bytes| {
        rig.log.execute(org, id, move |_: &Loaded<Counter>, _| {
            Ok((vec![Event::Labelled("x".repeat(bytes))], ()))
        })
    };

    let (small, huge, large) = tokio::join!(label(10), label(1 << 20), label(1_040_000));

    assert_eq!(huge.unwrap_err().kind, Kind::TooLarge);
    assert_eq!((small.unwrap().0.version, large.unwrap().0.version), (1, 2));
    assert_eq!(rig.another().await.load::<Counter>(org, id).await.unwrap().version, 2);
}

async fn taking_turns_avoids_conflicts(rig: &mut Rig) {
    let (org, id) = ids();
    let in_turn = async |_| {
        let _turn = rig.log.turn::<Counter>(org, id).await;
        let decide = |tx: crier_log::Tx| async move {
            assert!(tx.is_first());
            Ok(tx.stage(&tx.load::<Counter>(org, id).await?, vec![Event::Added(1)]).version)
        };
        rig.log.transact(&Origin::default(), decide).await.unwrap().value
    };

    assert_eq!(join_all((0..10).map(in_turn)).await, Vec::from_iter(1..=10));
}

async fn an_expiring_record_goes_and_its_subject_starts_again(rig: &mut Rig) {
    let ((org, brief), lasting) = (ids(), PostId::generate());
    let decide = |tx: crier_log::Tx| async move {
        tx.stage(&Loaded::<Counter>::new(org, lasting), vec![Event::Added(1)]);
        tx.stage_expiring(&Loaded::<Counter>::new(org, brief), vec![Event::Added(5)], Duration::from_secs(1));
        Ok(())
    };
    rig.log.transact(&Origin::default(), decide).await.unwrap();

    let other = rig.another().await;
    until("it expires", async || !other.load::<Counter>(org, brief).await.unwrap().exists()).await;

    let add_one = |_: &Loaded<Counter>, _| Ok((vec![Event::Added(1)], ()));
    assert_eq!(rig.log.execute(org, brief, add_one).await.unwrap().0.state.total, 1);
    assert_eq!(total(&other, org, lasting).await, 1);
}

/// The writes all begin in one poll, so none is sent before the last has asked for its place.
async fn one_past_the_queue<W: Future<Output = crier_log::Result<()>>>(write: impl Fn(usize) -> W) {
    let mut writes = Vec::from_iter((0..=8192).map(|number| Box::pin(unconstrained(write(number)))));
    let first_polls = Vec::from_iter(writes.iter_mut().map(|write| write.now_or_never()));

    assert!(first_polls[..8192].iter().all(Option::is_none));
    let refusal = first_polls[8192].clone().unwrap().unwrap_err();
    assert!(
        refusal.kind == Kind::Unavailable && refusal.to_string().contains("too many writes"),
        "{refusal}"
    );
    for outcome in join_all(writes.drain(..8192)).await {
        // A slow disk may outlast a request's patience, but never for lack of room.
        assert!(outcome.err().is_none_or(|refusal| !refusal.to_string().contains("too many writes")));
    }
}

#[tokio::test]
async fn a_write_past_the_queue_is_refused_at_once_and_never_stored() {
    let (rig, (org, _), origin) = (Rig::one().await, ids(), &request());
    let (log, posts) = (&rig.log, Vec::from_iter((0..=8192).map(|_| PostId::generate())));
    let config = Config { name: "FRAMES".into(), subjects: vec!["frames".into()], ..Config::default() };
    let series = &log.ensure_series(config, "frames".into()).await.unwrap();

    one_past_the_queue(|number| {
        let counter = Loaded::<Counter>::new(org, posts[number]);
        let add = move |tx: crier_log::Tx| std::future::ready(Ok(tx.stage(&counter, vec![Event::Added(1)])));
        async move { log.transact(origin, add).await.map(drop) }
    })
    .await;
    one_past_the_queue(|number| async move { series.append(format!("#{number}#").into()).await.map(drop) })
        .await;

    assert_eq!(total(log, org, posts[8192]).await, 0);
    // What is queued is stored in order, so all before this has been.
    until("the queue is empty", async || series.append("later".into()).await.is_ok()).await;
    let (mut stream, mut stored) = (log.jetstream().get_stream("FRAMES").await.unwrap(), String::new());
    for sequence in 1..=stream.info().await.unwrap().state.last_sequence {
        stored += &String::from_utf8_lossy(&stream.get_raw_message(sequence).await.unwrap().payload);
    }
    assert!(stored.contains("#8191#") && !stored.contains("#8192#"));
}
