//! Junk is refused or recorded, spends nothing, and gets in nobody else's way.

use crier_relay_client::{Error, texts};
use crier_relay_wire::{Content, Header, Payload};
use crier_tests::relay::{SENDER, Station, text};
use crier_tests::{Fields, eventually};
use futures::future::join_all;
use serde_json::json;

use super::picture;

fn junk(token_id: u32, attachment_length: u16, session: u8) -> Vec<String> {
    let header = Header { key_id: 0, token_id: Some(token_id), attachment_length };
    texts(Payload { header, ciphertext: picture(200) }, session).unwrap()
}

#[track_caller]
fn assert_too_many<T: std::fmt::Debug>(result: Result<T, Error>, cause: &str) {
    assert!(matches!(&result, Err(Error::Refused(429, said)) if said.contains(cause)), "{result:?}");
}

#[tokio::test]
async fn what_cannot_be_opened_is_refused_or_recorded_and_spends_nothing() {
    let Some(station) = Station::start().await else { return };
    station.install_notes().await;
    let mut account = station.link("notes").await;

    let (frame, end) = (&junk(7, 0, 0)[0], station.world.log_end().await);
    for (body, status, cause) in [
        (json!({"address": SENDER, "text": "Is this thing on?"}), 400, "not a RelaySMS payload"),
        (json!({"address": SENDER, "text": ""}), 400, "ends before its header"),
        (json!({"address": SENDER, "text": "AgAAAAAAAAAA"}), 400, "version is 2"),
        (json!({"address": " ", "text": frame}), 400, "`address`"),
        (json!({"text": frame}), 422, "`address`"),
        (json!({"address": SENDER, "text": frame, "dialing_code": "0237"}), 422, "`dialing_code`"),
        (json!({"address": SENDER, "text": "A".repeat(200_000)}), 413, "the limit is"),
    ] {
        let reply = station.rest.post("/v1/publications", body).await;
        assert!(reply.status == status && reply.json.text("error").contains(cause), "{reply}");
    }
    assert_eq!(station.world.log_end().await, end);
    for id in ["sub_01h455vb4pex5vsknk084sn02q", "nonsense"] {
        assert_eq!(station.rest.get(format!("/v1/publications/{id}")).await.status, 404);
    }

    let from_deku =
        json!({"address": "9f86d081", "text": frame, "dialing_code": "234", "tag": null, "thread_id": 4});
    let accepted = station.rest.post("/v1/publications", from_deku).await.ok();
    assert!(accepted["message"].is_string() && accepted.get("error") == Some(&json!(null)));
    assert_eq!(station.outcome(accepted.id()).await, "failed: undecryptable");

    let photo = picture(300);
    let single = account.seal(&text("The true message")).unwrap();
    let segmented = account.seal(&Content { attachment: &photo, ..text("The true picture") }).unwrap();
    let spoil = |payload: &Payload, session, change: fn(&mut Payload)| {
        let mut payload = payload.clone();
        change(&mut payload);
        texts(payload, session).unwrap()
    };
    for (spoilt, outcome) in [
        (spoil(&single, 0, |payload| payload.ciphertext[3] ^= 1), "failed: undecryptable"),
        (spoil(&single, 0, |payload| payload.header.key_id = 1), "failed: undecryptable"),
        (spoil(&single, 0, |payload| payload.ciphertext.truncate(15)), "failed: payload_malformed"),
        (spoil(&single, 0, |payload| payload.header.token_id = None), "rejected: protocol_not_allowed"),
        (spoil(&segmented, 1, |payload| payload.ciphertext[100] ^= 1), "failed: undecryptable"),
        (
            spoil(&segmented, 2, |payload| payload.header.attachment_length = 9999),
            "failed: payload_malformed",
        ),
    ] {
        assert_eq!(station.deliver(&spoilt).await, outcome);
    }
    let events = station.org_api().await.list("/v1/events?type=publication.failed").await;
    let reasons: Vec<_> = events.iter().rev().map(|event| event.text("/data/object/reason")).collect();
    let (altered, malformed) = ("token_verification_failed", "payload_malformed");
    assert_eq!(
        reasons,
        ["token_not_found", altered, altered, malformed, "protocol_not_allowed", altered, malformed]
    );
    assert_eq!(events[6].text("/data/object/country"), "NG");
    assert_eq!(station.one_time_keys().await.len(), 255);

    // The spoilt segment is still in its group, and so are the remains of another message.
    station.send(SENDER, &junk(account.token_id, 1, 1)[..2]).await;
    for payload in [single, segmented] {
        assert_eq!(station.deliver(&texts(payload, 1).unwrap()).await, "published");
    }
    assert_eq!(station.journal.calls("send_message").len(), 2);

    // Another sender has the same session id, names the same account, and has a call that hangs.
    let mut neighbour = station.link("notes").await;
    station.send("a neighbour", &neighbour.write(&text("!hang")).unwrap()).await;
    station.journal.wait_for("child", 1).await;
    let message = account.write(&Content { attachment: &photo, ..text("Unhindered") }).unwrap();
    let flood = [junk(account.token_id, 1, account.next_session)].into_iter();
    let flood: Vec<_> = flood.chain((0..100).map(|_| junk(neighbour.token_id, 0, 0))).collect();
    let queued = join_all(flood.iter().map(|texts| station.send("a neighbour", texts))).await;
    assert_eq!(station.deliver(&message).await, "published");
    assert_eq!(station.gateway.progress(&queued[100]).await.unwrap().status, "queued");
}

