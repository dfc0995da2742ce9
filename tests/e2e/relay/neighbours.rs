//! What happens to other messages while an adapter's processes are all busy.

use std::time::Duration;

use crier_domain::Time;
use crier_tests::relay::{Category, Protocol, Station, text};
use crier_tests::{Fields, eventually};
use futures::future::join_all;
use serde_json::Value;
use tokio::net::TcpListener;

/// Holds each call that carries its order, until it is dropped.
struct Gate {
    _listener: TcpListener,
    order: String,
}

impl Gate {
    async fn closed() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        Self { order: format!("!hold={}", listener.local_addr().unwrap().port()), _listener: listener }
    }
}

/// A station on which no held call runs out, and a message that is put off as if by a fault never comes back.
async fn station(changes: &[(&str, &str)]) -> Option<Station> {
    let patient = [("CRIER_ADAPTER_TIMEOUT", "10m"), ("CRIER_FIRST_RETRY", "1h")];
    let station = Station::with(&[&patient[..], changes].concat()).await?;
    station.install_notes().await;
    Some(station)
}

/// Sends each body to `notes` from an account of its own. The first has reached the adapter before the
/// others are sent.
async fn send_behind(station: &Station, bodies: [&str; 3]) -> Vec<String> {
    let mut messages = Vec::new();
    for body in bodies {
        messages.push((body, station.link("notes").await.write(&text(body)).unwrap()));
    }
    let mut ids = Vec::new();
    for (sender, texts) in messages {
        ids.push(station.send(sender, &texts).await);
        station.journal.wait_for("send_message", 1).await;
    }
    ids
}

/// For how long a message was put off, each time.
async fn waits(station: &Station, id: &str) -> Vec<Duration> {
    let export = ["log", "export", "--aggregate", id, "--type", "submission.deferred"];
    let wait = |line: &str| {
        let event: Value = serde_json::from_str(line).unwrap();
        let time = |field| event.text(field).parse::<Time>().unwrap();
        time("/data/until").since(time("time"))
    };
    station.world.run(&export).await.ok().lines().map(wait).collect()
}

async fn assert_each_is_sent_once(station: &Station, ids: &[String], bodies: [&str; 3]) {
    for (id, body) in ids.iter().zip(bodies) {
        assert_eq!((&*station.outcome(id).await, station.sendings(body).len()), ("published", 1));
    }
}

#[tokio::test]
async fn a_slow_adapter_holds_up_no_other_platform() {
    // The relay has two places: one for the call that is held, and one for all that wait.
    let limits = [("CRIER_ADAPTER_MAX_CALLS", "1"), ("CRIER_MAX_CALLS", "4")];
    let Some(station) = station(&limits).await else { return };
    station.install("board", Protocol::OAuth2, Category::Text).await;
    let quick = station.link("board").await.write(&text("Quick")).unwrap();
    let gate = Gate::closed().await;
    let held = gate.order.clone();
    let bodies = [&*held, "Second", "Third"];
    let ids = send_behind(&station, bodies).await;

    assert_eq!(station.deliver(&quick).await, "published");

    assert_eq!(station.gateway.progress(&ids[0]).await.unwrap().status, "publishing");
    assert!(station.sendings("Second").is_empty() && station.sendings("Third").is_empty());
    drop(gate);
    assert_each_is_sent_once(&station, &ids, bodies).await;
}

#[tokio::test]
async fn a_call_that_writes_much_state_keeps_its_outcome_and_holds_up_no_other_account() {
    let Some(station) = station(&[("CRIER_ADAPTER_TIMEOUT", "10s")]).await else { return };
    let bulky = station.link("notes").await.write(&text("!files=30000")).unwrap();
    let next = station.link("notes").await.write(&text("Next")).unwrap();

    assert_eq!(station.deliver(&bulky).await, "published");
    assert_eq!(station.deliver(&next).await, "published");
}

#[tokio::test]
async fn a_flood_of_linking_calls_leaves_room_for_messages() {
    let Some(station) = station(&[("CRIER_ADAPTER_MAX_CALLS", "2")]).await else { return };
    let message = station.link("notes").await.write(&text("Through the flood")).unwrap();
    let gate = Gate::closed().await;
    let flood = join_all((0..8).map(|_| station.app.link_by_oauth2("notes", &gate.order, "")));
    let publish = async {
        station.journal.wait_for("exchange_code", 2).await;
        (station.deliver(&message).await, station.journal.calls("exchange_code").len())
    };

    tokio::select! {
        _ = flood => panic!("a call that is held has ended"),
        (outcome, links) = publish => assert_eq!((&*outcome, links), ("published", 2)),
    }
}

#[tokio::test]
async fn a_pause_holds_the_messages_that_were_already_waiting_for_the_adapter() {
    let Some(station) = station(&[("CRIER_ADAPTER_MAX_CALLS", "1")]).await else { return };
    let gate = Gate::closed().await;
    let held = gate.order.clone();
    let bodies = [&*held, "Second", "Third"];
    let ids = send_behind(&station, bodies).await;

    station.world.run(&["admin", "pause", "--platform", "notes"]).await.ok();
    // Reading the keys waits for this process's view of the log.
    station.gateway.server_keys().await.unwrap();
    drop(gate);

    assert_eq!(station.outcome(&ids[0]).await, "published");
    for id in &ids[1..] {
        eventually(
            "it has been put off for the pause, which is longer than for a busy adapter",
            async || {
                assert_eq!(station.journal.calls("send_message").len(), 1);
                waits(&station, id).await.iter().any(|wait| wait.as_secs() >= 5)
            },
        )
        .await;
    }
    station.world.run(&["admin", "resume", "--platform", "notes"]).await.ok();
    assert_each_is_sent_once(&station, &ids, bodies).await;
}
