//! A loopback link to NATS that can lose what is sent either way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Notify;

#[derive(Default)]
pub struct Proxy {
    pub loses_requests: AtomicBool,
    pub loses_replies: AtomicBool,
    /// Whether an append has been lost on its way to the server.
    pub lost_an_append: AtomicBool,
    cut: Notify,
}

impl Proxy {
    /// Returns the proxy and its URL.
    pub async fn to(port: u16) -> (Arc<Self>, String) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("nats://{}", listener.local_addr().unwrap());
        let proxy = Arc::new(Self::default());
        let shared = proxy.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let Ok(server) = TcpStream::connect(("127.0.0.1", port)).await else { continue };
                let ((from_client, to_client), (from_server, to_server)) =
                    (client.into_split(), server.into_split());
                let proxy = shared.clone();
                tokio::spawn(async move {
                    tokio::select! {
                        () = proxy.pass(from_client, to_server, &proxy.loses_requests) => {}
                        () = proxy.pass(from_server, to_client, &proxy.loses_replies) => {}
                        () = proxy.cut.notified() => {}
                    }
                });
            }
        });
        (proxy, url)
    }

    /// Breaks the open connections, and lets new ones work.
    pub fn mend(&self) {
        self.cut.notify_waiters();
        self.loses_requests.store(false, SeqCst);
        self.loses_replies.store(false, SeqCst);
    }

    async fn pass(&self, mut from: OwnedReadHalf, mut to: OwnedWriteHalf, loses: &AtomicBool) {
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer).await {
            let bytes = &buffer[..length];
            if loses.load(SeqCst) {
                self.lost_an_append
                    .fetch_or(String::from_utf8_lossy(bytes).contains("PUB crier.log."), SeqCst);
            } else if to.write_all(bytes).await.is_err() {
                return;
            }
        }
    }
}
