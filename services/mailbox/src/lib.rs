//! Takes the SMS that gateway clients forward by mail.
//!
//! One process at a time holds the mailbox, with a connection for each folder. A mail is deleted only
//! once its event is stored or it can never be accepted, so a crash at worst submits it again, which
//! is harmless.

mod body;
mod dkim;
mod folder;
mod imap;
mod sender;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use crier_domain::refusal::Kind;
use crier_domain::relay::publication::Transport;
use crier_relay::heartbeat::Heartbeat;
use crier_relay::{Relay, Sms};
use futures::future::join_all;
use mail_auth::MessageAuthenticator;
use mail_parser::MessageParser;
use secrecy::SecretString;
pub use sender::Senders;
use tokio_util::sync::CancellationToken;
use url::Url;

#[derive(Clone, Debug)]
pub struct Settings {
    pub host: String,
    pub port: u16,
    pub username: String,
    pub password: SecretString,
    pub folders: Vec<String>,
    /// PEM certificates to trust in place of the system's.
    pub authority: Option<PathBuf>,
    /// The PEM files of a client certificate and its key.
    pub identity: Option<(PathBuf, PathBuf)>,
    pub senders: Senders,
    /// Whether to check the DKIM signature against DNS, beside trusting the mail server's verdict.
    pub verify_dkim: bool,
    pub heartbeat: Option<Url>,
}

/// Why a mail was not submitted. The text names nobody, so it can be logged.
#[derive(Debug, PartialEq, thiserror::Error)]
enum Declined {
    #[error("{0}")]
    ForGood(&'static str),
    #[error("{0}")]
    ForNow(&'static str),
}

pub struct Mailbox {
    relay: Relay,
    settings: Settings,
    server: imap::Server,
    dns: Option<MessageAuthenticator>,
    heartbeat: Option<Heartbeat>,
}

impl Mailbox {
    /// Refuses settings under which every mail would be refused, since refused mail is deleted.
    pub fn new(relay: Relay, settings: Settings) -> anyhow::Result<Self> {
        ensure!(!settings.folders.is_empty(), "CRIER_MAILBOX_FOLDERS names no folder");
        settings.senders.check()?;
        let dns = settings.verify_dkim.then(MessageAuthenticator::new_system_conf).transpose();
        Ok(Self {
            relay,
            server: imap::Server::new(&settings)?,
            dns: dns.context("cannot read the system's DNS settings")?,
            heartbeat: settings.heartbeat.clone().map(Heartbeat::new),
            settings,
        })
    }

    /// Reads mail whenever this process holds the mailbox's lease.
    pub async fn run(self, cancel: CancellationToken) {
        let mut lease = self.relay.app.log.lease("mailbox", cancel);
        while lease.wait_for(|held| *held).await.is_ok() {
            let folders = join_all(self.settings.folders.iter().map(|name| folder::watch(&self, name)));
            tokio::select! {
                _ = folders => {}
                () = async { drop(lease.wait_for(|held| !held).await) } => tracing::info!("let go of the mailbox"),
            }
        }
    }

    fn show_life(&self) {
        if let Some(heartbeat) = &self.heartbeat {
            heartbeat.beat_if_due();
        }
    }

    async fn take(&self, raw: &[u8]) -> Result<(), Declined> {
        let mail = MessageParser::new().parse(raw).ok_or(Declined::ForGood("it is not a mail"))?;
        let domain = self.settings.senders.admit(&mail)?;
        if let Some(dns) = &self.dns {
            dkim::verify(dns, raw, &domain).await?;
        }
        let forwarded = body::read(&mail)?;
        let sms = Sms {
            address: &forwarded.address,
            text: &forwarded.text,
            dialing_code: forwarded.dialing_code.as_deref(),
            tag: None,
            transport: Transport::Smtp,
        };
        self.relay.submit(sms).await.map(drop).map_err(|refusal| match refusal.kind {
            Kind::Malformed | Kind::Invalid | Kind::TooLarge => Declined::ForGood(refusal.code()),
            _ => Declined::ForNow(refusal.code()),
        })
    }
}
