//! Keeping the vault in step with the log.

use crier_domain::agenda::Job;
use crier_domain::ids::{OrgId, SecretId, Uuid};
use crier_domain::refusal::Kind;
use crier_domain::secrets::HoldsSecrets;
use crier_domain::{Refusal, Time};
use serde::de::DeserializeOwned;

use crate::{App, Result, Written};

impl App {
    /// A secret that an aggregate's state points to.
    pub(crate) async fn secret<T: DeserializeOwned>(
        &self,
        org: OrgId,
        owner: Uuid,
        id: SecretId,
    ) -> Result<T> {
        let erased =
            || Refusal::unavailable("secret_unavailable", "A secret was replaced just now. Try again.");
        self.vault.get(org, owner, id).await?.ok_or_else(erased)
    }

    /// Erases secrets that were sealed for a write, if it is certain that the write did not happen.
    pub(crate) async fn discard_unused<T>(
        &self,
        org: OrgId,
        secrets: impl IntoIterator<Item = SecretId>,
        write: &Result<Written<T>>,
    ) {
        let unused = match write {
            Ok(stored) => stored.replayed,
            Err(refusal) => !matches!(refusal.kind, Kind::Unavailable | Kind::Internal),
        };
        for secret in secrets.into_iter().filter(|_| unused).collect::<Vec<_>>() {
            if let Err(error) = self.vault.erase(org, secret).await {
                tracing::warn!(%error, %secret, "an unused secret could not be erased");
            }
        }
    }

    pub(crate) async fn erase_retired<A: HoldsSecrets>(&self, job: Job) -> Result<()> {
        let owner = self.log.load::<A>(job.org, job.id.into()).await?;
        let due = owner.state.retired().due(job.time(Time::now()));
        for secret in &due {
            self.vault.erase(job.org, *secret).await?;
        }
        if !due.is_empty() {
            self.report::<A>(job.org, owner.id, move |_, _| vec![A::erased(due.clone())]).await?;
        }
        Ok(())
    }
}
