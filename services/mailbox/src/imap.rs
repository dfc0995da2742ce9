//! A connection to one folder. Every exchange has a time limit, so a silent server is noticed.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use async_imap::types::{Uid, UnsolicitedResponse};
use futures::TryStreamExt;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use secrecy::ExposeSecret;
use tokio::net::TcpStream;
use tokio_rustls::TlsConnector;
use tokio_rustls::client::TlsStream;

use crate::Settings;

const EXCHANGE_LIMIT: Duration = Duration::from_secs(60);
/// Only this much of a mail is read. The text comes before any attachment, and the longest payload
/// is far smaller.
const MAX_MAIL_BYTES: usize = 4 * 1024 * 1024;
/// How often to ask a server that has no IDLE.
const POLL_EVERY: Duration = Duration::from_secs(5);

pub struct Server {
    tls: TlsConnector,
    name: ServerName<'static>,
}

impl Server {
    pub fn new(settings: &Settings) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(match &settings.authority {
            Some(path) => certificates(path)?,
            None => rustls_native_certs::load_native_certs().certs,
        });
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds without CMake")]
        let provider = rustls::crypto::ring::default_provider();
        let builder = ClientConfig::builder_with_provider(Arc::new(provider))
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots);
        let config = match &settings.identity {
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .with_context(|| format!("cannot read a private key from {}", key.display()))?;
                builder.with_client_auth_cert(certificates(chain)?, key)?
            }
            None => builder.with_no_client_auth(),
        };
        let name =
            ServerName::try_from(settings.host.clone()).context("CRIER_MAILBOX_HOST is not a host name")?;
        Ok(Self { tls: Arc::new(config).into(), name })
    }

    pub async fn open(&self, settings: &Settings, folder: &str) -> Result<Folder> {
        limited("connecting", async {
            let socket = TcpStream::connect((settings.host.as_str(), settings.port)).await?;
            socket.set_nodelay(true)?;
            let mut client = async_imap::Client::new(self.tls.connect(self.name.clone(), socket).await?);
            client.read_response().await?.context("the server sent no greeting")?;
            let login = client.login(&settings.username, settings.password.expose_secret()).await;
            let mut session = login.map_err(|(error, _)| error).context("the login was refused")?;
            let offers = session.capabilities().await?;
            session.select(folder).await.context("cannot open the folder")?;
            Ok(Folder { session, has_idle: offers.has_str("IDLE"), has_uidplus: offers.has_str("UIDPLUS") })
        })
        .await
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Vec<_> = CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .with_context(|| format!("cannot read certificates from {}", path.display()))?;
    ensure!(!found.is_empty(), "{} holds no PEM certificate", path.display());
    Ok(found)
}

async fn limited<T>(doing: &'static str, exchange: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(EXCHANGE_LIMIT, exchange).await.context(doing)?.context(doing)
}

fn set_of(uids: &[Uid]) -> String {
    uids.iter().map(Uid::to_string).collect::<Vec<_>>().join(",")
}

pub struct Folder {
    session: async_imap::Session<TlsStream<TcpStream>>,
    has_idle: bool,
    has_uidplus: bool,
}

impl Folder {
    /// Oldest first.
    pub async fn unseen(&mut self) -> Result<Vec<Uid>> {
        while self.session.unsolicited_responses.try_recv().is_ok() {}
        let found = limited("searching", async { Ok(self.session.uid_search("UNSEEN").await?) }).await?;
        let mut uids = Vec::from_iter(found);
        uids.sort_unstable();
        Ok(uids)
    }

    /// Leaves the mails unseen.
    pub async fn fetch(&mut self, uids: &[Uid]) -> Result<Vec<(Uid, Vec<u8>)>> {
        limited("fetching", async {
            let fetches =
                self.session.uid_fetch(set_of(uids), format!("BODY.PEEK[]<0.{MAX_MAIL_BYTES}>")).await?;
            let mails = fetches.try_filter_map(|fetch| {
                std::future::ready(Ok(fetch.uid.zip(fetch.body().map(<[u8]>::to_vec))))
            });
            Ok(mails.try_collect().await?)
        })
        .await
    }

    pub async fn delete(&mut self, uids: &[Uid]) -> Result<()> {
        if uids.is_empty() {
            return Ok(());
        }
        let set = set_of(uids);
        // A plain EXPUNGE also removes what someone else has marked.
        let expunge = if self.has_uidplus { format!("UID EXPUNGE {set}") } else { "EXPUNGE".into() };
        limited("deleting", async {
            self.session
                .run_command_and_check_ok(format!("UID STORE {set} +FLAGS.SILENT (\\Deleted)"))
                .await?;
            Ok(self.session.run_command_and_check_ok(expunge).await?)
        })
        .await
    }

    /// Returns when mail may have come, or after `longest`.
    pub async fn wait(self, longest: Duration) -> Result<Self> {
        if !self.has_idle {
            tokio::time::sleep(longest.min(POLL_EVERY)).await;
            return Ok(self);
        }
        let news = self.session.unsolicited_responses.clone();
        let mut idle = self.session.idle();
        limited("starting IDLE", async { Ok(idle.init().await?) }).await?;
        // Mail that came since the search was announced already, and will not be again.
        let mut announced = std::iter::from_fn(|| news.try_recv().ok());
        if !announced.any(|response| matches!(response, UnsolicitedResponse::Exists(_))) {
            // The library's own limit starts again at each keep-alive from the server.
            let (change, _stop) = idle.wait();
            if let Ok(changed) = tokio::time::timeout(longest, change).await {
                changed?;
            }
        }
        let session = limited("ending IDLE", async { Ok(idle.done().await?) }).await?;
        Ok(Self { session, ..self })
    }
}
