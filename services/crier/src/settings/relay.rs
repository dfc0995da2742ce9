//! The relay's listeners, policy and limits.

use std::net::SocketAddr;
use std::path::PathBuf;

use crier_domain::relay::publication::Transport;
use crier_domain::relay::submission::KEPT_FOR;
use crier_relay::Settings;

use super::{Wait, address, at_least};

pub const DEFAULT_RELAY_PORT: u16 = 16000;
pub const DEFAULT_GRPC_PORT: u16 = 6000;
const MIN_SECRET_CHARS: usize = 16;

#[derive(clap::Args)]
#[command(next_help_heading = "Relay")]
pub struct RelayArgs {
    /// Where the relay's REST API listens [default: 127.0.0.1:16000]
    #[arg(long, env = "CRIER_RELAY_LISTEN", value_name = "ADDRESS", value_parser = address)]
    pub relay_listen: Option<SocketAddr>,
    /// Where the relay's gRPC service listens [default: 127.0.0.1:6000]
    #[arg(long, env = "CRIER_GRPC_LISTEN", value_name = "ADDRESS", value_parser = address)]
    pub grpc_listen: Option<SocketAddr>,
    /// A PEM certificate chain, with which gRPC speaks TLS only
    #[arg(long, env = "CRIER_GRPC_TLS_CERT", value_name = "PATH", requires = "grpc_tls_key")]
    pub grpc_tls_cert: Option<PathBuf>,
    /// Its PEM private key
    #[arg(long, env = "CRIER_GRPC_TLS_KEY", value_name = "PATH", requires = "grpc_tls_cert")]
    pub grpc_tls_key: Option<PathBuf>,
    /// How someone with no linked account may send email: `smtp`, `https`, both with a comma, or `none`
    #[arg(long, env = "CRIER_RELAY_OFFLINE_PROTOCOLS", value_name = "PROTOCOLS", default_value = "smtp")]
    #[arg(value_parser = Transports::parse)]
    relay_offline_protocols: Transports,
    /// The `tag` that an offline payload needs over HTTPS
    #[arg(long, env = "CRIER_RELAY_OFFLINE_SECRET", value_name = "SECRET", value_parser = secret)]
    relay_offline_secret: Option<String>,
    /// SMS a second from one sender, with bursts of a minute's worth; 0 for no limit
    #[arg(long, env = "CRIER_RELAY_SENDER_RATE_LIMIT", value_name = "N", value_parser = at_least::<0>)]
    #[arg(default_value_t = Settings::default().sender_rate_limit)]
    relay_sender_rate_limit: u32,
    /// Requests a second from one gateway's IP address, with bursts of four times that; 0 for no limit
    #[arg(long, env = "CRIER_RELAY_GATEWAY_RATE_LIMIT", value_name = "N", value_parser = at_least::<0>)]
    #[arg(default_value_t = Settings::default().gateway_rate_limit)]
    relay_gateway_rate_limit: u32,
    /// gRPC calls a second from one IP address, with bursts of ten times that; 0 for no limit
    #[arg(long, env = "CRIER_GRPC_RATE_LIMIT", value_name = "N", value_parser = at_least::<0>)]
    #[arg(default_value_t = Settings::default().app_rate_limit)]
    grpc_rate_limit: u32,
    /// The most incomplete messages of one sender
    #[arg(long, env = "CRIER_RELAY_MAX_GROUPS_PER_SENDER", value_name = "N", value_parser = at_least::<1>)]
    #[arg(default_value_t = Settings::default().max_groups_per_sender as u32)]
    relay_max_groups_per_sender: u32,
    /// The most incomplete messages of all senders
    #[arg(long, env = "CRIER_RELAY_MAX_GROUPS", value_name = "N", value_parser = at_least::<1>)]
    #[arg(default_value_t = Settings::default().max_groups as u32)]
    relay_max_groups: u32,
    /// The most complete messages that may wait for an outcome
    #[arg(long, env = "CRIER_RELAY_MAX_WAITING", value_name = "N", value_parser = at_least::<1>)]
    #[arg(default_value_t = Settings::default().max_waiting as u32)]
    relay_max_waiting: u32,
    /// How long a segment waits for the rest of its message
    #[arg(long, env = "CRIER_RELAY_SEGMENT_MAX_AGE", value_name = "TIME", value_parser = segment_age)]
    #[arg(default_value_t = Wait(Settings::default().segment_max_age))]
    relay_segment_max_age: Wait,
    /// How long an account's old keys work on after a sync
    #[arg(long, env = "CRIER_RELAY_KEY_GRACE", value_name = "TIME")]
    #[arg(default_value_t = Wait(Settings::default().key_grace))]
    relay_key_grace: Wait,
    /// An account with no publication or sync for this long is deleted
    #[arg(long, env = "CRIER_RELAY_IDLE_MAX_AGE", value_name = "TIME")]
    #[arg(default_value_t = Wait(Settings::default().idle_max_age))]
    relay_idle_max_age: Wait,
    /// How often idle accounts and old keys are looked for
    #[arg(long, env = "CRIER_RELAY_SWEEP_EVERY", value_name = "TIME")]
    #[arg(default_value_t = Wait(Settings::default().sweep_every))]
    relay_sweep_every: Wait,
    /// What to call the relay's org, if not "Relay".
    #[arg(skip)]
    pub org_name: Option<&'static str>,
}

#[derive(Clone)]
struct Transports(Vec<Transport>);

impl Transports {
    fn parse(text: &str) -> Result<Self, &'static str> {
        let names = text.split(',').map(str::trim).filter(|name| !name.is_empty());
        match names.map(str::parse).collect() {
            Ok(transports) => Ok(Self(transports)),
            Err(_) if text.trim().eq_ignore_ascii_case("none") => Ok(Self(Vec::new())),
            Err(_) => Err("write `smtp`, `https`, `smtp,https` or `none`"),
        }
    }
}

fn secret(text: &str) -> Result<String, String> {
    let secret = Some(text.trim()).filter(|secret| secret.chars().count() >= MIN_SECRET_CHARS);
    let too_short = || format!("write {MIN_SECRET_CHARS} characters or more, as from `openssl rand -hex 32`");
    secret.map(Into::into).ok_or_else(too_short)
}

/// The oldest segment must still be in `INBOX` when its message has been retried for the last time.
fn segment_age(text: &str) -> Result<Wait, &'static str> {
    Some(text.parse::<Wait>()?).filter(|age| age.0 <= KEPT_FOR / 2).ok_or("write a time of at most 84h")
}

impl RelayArgs {
    pub fn for_relay(&self) -> Settings {
        Settings {
            offline_transports: self.relay_offline_protocols.0.clone(),
            offline_secret: self.relay_offline_secret.clone().map(Into::into),
            sender_rate_limit: self.relay_sender_rate_limit,
            gateway_rate_limit: self.relay_gateway_rate_limit,
            app_rate_limit: self.grpc_rate_limit,
            max_groups_per_sender: self.relay_max_groups_per_sender as usize,
            max_groups: self.relay_max_groups as usize,
            max_waiting: self.relay_max_waiting as usize,
            segment_max_age: self.relay_segment_max_age.0,
            key_grace: self.relay_key_grace.0,
            idle_max_age: self.relay_idle_max_age.0,
            sweep_every: self.relay_sweep_every.0,
        }
    }
}
