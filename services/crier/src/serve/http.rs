//! Accepts connections for a router, with bounds on their number and on their silence.

use std::net::{Ipv4Addr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::extract::ConnectInfo;
use crier_net::Proxies;
use hyper::body::Incoming;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;

/// A connection past this number is closed at once.
const MAX_CONNECTIONS: u32 = 8192;
/// For a request's headers, and between requests. Load balancers keep idle connections for 60 s, and
/// should be the ones to close them.
const SILENCE_LIMIT: Duration = Duration::from_secs(75);
const HANDSHAKE_LIMIT: Duration = Duration::from_secs(10);
/// For open requests when the process stops. A stream of events would never end by itself.
const DRAIN_LIMIT: Duration = Duration::from_secs(15);

pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<TlsAcceptor>,
    proxies: Proxies,
}

impl Listener {
    /// `setting` names the variable that chose the address.
    pub fn bind(address: SocketAddr, setting: &str) -> Result<Self> {
        let bind = || {
            let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(true)?;
            socket.bind(address)?;
            socket.listen(4096)
        };
        let socket =
            bind().with_context(|| format!("cannot listen on {address} (choose another with {setting})"))?;
        Ok(Self { address: socket.local_addr()?, socket, tls: None, proxies: Proxies::default() })
    }

    pub fn with_tls(self, acceptor: TlsAcceptor) -> Self {
        Self { tls: Some(acceptor), ..self }
    }

    /// A request through one of these counts as coming from the client that it names.
    pub fn behind(self, proxies: &Proxies) -> Self {
        Self { proxies: proxies.clone(), ..self }
    }

    /// How this machine reaches it.
    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        match self.address.ip().is_unspecified() {
            true => format!("{scheme}://{}:{}", Ipv4Addr::LOCALHOST, self.address.port()),
            false => format!("{scheme}://{}", self.address),
        }
    }

    /// Speaks HTTP/1 and HTTP/2. Handlers can extract the client as `ConnectInfo<SocketAddr>`.
    pub async fn serve(self, router: Router, stop: CancellationToken) {
        // Makes each handler a service once, rather than for each request.
        let router = router.with_state(());
        let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS as usize));
        while let Some(accepted) = stop.run_until_cancelled(self.socket.accept()).await {
            match (accepted, slots.clone().try_acquire_owned()) {
                (Ok((stream, peer)), Ok(slot)) => {
                    let _ = stream.set_nodelay(true);
                    let proxies = self.proxies.clone();
                    let (tls, router, stop) = (self.tls.clone(), router.clone(), stop.child_token());
                    tokio::spawn(async move {
                        if let Some(tls) = tls {
                            if let Ok(Ok(stream)) = timeout(HANDSHAKE_LIMIT, tls.accept(stream)).await {
                                Box::pin(converse(stream, peer, proxies, router, stop)).await;
                            }
                        } else {
                            converse(stream, peer, proxies, router, stop).await;
                        }
                        drop(slot);
                    });
                }
                (Ok(_), Err(_)) => tracing::debug!("closed a connection, as {MAX_CONNECTIONS} are open"),
                (Err(error), _) => {
                    tracing::warn!(%error, "could not accept a connection");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
        drop(self.socket);
        let _ = timeout(DRAIN_LIMIT, slots.acquire_many(MAX_CONNECTIONS)).await;
    }
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static,
    peer: SocketAddr,
    proxies: Proxies,
    router: Router,
    stop: CancellationToken,
) {
    let router = TowerToHyperService::new(router);
    let asked = CancellationToken::new();
    let service = service_fn({
        let asked = asked.clone();
        move |mut request: hyper::Request<Incoming>| {
            asked.cancel();
            let client = proxies.client(peer.ip(), request.headers());
            request.extensions_mut().insert(ConnectInfo(SocketAddr::new(client, peer.port())));
            router.call(request)
        }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(SILENCE_LIMIT);
    builder.http2().timer(TokioTimer::new()).keep_alive_interval(SILENCE_LIMIT);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(stream), service));
    // Hyper's own timers start only once it has seen which protocol the client speaks.
    let stayed_silent = async { timeout(SILENCE_LIMIT, asked.cancelled()).await.err() };
    tokio::select! {
        _ = connection.as_mut() => {}
        Some(_) = stayed_silent => {}
        () = stop.cancelled() => {
            connection.as_mut().graceful_shutdown();
            let _ = connection.await;
        }
    }
}