#[tokio::test]
async fn groups_senders_gateways_and_the_backlog_are_bounded() {
    let limits = [
        ("CRIER_ROLES", "api,scheduler,relay,grpc"),
        ("CRIER_RELAY_MAX_GROUPS_PER_SENDER", "2"),
        ("CRIER_RELAY_MAX_GROUPS", "3"),
        ("CRIER_RELAY_MAX_WAITING", "2"),
        ("CRIER_RELAY_SENDER_RATE_LIMIT", "1"),
        ("CRIER_RELAY_SEGMENT_MAX_AGE", "100ms"),
    ];
    let Some(station) = Station::with(&limits).await else { return };
    let forward = async |from: &str, text: &str| station.gateway.forward(from, text, None).await;
    let messages = [1, 2, 3].map(|session| junk(7, 1, session));

    let incomplete = forward("ada", &messages[0][0]).await.unwrap();
    forward("ada", &messages[1][0]).await.unwrap();
    assert_too_many(forward("ada", &messages[2][0]).await, "This sender already has 2");
    forward("bob", &messages[0][0]).await.unwrap();
    assert_too_many(forward("eve", &messages[0][0]).await, "The relay already holds 3");
    let complete = station.send("bob", &messages[0][1..]).await;
    assert_eq!(station.gateway.progress(&incomplete).await.unwrap().status, "receiving");

    let single = &junk(7, 0, 0)[0];
    let refusal = eventually("the sender is limited", async || {
        join_all((0..40).map(|_| forward("mallory", single))).await.into_iter().find(Result::is_err)
    });
    assert_too_many(refusal.await, "This sender is over");
    forward("ada", &junk(7, 0, 0)[0]).await.unwrap();
    // Reading the keys waits for this process's view of the log.
    station.gateway.server_keys().await.unwrap();
    assert_too_many(forward("ada", &junk(7, 0, 0)[0]).await, "2 messages waiting");

    // Long after its segments' time is up, the complete message is still there to be tried.
    let worker = station
        .replica_with(&[("CRIER_ROLES", "relay,relay-worker"), ("CRIER_RELAY_GATEWAY_RATE_LIMIT", "1")])
        .await;
    assert_eq!(station.outcome(&complete).await, "failed: undecryptable");
    assert_eq!(station.outcome(&incomplete).await, "expired");
    eventually("there is room again", async || forward("eve", &messages[0][0]).await).await;

    let refusal = eventually("the gateway is limited", async || {
        join_all((0..10).map(|_| worker.gateway.progress(&complete))).await.into_iter().find(Result::is_err)
    });
    assert_too_many(refusal.await, "This gateway is over");
}
