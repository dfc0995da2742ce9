use crier_domain::attempt::Class;
use crier_domain::{Platform, Time};
use crier_net::{Allowed, Client};
use crier_platforms::Access;
use crier_tests::fakes::Step;
use crier_tests::pds::Pds;
use crier_tests::{Fields, PATIENCE, Receiver, World};
use serde_json::{Value, json};

use super::QUICK;

/// Each facet as the text that it covers, and its feature.
fn facets(record: &Value) -> Vec<(&str, &Value)> {
    let range =
        |facet: &Value| ["byteStart", "byteEnd"].map(|end| facet["index"][end].as_u64().unwrap() as usize);
    let marked = record.list("facets").iter().map(|facet| (range(facet), &facet["features"][0]));
    marked.map(|([start, end], feature)| (&record.text("text")[start..end], feature)).collect()
}

#[tokio::test]
async fn a_thread_reaches_the_real_server_and_comes_back_as_a_signed_webhook() {
    let (Some(pds), world, receiver) = tokio::join!(Pds::start(), World::start(), Receiver::start()) else {
        return;
    };
    let endpoint = world.live.subscribe(&receiver.url, &["post.published"]).await;
    world.live.connect(&world.brand, "bluesky", pds.settings()).await;
    let parts =
        ["🎉 Crier é https://site.test/launch #rust", "👩‍👩‍👧‍👦 with @alice.test and @nobody.test", "The end"];

    world.live.post("/v1/posts", json!({"brand": world.brand, "content": {"parts": parts}})).await.ok();

    let hook = receiver.wait_for("post.published").await;
    let verifier = standardwebhooks::Webhook::new(endpoint.text("secret")).unwrap();
    verifier.verify(&hook.body, &hook.headers).unwrap();
    assert!(verifier.verify(&[&hook.body[..], b" "].concat(), &hook.headers).is_err());

    let posts = pds.posts().await;
    assert_eq!(posts.iter().map(|post| post.text("/value/text")).collect::<Vec<_>>(), parts);
    let link = json!({"$type": "app.bsky.richtext.facet#link", "uri": "https://site.test/launch"});
    let tag = json!({"$type": "app.bsky.richtext.facet#tag", "tag": "rust"});
    let mention = json!({"$type": "app.bsky.richtext.facet#mention", "did": pds.did});
    assert_eq!(facets(&posts[0]["value"]), [("https://site.test/launch", &link), ("#rust", &tag)]);
    assert_eq!(facets(&posts[1]["value"]), [("@alice.test", &mention)]);
    let quote = |post: &Value| json!({"uri": post["uri"], "cid": post["cid"]});
    assert_eq!(posts[2]["value"]["reply"], json!({"root": quote(&posts[0]), "parent": quote(&posts[1])}));
    let key = posts[0].text("uri").rsplit('/').next().unwrap();
    assert_eq!(
        hook.object().text("/targets/0/permalink"),
        format!("https://bsky.app/profile/{}/post/{key}", pds.did)
    );
}

#[tokio::test]
async fn with_the_real_servers_reply_cut_off_there_is_exactly_one_post() {
    let (Some(pds), world) = tokio::join!(Pds::start(), World::with(&QUICK)) else { return };
    let api = &world.live;
    api.connect(&world.brand, "bluesky", pds.settings()).await;

    pds.script([Step::StoreThenReset]);
    api.wait_for_post(&api.announce(&world.brand, "reply cut").await, "published").await;
    assert_eq!(pds.publishes(), 1);

    pds.script([Step::Reset]);
    api.wait_for_post(&api.announce(&world.brand, "request cut").await, "published").await;

    // The look-up fails too, and a person retries although the post is there.
    pds.script([Step::StoreThenReset]);
    pds.script_path("getRecord", [Step::Reject]);
    let post = api.announce(&world.brand, "retried").await;
    let stuck = api
        .wait_for(format!("/v1/posts/{post}"), |post| post["targets"][0]["status"] == "needs_attention")
        .await;
    api.post(format!("/v1/post_targets/{}/retry", stuck.text("/targets/0/id")), json!({})).await.ok();
    api.wait_for_post(&post, "published").await;

    let posts = pds.posts().await;
    assert_eq!(
        posts.iter().map(|post| post.text("/value/text")).collect::<Vec<_>>(),
        ["reply cut", "request cut", "retried"]
    );
    assert_eq!(pds.calls("createSession"), 1);
}

/// Its tokens last two hours, so the connector is asked to renew them directly.
#[tokio::test]
async fn a_real_session_is_refreshed_until_its_app_password_is_revoked() {
    let Some(pds) = Pds::start().await else { return };
    let (bluesky, net) =
        (crier_platforms::connector(Platform::Bluesky).unwrap(), &Client::new(Allowed::loopback()));
    let access = |credentials| Access { net, credentials, deadline: Time::now() + PATIENCE };
    let connection = bluesky.connect(net, &pds.settings()).await.unwrap();

    let renewed = bluesky.renew(&access(&connection.credentials)).await.unwrap();

    assert_ne!(renewed, connection.credentials);
    assert_eq!(bluesky.check(&access(&renewed)).await, Ok(connection.profile));
    assert_eq!(pds.calls("createSession"), 1);
    pds.revoke_app_password().await;
    assert_eq!(bluesky.renew(&access(&renewed)).await.unwrap_err().class, Class::AuthRevoked);
}
