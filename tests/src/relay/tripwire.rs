//! Stops a process at an exact step: it stands between the process and NATS, and passes on nothing more
//! once the process tries to send certain bytes.

use crier_engines::Nats;
use memchr::memmem;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::PATIENCE;

pub struct Tripwire {
    /// The process's `CRIER_NATS_URL`.
    pub url: String,
    tripped: CancellationToken,
    _proxy: AbortOnDropHandle<()>,
}

impl Tripwire {
    pub async fn before(marker: &'static str, nats: &Nats) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.expect("loopback is free");
        let (port, own_port) = (nats.port(), listener.local_addr().expect("it is bound").port());
        let tripped = CancellationToken::new();
        let trip = tripped.clone();
        let proxy = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await
                && !trip.is_cancelled()
            {
                tokio::spawn(pass(client, port, marker, trip.clone()));
            }
        });
        let url = nats.url().replace(&format!(":{port}"), &format!(":{own_port}"));
        Self { url, tripped, _proxy: AbortOnDropHandle::new(proxy) }
    }

    pub async fn tripped(&self) {
        timeout(PATIENCE, self.tripped.cancelled()).await.expect("the process comes to the tripwire");
    }
}

async fn pass(
    mut client: TcpStream,
    port: u16,
    marker: &str,
    trip: CancellationToken,
) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", port)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((mut from_client, mut to_client), (mut from_server, mut to_server)) =
        (client.split(), server.split());
    let watch = async {
        // It begins with the end of what was passed on last, since a marker may lie across two reads.
        let mut seen = Vec::with_capacity(1 << 16);
        loop {
            let passed = seen.len();
            if from_client.read_buf(&mut seen).await? == 0 {
                return Ok(());
            }
            if memmem::find(&seen, marker.as_bytes()).is_some() {
                trip.cancel();
                return tokio::io::copy(&mut from_client, &mut tokio::io::sink()).await.map(drop);
            }
            to_server.write_all(&seen[passed..]).await?;
            seen.drain(..seen.len().saturating_sub(marker.len()));
        }
    };
    tokio::select! {
        ended = watch => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}
