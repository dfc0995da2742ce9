//! Whatever arrives and whatever the adapter answers, a message is published once or not at all.

use crier_tests::relay::{SENDER, Station, text};
use crier_tests::{Fields, Receiver};
use futures::future::join_all;

#[tokio::test]
async fn copies_and_rivals_publish_once_and_only_a_definite_failure_is_sent_again() {
    let Some(station) = Station::with(&[("CRIER_FIRST_RETRY", "100ms")]).await else { return };
    station.install_notes().await;
    let (replica, receiver) =
        (station.replica("relay,relay-worker,scheduler").await, Receiver::start().await);
    station.org_api().await.subscribe(&receiver.url, &["publication.*"]).await;
    let mut account = station.link("notes").await;
    let through_both = async |[first, second]: [&[String]; 2]| {
        let (one, other) = tokio::join!(
            station.gateway.forward_all(SENDER, first, None),
            replica.gateway.forward_all("the other gateway's hash", second, None),
        );
        let mut outcomes = [station.outcome(&one.unwrap()).await, station.outcome(&other.unwrap()).await];
        outcomes.sort();
        outcomes
    };

    let copied = account.write(&text("Sent through two replicas")).unwrap();
    assert_eq!(through_both([&copied, &copied]).await, ["published", "published"]);
    assert_eq!(station.deliver(&copied).await, "published");
    assert_eq!(station.sendings("Sent through two replicas").len(), 1);

    let rivals =
        [account.clone().write(&text("A rival")).unwrap(), account.write(&text("Another rival")).unwrap()];
    assert_eq!(through_both([&rivals[0], &rivals[1]]).await, ["failed: undecryptable", "published"]);
    assert_eq!(station.sendings("A rival").len() + station.sendings("Another rival").len(), 1);

    let body = "!times=1 !refresh !error=-32002";
    let refused_once = account.write(&text(body)).unwrap();
    assert_eq!(station.deliver(&refused_once).await, "failed: adapter_token_invalid");
    assert_eq!(station.deliver(&refused_once).await, "published");
    assert_eq!(
        station.sendings(body)[1]["account"]["token"]["generation"],
        1,
        "the token in the error is kept"
    );

    let body = "!times=2 !throttle=0.2";
    assert_eq!(station.deliver(&account.write(&text(body)).unwrap()).await, "published");
    assert_eq!(station.sendings(body).len(), 3);
    assert_eq!(
        station.deliver(&account.write(&text("!throttle=90000")).unwrap()).await,
        "failed: adapter_rate_limited"
    );

    // All under one key, which an unknown outcome leaves usable.
    for (body, outcome) in [
        ("!crash", "unknown: adapter_internal"),
        ("!error=-32000", "unknown: adapter_error"),
        ("!error=-32004", "unknown: adapter_upstream"),
    ] {
        let texts = account.clone().write(&text(body)).unwrap();
        assert_eq!([station.deliver(&texts).await, station.deliver(&texts).await], [outcome; 2]);
        assert_eq!(station.sendings(body).len(), 1);
    }
    assert_eq!(station.deliver(&account.write(&text("The key still works")).unwrap()).await, "published");

    // From different senders, so that only the account's turn keeps them apart.
    let body = "!refresh !sleep=0.1";
    let messages: Vec<_> =
        (0..5).map(|number| (format!("sender {number}"), account.write(&text(body)).unwrap())).collect();
    let deliver =
        async |(from, texts): &(String, Vec<String>)| station.outcome(&station.send(from, texts).await).await;
    assert_eq!(join_all(messages.iter().map(deliver)).await, ["published"; 5]);
    let generations: Vec<_> =
        station.sendings(body).iter().map(|sent| sent["account"]["token"]["generation"].clone()).collect();
    assert_eq!(generations, [1, 2, 3, 4, 5]);

    let events = station.org_api().await.list("/v1/events?type=publication.*&limit=100").await;
    let count = |ty| events.iter().filter(|event| event.text("type") == ty).count();
    assert_eq!(["publication.published", "publication.failed", "publication.unknown"].map(count), [10, 3, 3]);
    assert_eq!(receiver.wait_for("publication.unknown").await.object()["status"], "unknown");
    assert_eq!(receiver.wait_for("publication.failed").await.object()["status"], "failed");
    let secrets = [SENDER, "the other gateway's hash", "Sent through two replicas"];
    station.assert_nothing_in_the_clear_with(&[&replica.server], &secrets).await;
}
