//! An adapter's settings, which are sealed in the vault.

use crier_adapters::Failure;
use crier_adapters::rpc::Setup;
use crier_domain::refusal::Kind;
use crier_domain::relay::adapters::{Adapter, AdapterEvent, AdapterId, Installation, SealedSettings};
use crier_domain::relay::admin::{Admin, Expected};
use crier_domain::relay::manifest::{Field, Fields, Manifest, Protocol, Settings, lowercase_keys};
use crier_domain::relay::trail::{Deed, Outcome};
use crier_domain::{Refusal, TypedId};
use crier_log::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::Entry;
use crate::Relay;
use crate::admin::Versioned;

/// AT Protocol's OAuth has no registration: the client's id is the address of this document.
const METADATA_PLATFORM: &str = "bluesky";
const METADATA_KEYS: [&str; 10] = [
    "client_id",
    "client_name",
    "client_uri",
    "application_type",
    "redirect_uris",
    "grant_types",
    "response_types",
    "scope",
    "token_endpoint_auth_method",
    "dpop_bound_access_tokens",
];

#[derive(Serialize)]
pub struct ConfigView {
    pub settings: Vec<SettingView>,
    pub setup: Vec<FieldView>,
}

#[derive(Serialize)]
pub struct FieldView {
    pub name: String,
    #[serde(flatten)]
    pub field: Field,
}

#[derive(Serialize)]
pub struct SettingView {
    #[serde(flatten)]
    pub field: FieldView,
    /// Never that of a secret.
    pub value: Option<Value>,
    pub is_set: bool,
}

impl ConfigView {
    /// The code of the refusal for an adapter that failed in its setup.
    pub const ADAPTER_FAULT: &'static str = "adapter_fault";

    fn new(manifest: &Manifest, settings: &Settings) -> Self {
        let fields =
            |fields: &Fields| fields.clone().into_iter().map(|(name, field)| FieldView { name, field });
        let setting = |field: FieldView| {
            let value = settings.get(&field.name);
            SettingView {
                is_set: value.is_some(),
                value: value.filter(|_| !field.field.secret).cloned(),
                field,
            }
        };
        Self {
            settings: fields(&manifest.config).map(setting).collect(),
            setup: fields(&manifest.setup).collect(),
        }
    }
}

impl Relay {
    pub(super) async fn open_settings(&self, id: AdapterId, installed: &Installation) -> Result<Settings> {
        let Some(sealed) = &installed.settings else { return Ok(Settings::new()) };
        let settings = self.app.vault.get(self.org, id.uuid(), sealed.secret).await?;
        settings.ok_or_else(|| Refusal::internal(format_args!("the settings of {id} are not in the vault")))
    }

    pub async fn adapter_config(&self, admin: &Admin, id: AdapterId) -> Result<Versioned<ConfigView>> {
        admin.require_administrator()?;
        let entry = self.adapter_entry(id).await?;
        let installed = entry.installation(id)?;
        let value = ConfigView::new(&installed.release.manifest, &self.open_settings(id, installed).await?);
        Ok(Versioned { value, revision: entry.revision })
    }

    /// Null removes a setting, and those not named are kept.
    pub async fn configure_adapter(
        &self,
        admin: &Admin,
        id: AdapterId,
        expected: &Expected,
        changes: Settings,
    ) -> Result<Versioned<ConfigView>> {
        let (entry, deed) = self.begin_configuring(admin, "platforms.configure", id, expected).await?;
        let deed = deed.with(json!({ "settings": changes.keys().collect::<Vec<_>>() }));
        let installed = entry.installation(id)?;
        let settings =
            installed.release.manifest.configure(self.open_settings(id, installed).await?, changes)?;
        self.replace_settings(admin, deed, &entry, settings).await
    }

    /// Calls the adapter's `setup`, whose result replaces all its settings.
    pub async fn set_up_adapter(
        &self,
        admin: &Admin,
        id: AdapterId,
        expected: &Expected,
        inputs: Settings,
    ) -> Result<Versioned<ConfigView>> {
        let (entry, deed) = self.begin_configuring(admin, "platforms.setup", id, expected).await?;
        let inputs = entry.installation(id)?.release.manifest.setup_inputs(inputs)?;
        let error = match self.prepare(&entry).await?.call(&Setup { inputs }).await {
            Ok(configured) => {
                let mut settings = lowercase_keys(configured.settings);
                settings.retain(|_, value| !value.is_null());
                return self.replace_settings(admin, deed, &entry, settings).await;
            }
            Err(error) => error,
        };
        self.note(&deed, Outcome::Failed).await;
        let message = format!("Setup failed: {error}. {}", error.message).trim_end().to_owned();
        Err(match error.failure {
            Failure::InvalidParams | Failure::AuthFailed => {
                Refusal::invalid("invalid_inputs", "inputs", message)
            }
            _ => Refusal::unavailable(ConfigView::ADAPTER_FAULT, message),
        })
    }

    async fn begin_configuring(
        &self,
        admin: &Admin,
        action: &str,
        id: AdapterId,
        expected: &Expected,
    ) -> Result<(Entry, Deed)> {
        let deed = self.adapter_deed(admin, action, id).await?;
        self.note_denial(&deed, admin.require_administrator()).await?;
        let entry = self.adapter_entry(id).await?;
        expected.check(entry.revision)?;
        Ok((entry, deed))
    }

    async fn replace_settings(
        &self,
        admin: &Admin,
        deed: Deed,
        entry: &Entry,
        settings: Settings,
    ) -> Result<Versioned<ConfigView>> {
        let manifest = &entry.installation(entry.id)?.release.manifest;
        let secret = match self.app.vault.put(self.org, entry.id.uuid(), &settings).await {
            Err(Refusal { kind: Kind::TooLarge, .. }) => {
                let message = "Together, this adapter's settings would be larger than 512 KiB as JSON.";
                return Err(Refusal::new(Kind::TooLarge, "too_large", message));
            }
            stored => stored?,
        };
        let sealed = &SealedSettings { secret, keys: settings.keys().cloned().collect() };
        let replaced = self.audited(admin, deed, |tx| async move {
            let loaded = tx.load::<Adapter>(self.org, entry.id).await?;
            Expected::OneOf(vec![entry.revision]).check(loaded.state.revision)?;
            let event = AdapterEvent::Configured { settings: sealed.clone(), by: admin.username.clone() };
            Ok(tx.stage(&loaded, vec![event]).state.revision)
        });
        let replaced = replaced.await;
        // After any other refusal the event may have been stored.
        if matches!(replaced, Err(Refusal { kind: Kind::Conflict, .. })) {
            self.app.vault.erase(self.org, secret).await?;
        }
        Ok(Versioned { revision: replaced?, value: ConfigView::new(manifest, &settings) })
    }

    /// The OAuth client metadata of a platform that fetches it, for anybody.
    pub async fn client_metadata(&self, name: &str) -> Result<Settings> {
        let is_served = name.eq_ignore_ascii_case(METADATA_PLATFORM);
        let entry = self.find_adapter(name, Protocol::OAuth2).await?.filter(|_| is_served);
        let entry = entry.ok_or_else(|| Refusal::not_found("OAuth client metadata for", name))?;
        let installed = entry.installation(entry.id)?;
        let is_secret =
            |key: &String| installed.release.manifest.config.get(key).is_some_and(|field| field.secret);
        let mut settings = self.open_settings(entry.id, installed).await?;
        settings.retain(|key, _| METADATA_KEYS.contains(&key.as_str()) && !is_secret(key));
        Ok(settings)
    }
}
