//! Listing, switching and removing adapters.

use crier_domain::claims::{Claim, ClaimEvent};
use crier_domain::ids::Uuid;
use crier_domain::record::Origin;
use crier_domain::relay::adapters::{Adapter, AdapterEvent, AdapterId, Installation, name_claim};
use crier_domain::relay::admin::{Admin, Expected, Scope, Stamps};
use crier_domain::relay::manifest::Manifest;
use crier_domain::relay::trail::Deed;
use crier_domain::secrets::HoldsSecrets;
use crier_domain::{Refusal, Time, TypedId};
use crier_log::Result;
use serde::{Deserialize, Serialize};

use super::Entry;
use crate::Relay;
use crate::admin::Versioned;

#[derive(Default, Deserialize)]
pub struct PlatformFilter {
    pub name: Option<String>,
    pub proto_id: Option<u8>,
    pub cat_id: Option<u8>,
}

/// What apps are told.
#[derive(Serialize)]
pub struct PlatformView {
    pub name: String,
    pub display_name: String,
    pub proto_id: u8,
    pub cat_id: u8,
    pub auth_provider: Option<String>,
    pub supports_offline_first: bool,
    pub icon_svg: Option<String>,
    pub icon_png: Option<String>,
}

impl From<Manifest> for PlatformView {
    fn from(manifest: Manifest) -> Self {
        Self {
            name: manifest.name,
            display_name: manifest.display_name,
            proto_id: manifest.protocol.id(),
            cat_id: manifest.category.id(),
            auth_provider: manifest.auth_provider,
            supports_offline_first: manifest.offline_first,
            icon_svg: manifest.icons.svg,
            icon_png: manifest.icons.png,
        }
    }
}

#[derive(Serialize)]
pub struct AdapterView {
    pub id: Uuid,
    #[serde(flatten)]
    pub platform: PlatformView,
    pub source_url: String,
    pub tag: Option<String>,
    pub commit: String,
    pub enabled: bool,
    pub configured: bool,
    #[serde(flatten)]
    pub stamps: Stamps,
}

fn view(id: AdapterId, adapter: &Adapter) -> Result<Versioned<AdapterView>> {
    let installed = adapter.installation(id)?;
    let Installation { release, enabled, stamps, .. } = installed.clone();
    let value = AdapterView {
        id: id.uuid(),
        platform: release.manifest.into(),
        source_url: adapter.source_url.clone(),
        tag: release.tag,
        commit: release.commit,
        enabled,
        configured: installed.is_configured(),
        stamps,
    };
    Ok(Versioned { value, revision: adapter.revision })
}

impl Relay {
    /// The enabled ones, for anybody.
    pub async fn platforms(&self, filter: &PlatformFilter) -> Result<Vec<PlatformView>> {
        let name = filter.name.as_deref().map(str::trim).filter(|name| !name.is_empty());
        let entries = self.installed_adapters().await?;
        let enabled = entries.iter().flat_map(|entry| &entry.installed).filter(|installed| installed.enabled);
        let manifests = enabled.map(|installed| &installed.release.manifest).filter(|manifest| {
            name.is_none_or(|name| name.eq_ignore_ascii_case(&manifest.name))
                && filter.proto_id.is_none_or(|id| id == manifest.protocol.id())
                && filter.cat_id.is_none_or(|id| id == manifest.category.id())
        });
        Ok(manifests.cloned().map(PlatformView::from).collect())
    }

    pub async fn list_adapters(&self, admin: &Admin) -> Result<Vec<AdapterView>> {
        admin.require(Scope::PlatformsRead)?;
        self.installed_adapters().await?.iter().map(|entry| Ok(view(entry.id, entry)?.value)).collect()
    }

    pub async fn show_adapter(&self, admin: &Admin, id: AdapterId) -> Result<Versioned<AdapterView>> {
        admin.require(Scope::PlatformsRead)?;
        view(id, &self.adapter_entry(id).await?.state)
    }

    pub(super) async fn adapter_entry(&self, id: AdapterId) -> Result<Entry> {
        let entry = self.directory().await?.adapters.get(self.org, id).cloned();
        entry.ok_or_else(|| Refusal::not_found("adapter", id.uuid()))
    }

    /// Its target is the adapter's name, if there is such an adapter.
    pub(super) async fn adapter_deed(&self, admin: &Admin, action: &str, id: AdapterId) -> Result<Deed> {
        let directory = self.directory().await?;
        let installed = directory.adapters.get(self.org, id).and_then(|entry| entry.installed.as_ref());
        let name = installed
            .map_or_else(|| id.uuid().to_string(), |installed| installed.release.manifest.name.clone());
        Ok(Deed::new(&admin.username, action, &name))
    }

    pub async fn switch_adapter(
        &self,
        admin: &Admin,
        id: AdapterId,
        expected: &Expected,
        enabled: bool,
    ) -> Result<Versioned<AdapterView>> {
        let deed = self
            .adapter_deed(admin, if enabled { "platforms.enable" } else { "platforms.disable" }, id)
            .await?;
        self.audited(admin, deed, |tx| async move {
            admin.require(Scope::PlatformsWrite)?;
            let loaded = tx.load::<Adapter>(self.org, id).await?;
            let is_change = loaded.state.installation(id)?.enabled != enabled;
            expected.check(loaded.state.revision)?;
            let event = is_change.then(|| AdapterEvent::Switched { enabled, by: admin.username.clone() });
            view(id, &tx.stage(&loaded, Vec::from_iter(event)).state)
        })
        .await
    }

    /// Its settings and state are erased with it.
    pub async fn remove_adapter(&self, admin: &Admin, id: AdapterId, expected: &Expected) -> Result<()> {
        let deed = self.adapter_deed(admin, "platforms.remove", id).await?;
        self.audited(admin, deed, |tx| async move {
            admin.require(Scope::PlatformsWrite)?;
            let loaded = tx.load::<Adapter>(self.org, id).await?;
            let Manifest { name, protocol, .. } = &loaded.state.installation(id)?.release.manifest;
            expected.check(loaded.state.revision)?;
            loaded.state.check_idle()?;
            if self.has_accounts(name, *protocol).await? {
                return Err(Refusal::conflict(
                    "accounts_linked",
                    format!("Accounts are linked to `{name}`. Disable it instead."),
                ));
            }
            let claim = tx.load::<Claim>(self.org, name_claim(self.org, name, *protocol)).await?;
            tx.stage(&loaded, vec![AdapterEvent::Removed]);
            tx.stage(&claim, vec![ClaimEvent::Released]);
            Ok(())
        })
        .await
    }

    pub(crate) async fn erase_adapter_secrets(&self, id: AdapterId, now: Time) -> Result<()> {
        let due = &self.app.log.load::<Adapter>(self.org, id).await?.state.retired().due(now);
        if due.is_empty() {
            return Ok(());
        }
        for secret in due {
            self.app.vault.erase(self.org, *secret).await?;
            self.purge_state(*secret).await?;
        }
        let erased = |tx: crier_log::Tx| async move {
            tx.stage(&tx.load::<Adapter>(self.org, id).await?, vec![Adapter::erased(due.clone())]);
            Ok(())
        };
        self.app.log.transact(&Origin::default(), erased).await.map(drop)
    }
}
