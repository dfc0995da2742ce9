//! Pausing and resuming publishing. These switch the whole install, so a door must first make sure
//! that its caller is an operator.

use crier_domain::pause::{INSTALL, Publishing, PublishingEvent};
use crier_domain::record::Origin;
use crier_domain::{Platform, Problems, Refusal};
use crier_log::Tx;
use strum::VariantNames;

use crate::{App, Result};

const MAX_REASON_LENGTH: usize = 500;

impl App {
    pub async fn publishing(&self) -> Result<Publishing> {
        self.directory.fresh().await?;
        Ok(self.directory.read().publishing().clone())
    }

    /// Attempts that are open, or are being claimed at this moment, run to their end.
    pub async fn pause_publishing(
        &self,
        origin: &Origin,
        platform: Option<&str>,
        reason: Option<&str>,
    ) -> Result<Publishing> {
        let platform = self.pausable(platform).await?;
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty());
        let mut problems = Problems::default();
        problems.limit_length("reason", reason.unwrap_or_default(), MAX_REASON_LENGTH);
        problems.finish()?;
        self.switch(origin, |state| state.pause(platform.as_deref(), origin.actor, reason)).await
    }

    pub async fn resume_publishing(&self, origin: &Origin, platform: Option<&str>) -> Result<Publishing> {
        let platform = self.pausable(platform).await?;
        self.switch(origin, |state| state.resume(platform.as_deref())).await
    }

    /// A mistyped name is refused, since it would leave the platform running.
    async fn pausable(&self, typed: Option<&str>) -> Result<Option<String>> {
        let Some(name) = typed.map(|typed| typed.trim().to_lowercase()) else { return Ok(None) };
        self.directory.fresh().await?;
        let directory = self.directory.read();
        let mut known = Platform::VARIANTS.to_vec();
        let adapters = directory.adapters.all().filter_map(|adapter| adapter.state.installed.as_ref());
        known.extend(adapters.map(|installed| installed.release.manifest.name.as_str()));
        known.extend(directory.publishing().platforms.keys().map(String::as_str));
        if known.contains(&name.as_str()) {
            return Ok(Some(name));
        }
        known.sort_unstable();
        known.dedup();
        let cause = format!("`{name}` is not a platform. Choose from {}.", known.join(", "));
        Err(Refusal::invalid("unknown_platform", "platform", cause))
    }

    async fn switch(
        &self,
        origin: &Origin,
        decide: impl Fn(&Publishing) -> Vec<PublishingEvent>,
    ) -> Result<Publishing> {
        let decide = &decide;
        let change = |tx: Tx| async move {
            let loaded = tx.load::<Publishing>(INSTALL.0, INSTALL.1).await?;
            Ok(tx.stage(&loaded, decide(&loaded.state)).state)
        };
        Ok(self.log.transact(origin, change).await?.value)
    }
}
