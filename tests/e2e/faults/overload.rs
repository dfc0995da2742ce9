//! More requests than one process will hold.

use std::future::poll_fn;

use axum::http::Request;
use bytes::Bytes;
use crier_proto::GetPnbaCodeRequest;
use crier_tests::relay::Station;
use crier_tests::{Api, Member, World, eventually};
use futures::FutureExt;
use futures::future::join_all;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::Code;
use tonic::codegen::Service;
use tonic::transport::Endpoint;

const FORWARDED: &str = "x-forwarded-for";
/// What a proxy says of three clients: the two ends of one /64, and the start of the next.
const FLOODER: &str = "2001:db8::";
const SAME_SUBSCRIBER: &str = "2001:db8::ffff:ffff:ffff:ffff";
const NEXT_SUBSCRIBER: &str = "2001:db8:0:1::";

/// Begins POSTs whose bodies never come, until `is_full`. They stay open until they are dropped.
async fn stall(api: &Api, path: &str, mut is_full: impl AsyncFnMut() -> bool) -> Vec<TcpStream> {
    let (address, key) = (api.url.trim_start_matches("http://"), &api.key);
    let head = format!(
        "POST {path} HTTP/1.1\r\nhost: {address}\r\nauthorization: Bearer {key}\r\n\
         {FORWARDED}: {FLOODER}\r\ncontent-length: 1048576\r\n\r\n"
    );
    let mut stalled = Vec::new();
    eventually("the sender's share is full", async || {
        for _ in 0..32 {
            let mut connection = TcpStream::connect(address).await.unwrap();
            connection.write_all(head.as_bytes()).await.unwrap();
            stalled.push(connection);
        }
        is_full().await
    })
    .await;
    stalled
}

#[tokio::test]
async fn an_org_that_fills_its_share_is_refused_and_holds_up_no_other() {
    let world = World::start().await;
    let other = world.other_org().await;
    other.test.sandbox(&other.brand, "bluesky").await;
    let stalled =
        stall(&world.test, "/v1/posts", async || world.test.get("/v1/me").await.status == 503).await;

    let large = json!({"brand": world.brand, "content": {"body": "a".repeat(900_000)}});
    let reply = world.live.post("/v1/posts", large).await;
    assert_eq!(reply.header("retry-after"), Some("1"));
    reply.refused(503, "overloaded");
    other.test.wait_for_post(&other.test.announce(&other.brand, "Hello").await, "published").await;

    drop(stalled);
    world.test.wait_for("/v1/me", |_| true).await;
}

#[tokio::test]
async fn strangers_who_fill_their_share_of_a_door_are_refused_and_keep_nobody_else_out() {
    let Some(station) = Station::with(&[("CRIER_TRUSTED_PROXIES", "127.0.0.1")]).await else { return };
    let (world, rest) = (&station.world, &station.rest);
    let (member, site) = (world.member("viewer").await, world.test.with_key(""));

    for (api, path, usual) in
        [(&site, "/v1/auth/device/token", 400), (rest, "/v1/auth/login", 422), (&site, "/reset", 422)]
    {
        let status = async |client| api.with_header(FORWARDED, client).post(path, json!({})).await.status;
        let stalled = stall(api, path, async || status(SAME_SUBSCRIBER).await == 503).await;

        assert_eq!([status(NEXT_SUBSCRIBER).await, status("192.0.2.1").await], [usual; 2], "{path}");
        member.get("/account").await.ok();
        rest.get("/v1/platforms").await.ok();
        drop(stalled);
        eventually("there is room again", async || status(FLOODER).await == usual).await;
    }
}

#[tokio::test]
async fn grpc_calls_are_bounded_in_size_and_in_number() {
    let settings = [("CRIER_GRPC_RATE_LIMIT", "0"), ("CRIER_TRUSTED_PROXIES", "127.0.0.1")];
    let Some(station) = Station::with(&settings).await else { return };
    let ask_as = async |client: &str, bytes: usize| {
        let mut request =
            tonic::Request::new(GetPnbaCodeRequest { platform: "a".repeat(bytes), ..Default::default() });
        request.metadata_mut().insert(FORWARDED, client.parse().unwrap());
        station.app.service().get_pnba_code(request).await.unwrap_err().code()
    };
    let ask = async |bytes| ask_as(SAME_SUBSCRIBER, bytes).await;
    assert_eq!([ask(65_000).await, ask(66_000).await], [Code::Unauthenticated, Code::OutOfRange]);

    let (finish, mut stalled) = (CancellationToken::new(), JoinSet::new());
    eventually("the address's share is full", async || {
        let mut channel = Endpoint::from_shared(station.grpc_url.clone()).unwrap().connect().await.unwrap();
        for _ in 0..128 {
            let end = finish.clone().cancelled_owned().map(|()| std::io::Result::Ok(Bytes::new()));
            let body = tonic::body::Body::new(axum::body::Body::from_stream(end.into_stream()));
            let request =
                Request::post(crier_proto::path("SyncKeys")).header(FORWARDED, FLOODER).body(body).unwrap();
            poll_fn(|context| Service::poll_ready(&mut channel, context)).await.unwrap();
            stalled.spawn(Service::call(&mut channel, request));
        }
        ask(1).await == Code::Unavailable
    })
    .await;
    assert_eq!(ask_as(NEXT_SUBSCRIBER, 1).await, Code::Unauthenticated);
    finish.cancel();
    eventually("there is room again", async || ask(1).await == Code::Unauthenticated).await;
}

#[tokio::test]
async fn forms_are_bounded_in_size_fields_and_rate() {
    let world = World::with(&[("CRIER_RATE_LIMIT", "1")]).await;
    let (member, guest) = (world.member("editor").await, Member::signed_out(&world.crier.url, ""));
    // Each form also has the field `csrf`.
    let padding = "a".repeat(64 << 10);
    assert_eq!(guest.post("/reset", &[("a", &padding[8..])]).await.status, 422);
    guest.post("/reset", &[("a", &padding[7..])]).await.shows(413, "64 KiB");
    assert_eq!(guest.post("/reset", &[("a", ""); 1999]).await.status, 422);
    guest.post("/reset", &[("a", ""); 2000]).await.shows(413, "2000 fields");

    let path = format!("{}/posts/post_01h455vb4pex5vsknk084sn000/cancel", world.base("test"));
    assert_eq!(member.post(&path, &[("a", &padding)]).await.status, 404);
    eventually("the account is limited", async || {
        let replies = join_all((0..8).map(|_| member.post(&path, &[]))).await;
        replies.iter().any(|reply| reply.status == 429)
    })
    .await;
    member.get(format!("{}/posts", world.base("test"))).await.ok();
}
