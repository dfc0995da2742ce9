//! The settings of the `mailbox` role.

use std::path::PathBuf;

use anyhow::{Context, Result};
use crier_mailbox::Senders;
use secrecy::SecretString;
use url::Url;

use super::parsed;
use super::relay_admin::{push_url, yes_or_no};

#[derive(clap::Args)]
#[command(next_help_heading = "Relay mailbox")]
pub struct Mailbox {
    /// The IMAP server that gateway clients' mail arrives at. Without it, no mail is read
    #[arg(long, env = "CRIER_MAILBOX_HOST", value_name = "HOST", value_parser = parsed::<String>)]
    pub mailbox_host: Option<String>,
    /// Its port for IMAP over TLS
    #[arg(long, env = "CRIER_MAILBOX_PORT", value_name = "PORT", default_value_t = 993, value_parser = parsed::<u16>)]
    mailbox_port: u16,
    /// The mailbox's login
    #[arg(long, env = "CRIER_MAILBOX_USERNAME", value_name = "NAME", value_parser = parsed::<String>)]
    mailbox_username: Option<String>,
    /// Its password
    #[arg(long, env = "CRIER_MAILBOX_PASSWORD", value_name = "PASSWORD", value_parser = password)]
    mailbox_password: Option<SecretString>,
    /// The folders to empty, with commas between
    #[arg(long, env = "CRIER_MAILBOX_FOLDERS", value_name = "NAMES", default_value = "INBOX")]
    #[arg(value_delimiter = ',', value_parser = parsed::<String>)]
    mailbox_folders: Vec<String>,
    /// The From addresses and domains whose mail is taken, with commas between. All other mail is deleted
    #[arg(long, env = "CRIER_MAILBOX_SENDERS", value_name = "SENDERS", value_delimiter = ',')]
    mailbox_senders: Vec<String>,
    /// The name that the mail server gives itself in Authentication-Results, such as mx.google.com
    #[arg(long, env = "CRIER_MAILBOX_AUTHSERV_ID", value_name = "NAME", value_parser = parsed::<String>)]
    mailbox_authserv_id: Option<String>,
    /// Whether that header must say that DKIM passed for the From domain
    #[arg(long, env = "CRIER_MAILBOX_REQUIRE_DKIM", value_name = "BOOL", default_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_parser = yes_or_no)]
    mailbox_require_dkim: bool,
    /// Whether that header must say that SPF passed for the From domain
    #[arg(long, env = "CRIER_MAILBOX_REQUIRE_SPF", value_name = "BOOL", default_value = "true")]
    #[arg(action = clap::ArgAction::Set, value_parser = yes_or_no)]
    mailbox_require_spf: bool,
    /// Whether Crier also checks the DKIM signature itself, against DNS
    #[arg(long, env = "CRIER_MAILBOX_VERIFY_DKIM", value_name = "BOOL", default_value = "false")]
    #[arg(action = clap::ArgAction::Set, value_parser = yes_or_no)]
    mailbox_verify_dkim: bool,
    /// PEM certificates to trust for the server, in place of the system's
    #[arg(long, env = "CRIER_MAILBOX_TLS_CA", value_name = "FILE", value_parser = parsed::<PathBuf>)]
    mailbox_tls_ca: Option<PathBuf>,
    /// A client certificate to present, in PEM
    #[arg(long, env = "CRIER_MAILBOX_TLS_CERT", value_name = "FILE", value_parser = parsed::<PathBuf>)]
    mailbox_tls_cert: Option<PathBuf>,
    /// Its private key [default: in the certificate's file]
    #[arg(long, env = "CRIER_MAILBOX_TLS_KEY", value_name = "FILE", value_parser = parsed::<PathBuf>)]
    #[arg(requires = "mailbox_tls_cert")]
    mailbox_tls_key: Option<PathBuf>,
    /// Fetched at least once a minute for as long as the mailbox is being read
    #[arg(long, env = "CRIER_MAILBOX_HEARTBEAT_URL", value_name = "URL", value_parser = push_url)]
    mailbox_heartbeat_url: Option<Url>,
}

fn password(text: &str) -> Result<SecretString, &'static str> {
    Ok(text.trim_end_matches(['\r', '\n']).into())
}

impl Mailbox {
    /// `None` if no mailbox is set.
    pub fn for_role(&self) -> Result<Option<crier_mailbox::Settings>> {
        let Some(host) = self.mailbox_host.clone() else { return Ok(None) };
        let key_of = |chain: &PathBuf| self.mailbox_tls_key.as_ref().unwrap_or(chain).clone();
        Ok(Some(crier_mailbox::Settings {
            host,
            port: self.mailbox_port,
            username: self.mailbox_username.clone().context("CRIER_MAILBOX_USERNAME is missing")?,
            password: self.mailbox_password.clone().context("CRIER_MAILBOX_PASSWORD is missing")?,
            folders: self.mailbox_folders.iter().filter(|name| !name.is_empty()).cloned().collect(),
            authority: self.mailbox_tls_ca.clone(),
            identity: self.mailbox_tls_cert.as_ref().map(|chain| (chain.clone(), key_of(chain))),
            senders: Senders {
                allowed: self.mailbox_senders.clone(),
                authserv_id: self.mailbox_authserv_id.clone(),
                require_dkim: self.mailbox_require_dkim,
                require_spf: self.mailbox_require_spf,
            },
            verify_dkim: self.mailbox_verify_dkim,
            heartbeat: self.mailbox_heartbeat_url.clone(),
        }))
    }
}
