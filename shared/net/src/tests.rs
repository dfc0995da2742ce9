use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpSocket};

use crate::{Allowed, Cause, Client, Refused, Url};

/// A server on loopback that reads a request, writes `reply` and closes.
struct Server {
    port: u16,
    connections: Arc<AtomicUsize>,
}

impl Server {
    async fn start(reply: impl Into<String>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), connections: Arc::default() };
        let (connections, reply) = (server.connections.clone(), reply.into());
        tokio::spawn(async move {
            loop {
                let (mut socket, _) = listener.accept().await.unwrap();
                connections.fetch_add(1, Ordering::SeqCst);
                let _ = socket.read(&mut [0; 4096]).await;
                let _ = socket.write_all(reply.as_bytes()).await;
            }
        });
        server
    }

    async fn answering(status: &str, header: &str, body: &str) -> Self {
        let length = body.len();
        Self::start(format!(
            "HTTP/1.1 {status}\r\n{header}connection: close\r\ncontent-length: {length}\r\n\r\n{body}"
        ))
        .await
    }

    fn url(&self, origin: &str) -> Url {
        format!("{origin}:{}/s3cret", self.port).parse().unwrap()
    }

    fn plain(&self) -> Url {
        self.url("http://127.0.0.1")
    }
}

fn client() -> Client {
    Client::new(Allowed::loopback())
}

#[tokio::test]
async fn loopback_is_refused_by_number_and_by_name_until_it_is_allowed() {
    let server = Server::answering("200 OK", "", "hello").await;
    let guarded = Client::new(Allowed::default());
    for origin in ["http://127.0.0.1", "https://127.0.0.1", "http://localhost", "https://localhost"] {
        let url = server.url(origin);
        assert_eq!(guarded.vet(url.as_str()).await, Err(Refused::PrivateAddress));
        let error = guarded.post(url).send().await.unwrap_err();
        assert_eq!((error.code(), error.may_have_arrived()), ("private_address", false));
    }
    assert_eq!(server.connections.load(Ordering::SeqCst), 0);

    let allowed = Client::new("127.0.0.1".parse().unwrap());
    let url = allowed.vet(&format!(" {} ", server.url("http://localhost"))).await.unwrap();
    assert_eq!(allowed.get(url).send().await.unwrap().body, "hello");
}

#[tokio::test]
async fn a_url_of_the_wrong_shape_is_refused() {
    let long = format!("http://127.0.0.1/{}", "a".repeat(2048));
    for url in ["", "localhost", "ftp://127.0.0.1/", "http://me:pw@127.0.0.1/", "http://127.0.0.1/\0a", &long]
    {
        assert_eq!(client().vet(url).await.unwrap_err().code(), "invalid_url", "{url}");
    }
}

#[tokio::test]
async fn a_refused_connection_or_a_failed_handshake_sent_nothing() {
    let not_listening = TcpSocket::new_v4().unwrap();
    not_listening.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = format!("http://{}/s3cret", not_listening.local_addr().unwrap()).parse().unwrap();
    let without_tls = Server::answering("200 OK", "", "").await;

    for url in [closed, without_tls.url("https://127.0.0.1")] {
        let error = client().post(url).send().await.unwrap_err();
        assert!(!error.may_have_arrived(), "{error}");
        assert!(!format!("{error} {error:?}").contains("s3cret"));
    }
}

#[tokio::test]
async fn a_request_without_an_answer_may_have_arrived_and_is_not_repeated() {
    let server = Server::start("").await;
    let error = client().post(server.plain()).send().await.unwrap_err();
    assert_eq!((error.code(), error.may_have_arrived()), ("connection_broken", true));
    assert!(!format!("{error} {error:?}").contains("s3cret"));
    assert_eq!(server.connections.load(Ordering::SeqCst), 1);

    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/", silent.local_addr().unwrap()).parse().unwrap();
    let error = client().post(url).timeout(Duration::from_millis(50)).send().await.unwrap_err();
    assert_eq!((error.code(), error.may_have_arrived()), ("timeout", true));
}

#[tokio::test]
async fn a_long_reply_is_an_error_unless_its_start_is_enough() {
    let server = Server::answering("200 OK", "", "0123456789").await;
    let client = client();
    assert_eq!(client.get(server.plain()).max_reply(9).send().await.unwrap_err().cause, Cause::TooLarge(9));
    assert_eq!(client.get(server.plain()).max_reply(10).send().await.unwrap().body.len(), 10);
    assert_eq!(client.get(server.plain()).keep_first(4).send().await.unwrap().body, "0123");
}

#[tokio::test]
async fn redirects_are_followed_only_when_asked_and_each_is_checked() {
    let target = Server::answering("200 OK", "", "there").await;
    let to =
        |url: Url| async move { Server::answering("302 Found", &format!("location: {url}\r\n"), "").await };
    let client = client();

    let moved = to(target.plain()).await;
    assert_eq!(client.get(moved.plain()).send().await.unwrap().status, 302);
    assert_eq!(client.get(moved.plain()).follow_redirects().send().await.unwrap().body, "there");

    let with_password = to(target.url("http://me:pw@127.0.0.1")).await;
    let error = client.get(with_password.plain()).follow_redirects().send().await.unwrap_err();
    assert_eq!((error.code(), error.may_have_arrived()), ("invalid_url", true));

    let circle = Server::answering("302 Found", "location: /again\r\n", "").await;
    let error = client.get(circle.plain()).follow_redirects().send().await.unwrap_err();
    assert_eq!(error.cause, Cause::TooManyRedirects);
}
