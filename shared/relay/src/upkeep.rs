//! The worker for adapter jobs and recurring chores.

use crier_domain::Time;
use crier_domain::agenda::{Job, Work};
use crier_domain::record::Origin;
use crier_domain::relay::upkeep::{Upkeep, UpkeepEvent, UpkeepId};
use crier_domain::time::DAY;
use crier_log::Result;
use tokio_util::sync::CancellationToken;

use crate::Relay;
use crate::heartbeat::Heartbeat;

/// Builds take minutes and whole cores, so they have few slots, and a queue of their own.
const BUILD_SLOTS: usize = 2;
const CHORE_SLOTS: usize = 8;

impl Relay {
    pub async fn run_upkeep(&self, cancel: CancellationToken) {
        let handle = |job: Job| {
            let (relay, cancel) = (self.clone(), cancel.clone());
            async move {
                if let Err(error) = relay.do_upkeep(job, cancel).await {
                    tracing::warn!(work = ?job.work, %error, "a job of the relay did not finish");
                }
            }
        };
        let has_heartbeat = self.management.settings.heartbeat.is_some();
        let start = async {
            if let Some(Err(error)) =
                cancel.run_until_cancelled(self.record_upkeep(|upkeep| upkeep.start(has_heartbeat))).await
            {
                tracing::error!(%error, "cannot start the relay's heartbeat and clean-ups");
            }
        };
        tokio::join!(
            start,
            self.app.log.work(Work::ADAPTER_BUILDS, BUILD_SLOTS, cancel.clone(), handle),
            self.app.log.work(Work::RELAY_UPKEEP, CHORE_SLOTS, cancel.clone(), handle),
            self.keep_adapters_ready(cancel.clone()),
        );
    }

    async fn do_upkeep(&self, job: Job, cancel: CancellationToken) -> Result<()> {
        let now = job.time(Time::now());
        let if_due =
            |at: Option<Time>, event| if at.is_none_or(|at| at <= now) { vec![event] } else { Vec::new() };
        match job.work {
            Work::BuildAdapter => self.run_adapter_job(job.id.into(), cancel).await,
            Work::AbandonAdapterJob => self.abandon_adapter_job(job.id.into(), now).await,
            Work::EraseAdapterSecrets => self.erase_adapter_secrets(job.id.into(), now).await,
            Work::SweepRelayAudit => {
                self.record_upkeep(|upkeep| if_due(upkeep.sweep_at, UpkeepEvent::Swept)).await.map(drop)
            }
            Work::SendHeartbeat => {
                let is_ours = self
                    .record_upkeep(|upkeep| if_due(upkeep.heartbeat_at, UpkeepEvent::HeartbeatSent))
                    .await?;
                if let Some(url) = self.management.settings.heartbeat.clone().filter(|_| is_ours) {
                    Heartbeat::new(url).beat();
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Whether anything was appended. Only the latest message matters, so they all expire.
    async fn record_upkeep(&self, decide: impl Fn(&Upkeep) -> Vec<UpkeepEvent>) -> Result<bool> {
        let (origin, decide) = (Origin::default(), &decide);
        let recorded = self.app.log.transact(&origin, |tx| async move {
            let loaded = tx.load::<Upkeep>(self.org, UpkeepId::of(self.org)).await?;
            tx.stage_expiring(&loaded, decide(&loaded.state), DAY);
            Ok(())
        });
        Ok(!recorded.await?.records.is_empty())
    }
}
