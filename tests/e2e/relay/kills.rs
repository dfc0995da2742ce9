//! SIGKILL at each step loses nothing and doubles nothing. A tripwire holds the process just before a
//! chosen write, so each kill lands exactly there.

use crier_relay_client::Account;
use crier_relay_wire::Content;
use crier_tests::relay::{Replica, SENDER, Station, Tripwire, text};
use crier_tests::{Fields, Server};

use super::picture;

/// An installation with no worker, and with `count` accounts.
async fn idle_station(count: usize) -> Option<(Station, Vec<Account>)> {
    let mut station = Station::with(&[("CRIER_ADAPTER_TIMEOUT", "6s")]).await?;
    station.install_notes().await;
    let accounts = futures::future::join_all((0..count).map(|_| station.link("notes"))).await;
    station.restart_with(&[("CRIER_ROLES", "api,scheduler,projector,relay")]).await;
    Some((station, accounts))
}

async fn doomed(station: &Station, roles: &str, write: &'static str) -> (Replica, Tripwire) {
    let wire = Tripwire::before(write, &station.world.nats).await;
    (station.replica_with(&[("CRIER_ROLES", roles), ("CRIER_NATS_URL", &wire.url)]).await, wire)
}

/// Sends a message, and kills its worker before `write`.
async fn kill_before(
    station: &Station,
    write: &'static str,
    from: &str,
    texts: &[String],
) -> (String, Server) {
    let (mut worker, wire) = doomed(station, "relay-worker", write).await;
    let id = station.send(from, texts).await;
    wire.tripped().await;
    worker.server.kill().await;
    (id, worker.server)
}

#[tokio::test]
async fn a_kill_during_or_after_the_call_never_sends_again_and_success_still_spends_the_key() {
    // The last step comes first, so that no recovery can reach the tripwire of a later kill.
    let steps = [
        ("crier.submission.finished", "published"),
        ("STREAM.MSG.DELETE.VAULT", "published"),
        ("PUB crier.vault.", "published"),
        ("crier.key_use.published", "unknown: attempt_lost"),
    ];
    let Some((station, mut accounts)) = idle_station(steps.len() + 1).await else { return };
    let (mut messages, mut killed) = (Vec::new(), Vec::new());
    for (((write, outcome), account), number) in steps.into_iter().zip(&mut accounts).zip(1..) {
        let body = format!("Killed at step number {number}");
        let texts = account.write(&text(&body)).unwrap();
        let (id, worker) = kill_before(&station, write, &format!("{SENDER}{number}"), &texts).await;
        messages.push((id, body, texts, outcome));
        killed.push(worker);
    }
    let (mut worker, texts) =
        (station.replica("relay-worker").await, accounts[4].write(&text("!hang")).unwrap());
    messages.push((station.send(SENDER, &texts).await, "!hang".into(), texts, "unknown"));
    station.journal.wait_for("child", 1).await;
    worker.server.restart().await;
    killed.push(worker.server);

    for (id, body, texts, outcome) in &messages {
        assert!(station.outcome(id).await.starts_with(outcome), "{body}");
        assert!(station.deliver(texts).await.starts_with(outcome), "{body}");
        assert_eq!(station.sendings(body).len(), 1, "{body}");
    }
    assert_eq!(station.one_time_keys().await.len(), 5 * 255 - 3);
    assert_eq!(station.org_api().await.list("/v1/events?type=publication.*").await.len(), 5);
    station.assert_nothing_in_the_clear_with(&Vec::from_iter(&killed), &[SENDER, "Killed at step"]).await;
}

#[tokio::test]
async fn a_kill_before_the_call_only_delays_the_message() {
    let Some((station, mut accounts)) = idle_station(3).await else { return };
    let texts = accounts[0].write(&text("The door dies")).unwrap();
    let (mut door, wire) = doomed(&station, "relay", "crier.submission.received").await;
    let kill = async {
        wire.tripped().await;
        door.server.kill().await;
    };
    assert!(
        tokio::join!(door.gateway.forward_all(SENDER, &texts, None), kill).0.is_err(),
        "no event, so no 2xx"
    );

    let unclaimed = accounts[1].write(&text("Started and not claimed")).unwrap();
    let (unclaimed, _) = kill_before(&station, "crier.key_use.claimed", SENDER, &unclaimed).await;
    // Should the first one's recovery trip this wire, it too is stopped before its claim.
    let photo = picture(300);
    let unstarted =
        accounts[2].write(&Content { attachment: &photo, ..text("Joined and not started") }).unwrap();
    let (unstarted, _) =
        kill_before(&station, "crier.submission.attempt_started", "another sender", &unstarted).await;
    assert!(station.journal.calls("send_message").is_empty());

    let _worker = station.replica("relay-worker").await;
    for id in [station.send(SENDER, &texts).await, unclaimed, unstarted] {
        assert_eq!(station.outcome(&id).await, "published");
    }
    assert_eq!(station.journal.calls("send_message").len(), 3);
}

#[tokio::test]
async fn a_kill_while_joining_and_the_loss_of_both_stores_lose_nothing_and_double_nothing() {
    let Some((mut station, mut accounts)) = idle_station(2).await else { return };
    let photo = picture(300);
    let joined = accounts[0].write(&Content { attachment: &photo, ..text("Joined") }).unwrap();
    let (joined, _) = kill_before(&station, "crier.segment_group.joined", SENDER, &joined).await;

    station.world.postgres.stop().await.unwrap();
    let waiting = station.send("another sender", &accounts[1].write(&text("Waiting")).unwrap()).await;
    station.world.nats.kill().await.unwrap();
    assert!(
        station
            .gateway
            .forward_all(SENDER, &accounts[1].write(&text("Refused")).unwrap(), None)
            .await
            .is_err()
    );
    station.world.nats.restart().await.unwrap();
    station.world.crier.restart().await;

    let _worker = station.replica("relay-worker").await;
    assert_eq!(station.outcome(&waiting).await, "published");
    // The claim races with the write that was cut off, so either may have come first.
    match &*station.outcome(&joined).await {
        "published" => assert_eq!(station.sendings("Joined").len(), 1),
        outcome => {
            assert!(outcome == "unknown: attempt_lost" && station.sendings("Joined").len() <= 1, "{outcome}")
        }
    }
    crier_tests::eventually("the group is closed", async || {
        station.world.run(&["relay", "status"]).await.json()["incomplete_messages"] == 0
    })
    .await;
    assert_eq!(station.rest.get("/health").await.ok().text("status"), "ok");
}
