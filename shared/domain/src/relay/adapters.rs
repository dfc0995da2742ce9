//! An adapter as the log has it: the commit that every replica builds, and where its secrets are.

use serde::{Deserialize, Serialize};

use super::adapter_jobs::AdapterJobId;
use super::admin::Stamps;
use super::manifest::{Manifest, Protocol};
use crate::agenda::{Plan, Planned, Task, Work};
use crate::claims::ClaimId;
use crate::directory::Listed;
use crate::ids::{OrgId, SecretId, Uuid};
use crate::secrets::{HoldsSecrets, Retired};
use crate::time::MINUTE;
use crate::{Aggregate, Refusal, Time, TypedId, typed_id};

const LISTED_JOBS: usize = 20;

typed_id!(
    /// Its UUID is the one that RelaySMS derives from the source URL.
    AdapterId,
    "adpt"
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Release {
    pub manifest: Manifest,
    pub tag: Option<String>,
    pub commit: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SealedSettings {
    pub secret: SecretId,
    /// Which settings have a value.
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Installation {
    pub release: Release,
    pub enabled: bool,
    pub settings: Option<SealedSettings>,
    /// Seals the files of its state directory. Erasing it destroys them.
    pub state_key: SecretId,
    pub stamps: Stamps,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Adapter {
    pub source_url: String,
    /// `None` until its first job succeeds, and after it is removed.
    pub installed: Option<Installation>,
    pub open_job: Option<AdapterJobId>,
    /// The latest, oldest first.
    pub jobs: Vec<AdapterJobId>,
    pub revision: u64,
    retired: Retired,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AdapterEvent {
    JobOpened { job: AdapterJobId, source_url: String },
    JobClosed,
    Installed { release: Release, state_key: SecretId, by: Option<String> },
    Updated { release: Release, by: Option<String> },
    Switched { enabled: bool, by: Option<String> },
    Configured { settings: SealedSettings, by: Option<String> },
    Removed,
    SecretsErased { secrets: Vec<SecretId> },
}

impl Aggregate for Adapter {
    const KIND: &'static str = "adapter";
    type Id = AdapterId;
    type Event = AdapterEvent;

    fn evolve(&mut self, event: &AdapterEvent, at: Time) {
        // A call that has just read the old state may still need its secrets.
        let erase_at = at + MINUTE;
        match (event, &mut self.installed) {
            (AdapterEvent::JobOpened { job, source_url }, _) => {
                (self.open_job, self.source_url) = (Some(*job), source_url.clone());
                self.jobs.push(*job);
                self.jobs.drain(..self.jobs.len().saturating_sub(LISTED_JOBS));
                return;
            }
            (AdapterEvent::JobClosed, _) => return self.open_job = None,
            (AdapterEvent::SecretsErased { secrets }, _) => return self.retired.forget(secrets),
            (AdapterEvent::Installed { release, state_key, by }, installed) => {
                let (release, state_key, stamps) = (release.clone(), *state_key, Stamps::new(by, at));
                *installed = Some(Installation { release, enabled: true, settings: None, state_key, stamps });
            }
            (_, None) => {}
            (AdapterEvent::Updated { release, by }, Some(installed)) => {
                installed.release = release.clone();
                installed.stamps.touch(by, at);
            }
            (AdapterEvent::Switched { enabled, by }, Some(installed)) => {
                installed.enabled = *enabled;
                installed.stamps.touch(by, at);
            }
            (AdapterEvent::Configured { settings, by }, Some(installed)) => {
                if let Some(old) = installed.settings.replace(settings.clone()) {
                    self.retired.add(old.secret, erase_at);
                }
                installed.stamps.touch(by, at);
            }
            (AdapterEvent::Removed, Some(installed)) => {
                for secret in
                    installed.settings.iter().map(|settings| settings.secret).chain([installed.state_key])
                {
                    self.retired.add(secret, erase_at);
                }
                self.installed = None;
            }
        }
        self.revision += 1;
    }
}

/// Only one adapter may have a name and protocol, and apps find it by them.
pub fn name_claim(org: OrgId, name: &str, protocol: Protocol) -> ClaimId {
    ClaimId::of(org, "adapter", &format!("{protocol} {}", name.trim().to_lowercase()))
}

impl Listed for Adapter {
    fn group(&self, org: OrgId) -> Option<Uuid> {
        let manifest = &self.installed.as_ref()?.release.manifest;
        Some(name_claim(org, &manifest.name, manifest.protocol).uuid())
    }

    fn is_gone(&self) -> bool {
        self.installed.is_none()
    }
}

impl HoldsSecrets for Adapter {
    fn retired(&self) -> &Retired {
        &self.retired
    }

    fn erased(secrets: Vec<SecretId>) -> AdapterEvent {
        AdapterEvent::SecretsErased { secrets }
    }
}

impl Planned for Adapter {
    fn plan(&self, _: AdapterId, plan: &mut Plan) {
        if let Some(at) = self.retired.next_due() {
            plan.add(Task::new(Work::EraseAdapterSecrets, at));
        }
    }
}

impl Adapter {
    pub fn installation(&self, id: AdapterId) -> Result<&Installation, Refusal> {
        self.installed.as_ref().ok_or_else(|| Refusal::not_found("adapter", id.uuid()))
    }

    pub fn check_idle(&self) -> Result<(), Refusal> {
        match self.open_job {
            Some(job) => Err(Refusal::conflict(
                "adapter_busy",
                format!("This adapter's job {} is not over.", job.uuid()),
            )),
            None => Ok(()),
        }
    }
}

impl Installation {
    /// Whether every required setting has a value.
    pub fn is_configured(&self) -> bool {
        let is_set = |key| self.settings.as_ref().is_some_and(|settings| settings.keys.contains(key));
        self.release.manifest.config.iter().all(|(key, field)| !field.required || is_set(key))
    }

    /// Linked accounts find their adapter by name and protocol, and their apps write for its category.
    pub fn check_successor(&self, next: &Manifest) -> Result<(), Refusal> {
        let now = &self.release.manifest;
        if (&now.name, now.protocol, now.category) == (&next.name, next.protocol, next.category) {
            return Ok(());
        }
        let describe =
            |manifest: &Manifest| format!("{} ({}, {})", manifest.name, manifest.protocol, manifest.category);
        let message = format!(
            "An update cannot turn {} into {}: its linked accounts would stop working.",
            describe(now),
            describe(next)
        );
        Err(Refusal::conflict("adapter_changed", message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relay::manifest::{Category, Field};

    const NOW: Time = Time::from_millis(1_000_000);

    fn installed(state_key: SecretId) -> Adapter {
        let config = [("api_key".into(), Field { required: true, ..Field::default() })].into();
        let release =
            Release { manifest: Manifest { config, ..Manifest::default() }, tag: None, commit: "a".into() };
        let mut adapter = Adapter::default();
        adapter.evolve(&AdapterEvent::Installed { release, state_key, by: None }, NOW);
        adapter
    }

    #[test]
    fn replaced_and_removed_secrets_all_fall_due_for_erasing() {
        let [state_key, first, second] = [(); 3].map(|()| SecretId::generate());
        let mut adapter = installed(state_key);
        assert!(!adapter.installed.as_ref().unwrap().is_configured());
        for secret in [first, second] {
            let settings = SealedSettings { secret, keys: vec!["api_key".into()] };
            adapter.evolve(&AdapterEvent::Configured { settings, by: None }, NOW);
        }
        assert!(adapter.installed.as_ref().unwrap().is_configured());
        adapter.evolve(&AdapterEvent::Removed, NOW);
        assert_eq!(adapter.retired.due(NOW + MINUTE), [first, second, state_key]);
    }

    #[test]
    fn only_the_latest_jobs_are_listed_and_they_leave_the_revision_alone() {
        let mut adapter = installed(SecretId::generate());
        let jobs = [(); 25].map(|()| AdapterJobId::generate());
        for job in jobs {
            adapter.evolve(&AdapterEvent::JobOpened { job, source_url: String::new() }, NOW);
            assert_eq!(adapter.check_idle().unwrap_err().code(), "adapter_busy");
            adapter.evolve(&AdapterEvent::JobClosed, NOW);
        }
        assert_eq!((&adapter.jobs[..], adapter.revision), (&jobs[5..], 1));
    }

    #[test]
    fn an_update_keeps_the_name_protocol_and_category() {
        let installation = installed(SecretId::generate()).installed.unwrap();
        assert!(
            installation
                .check_successor(&Manifest { entry: "new:Entry".into(), ..Manifest::default() })
                .is_ok()
        );
        assert!(
            installation
                .check_successor(&Manifest { category: Category::Email, ..Manifest::default() })
                .is_err()
        );
    }
}
