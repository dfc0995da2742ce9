//! Which master keys are in use, and moving to the primary one.

use crier_domain::Refusal;
use crier_domain::ids::OrgId;
use crier_domain::operators::{Rotation, RotationEvent};
use crier_log::Tx;
use crier_vault::{MasterKeyUse, Rewrapping};
use serde::{Deserialize, Serialize};

use crate::{App, Caller, Result};

const USUAL_REWRAP_BATCH: usize = 100;
pub const MAX_REWRAP_BATCH: usize = 1000;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = MasterKey)]
pub struct MasterKeyView {
    /// A local key's id, or `transit/NAME/VERSION`.
    pub id: String,
    pub object: &'static str,
    /// Whether it wraps new data keys.
    pub primary: bool,
    /// Whether the process that answered has a key of this name.
    pub configured: bool,
    /// How many it wraps. At 0, it can be taken out of the settings.
    pub data_keys: usize,
}

#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct RewrapRequest {
    /// The most data keys to rewrap.
    #[schema(minimum = 1, maximum = 1000, default = 100)]
    pub limit: Option<usize>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Rewrap)]
pub struct RewrapView {
    pub object: &'static str,
    /// The master key that they were moved to.
    pub primary: String,
    pub rewrapped: usize,
    /// Repeat the request until this is 0.
    pub remaining: usize,
    /// Data keys whose master key is missing, or does not open them.
    pub unconfigured: usize,
}

impl App {
    pub async fn master_keys(&self, caller: &Caller) -> Result<Vec<MasterKeyView>> {
        self.admit_operator(caller).await?;
        let view = |MasterKeyUse { id, primary, configured, data_keys }| MasterKeyView {
            id,
            object: "master_key",
            primary,
            configured,
            data_keys,
        };
        Ok(self.vault.master_keys().await?.into_iter().map(view).collect())
    }

    pub async fn rewrap(&self, caller: &Caller, request: RewrapRequest) -> Result<RewrapView> {
        self.admit_operator(caller).await?;
        let limit = request.limit.unwrap_or(USUAL_REWRAP_BATCH);
        if !(1..=MAX_REWRAP_BATCH).contains(&limit) {
            let cause = format!("`limit` is from 1 to {MAX_REWRAP_BATCH}.");
            return Err(Refusal::invalid("out_of_range", "limit", cause));
        }
        let Rewrapping { primary, rewrapped, remaining, unconfigured } = self.vault.rewrap(limit).await?;
        if rewrapped > 0 {
            let record = |tx: Tx| {
                let event = RotationEvent::Rewrapped { primary: primary.clone(), data_keys: rewrapped };
                tx.stage_unguarded::<Rotation>(OrgId::NIL, OrgId::NIL, vec![event], None);
                std::future::ready(Ok(()))
            };
            self.log.transact(&caller.origin, record).await?;
        }
        let unconfigured = if remaining == 0 { self.vault.count_unopened().await? } else { unconfigured };
        Ok(RewrapView { object: "rewrap", primary, rewrapped, remaining, unconfigured })
    }
}
