//! How the log and the work queues stand, for metrics, `crier doctor` and the guard against a full disk.

use std::time::Duration;

use crier_domain::Time;
use crier_domain::time::{DAY, HOUR};
use serde::Deserialize;
use serde_json::json;

use crate::link::{Failure, Link, code};
use crate::setup::{self, Settings, SetupError};
use crate::streams::{LOG, WORK};
use crate::{Log, Position, Result};

#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub position: Position,
    /// The size of one copy.
    pub log_bytes: u64,
    /// The limit that the log will reach first: its own, the account's or a server's. A server's is known
    /// only through its monitoring endpoint or the system account.
    pub room: Option<Room>,
    /// Until then, at the last day's growth. `None` while the log does not grow.
    pub days_left: Option<f64>,
    pub replicas: usize,
    /// Copies that are offline or catching up.
    pub replicas_behind: usize,
    /// The time on the server that leads the log.
    pub clock: Time,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Room {
    pub used: u64,
    pub limit: u64,
    /// How many copies of each message count against it.
    copies: u64,
}

impl Room {
    /// NATS writes "no limit" as 0 or -1.
    fn new(used: u64, limit: i64, copies: usize) -> Option<Self> {
        Some(Self {
            used,
            limit: u64::try_from(limit).ok().filter(|limit| *limit > 0)?,
            copies: copies.max(1) as u64,
        })
    }

    pub fn share_used(self) -> f64 {
        self.used as f64 / self.limit as f64
    }

    /// By how much the log can still grow.
    fn left(self) -> u64 {
        self.limit.saturating_sub(self.used) / self.copies
    }
}

/// A work queue that some worker has joined at one time.
#[derive(Clone, Debug, Deserialize)]
pub struct Queue {
    pub name: String,
    /// Messages of jobs that no worker has taken.
    #[serde(rename = "num_pending")]
    pub lag: u64,
    /// Workers that are asking for jobs.
    #[serde(rename = "num_waiting")]
    pub idle_workers: u64,
}

/// What a NATS says of itself.
#[derive(Clone, Debug)]
pub struct Inspection {
    pub version: String,
    pub is_clustered: bool,
    pub is_local: bool,
    pub requires_tls: bool,
    pub requires_credentials: bool,
    pub max_payload: usize,
    pub fsync_was_checked: bool,
    /// `None` before Crier has first run on it.
    pub log_replicas: Option<usize>,
}

#[derive(Deserialize)]
struct Stream {
    config: StreamConfig,
    state: StreamState,
    created: Time,
    ts: Time,
    #[serde(default)]
    cluster: Cluster,
}

#[derive(Deserialize)]
struct StreamConfig {
    max_bytes: i64,
    num_replicas: usize,
}

#[derive(Deserialize)]
struct StreamState {
    messages: u64,
    bytes: u64,
    last_seq: Position,
}

#[derive(Default, Deserialize)]
struct Cluster {
    /// All but the leader.
    #[serde(default)]
    replicas: Vec<Replica>,
}

#[derive(Deserialize)]
struct Replica {
    current: bool,
    #[serde(default)]
    offline: bool,
}

#[derive(Deserialize)]
struct Account {
    storage: u64,
    limits: AccountLimits,
}

#[derive(Deserialize)]
struct AccountLimits {
    max_storage: i64,
}

async fn log_stream(link: &Link) -> Result<Stream, Failure> {
    link.api(&format!("STREAM.INFO.{LOG}"), &json!({})).await
}

/// Makes the checks that [`Log::connect`] makes of the server, and creates nothing.
pub async fn inspect(settings: &Settings) -> Result<Inspection, SetupError> {
    let link = setup::connect(settings).await?;
    let server = link.client.server_info();
    let log_replicas = match log_stream(&link).await {
        Ok(stream) => Some(stream.config.num_replicas),
        Err(failure) if failure.is(code::STREAM_NOT_FOUND) => None,
        Err(failure) => return Err(SetupError::Stream { stream: LOG.into(), cause: failure.to_string() }),
    };
    Ok(Inspection {
        is_clustered: server.cluster.is_some(),
        is_local: server.client_ip.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
        requires_tls: server.tls_required,
        requires_credentials: server.auth_required,
        max_payload: server.max_payload,
        fsync_was_checked: !setup::describe(settings).await?.is_empty(),
        version: server.version,
        log_replicas,
    })
}

impl Log {
    /// It asks NATS several things, so call it every few seconds at most.
    pub async fn usage(&self) -> Result<Usage> {
        let Stream { config, state, created, ts: now, cluster } = log_stream(&self.0.link).await?;
        let account: Account = self.0.link.api("INFO", &json!({})).await?;
        let servers = setup::describe(&self.0.settings).await.unwrap_or_default();
        let on_servers = servers
            .iter()
            .filter_map(|server| server.storage())
            .map(|(used, limit)| Room::new(used, limit, 1));
        let own = [
            Room::new(state.bytes, config.max_bytes, 1),
            Room::new(account.storage, account.limits.max_storage, config.num_replicas),
        ];
        let room = on_servers.chain(own).flatten().min_by_key(|room| room.left());

        // A log that is minutes old is judged as if its messages had taken an hour.
        let period = now.since(created).clamp(HOUR, DAY);
        let recent = (state.last_seq + 1).saturating_sub(self.position_at(now - period).await?);
        let grown = state.bytes as f64 * recent.min(state.messages) as f64 / state.messages.max(1) as f64;
        Ok(Usage {
            position: state.last_seq,
            log_bytes: state.bytes,
            room,
            days_left: room.and_then(|room| days_left(room, grown, period)),
            replicas: config.num_replicas,
            replicas_behind: cluster
                .replicas
                .iter()
                .filter(|replica| replica.offline || !replica.current)
                .count(),
            clock: now,
        })
    }

    pub async fn queues(&self) -> Result<Vec<Queue>> {
        #[derive(Deserialize)]
        struct Listed {
            #[serde(deserialize_with = "Option::deserialize")]
            consumers: Option<Vec<Queue>>,
        }
        let listed: Listed = self.0.link.api(&format!("CONSUMER.LIST.{WORK}"), &json!({})).await?;
        Ok(listed.consumers.unwrap_or_default())
    }
}

fn days_left(room: Room, grown: f64, period: Duration) -> Option<f64> {
    (grown > 0.0).then(|| room.left() as f64 / grown * period.div_duration_f64(DAY))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_copy_of_the_log_counts_against_an_accounts_limit() {
        let room = Room::new(300, 1200, 3).unwrap();
        assert_eq!(days_left(room, 100.0, DAY), Some(3.0));
        assert_eq!(days_left(room, 100.0, DAY / 2), Some(1.5));
        assert_eq!(days_left(room, 0.0, DAY), None);
        assert_eq!((Room::new(1, -1, 1), Room::new(1, 0, 1)), (None, None));
    }
}
