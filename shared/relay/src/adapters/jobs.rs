//! Installing and updating. One worker proves that a commit builds, and logs it; the others then build
//! that commit for themselves.

use crier_adapters::{Source, Transcript};
use crier_domain::claims::{Claim, ClaimEvent};
use crier_domain::ids::Uuid;
use crier_domain::record::Origin;
use crier_domain::refusal::Kind;
use crier_domain::relay::adapter_jobs::{
    AdapterJob, AdapterJobEvent, AdapterJobId, JobAction, JobRequest, JobState, RENEW_EVERY,
};
use crier_domain::relay::adapters::{Adapter, AdapterEvent, AdapterId, Release, name_claim};
use crier_domain::relay::admin::{Admin, Scope};
use crier_domain::relay::trail::{Deed, Outcome};
use crier_domain::time::DAY;
use crier_domain::{Refusal, Time, TypedId};
use crier_log::{Loaded, Result, Tx};
use futures::future::try_join_all;
use serde::Serialize;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use crate::Relay;

const MAX_TAG_BYTES: usize = 100;

#[derive(Serialize)]
pub struct JobView {
    pub id: Uuid,
    pub adapter_id: Uuid,
    pub action: JobAction,
    pub tag: Option<String>,
    pub from_commit: Option<String>,
    pub to_commit: Option<String>,
    pub state: JobState,
    pub log: String,
    pub created_at: Time,
    pub finished_at: Option<Time>,
}

fn view(job: Loaded<AdapterJob>) -> JobView {
    let AdapterJob { request, state, to_commit, log, created_at, finished_at, .. } = job.state;
    let JobRequest { adapter, action, tag, from_commit, .. } = request;
    JobView {
        id: job.id.uuid(),
        adapter_id: adapter.uuid(),
        action,
        tag,
        from_commit,
        to_commit,
        state,
        log,
        created_at,
        finished_at,
    }
}

fn action_name(action: JobAction) -> &'static str {
    match action {
        JobAction::Install => "platforms.add",
        JobAction::Update => "platforms.update",
    }
}

fn parse_source(text: &str) -> Result<Source> {
    Source::parse(text)
        .map_err(|error| Refusal::invalid("invalid_source", "source_url", format!("Cannot use it: {error}.")))
}

impl Relay {
    pub async fn install_adapter(
        &self,
        admin: &Admin,
        source_url: &str,
        tag: Option<&str>,
    ) -> Result<JobView> {
        // A URL that is refused may hold a password.
        let unnamed =
            Deed { target: None, ..Deed::new(&admin.username, action_name(JobAction::Install), "") };
        self.note_denial(&unnamed, admin.require_administrator()).await?;
        let source = self.allowed_source(admin, source_url)?;
        self.queue_job(admin, JobAction::Install, source.id().into(), &source, tag).await
    }

    pub async fn update_adapter(&self, admin: &Admin, id: AdapterId, tag: Option<&str>) -> Result<JobView> {
        let deed = self.adapter_deed(admin, action_name(JobAction::Update), id).await?;
        self.note_denial(&deed, admin.require_administrator()).await?;
        let source = self.allowed_source(admin, &self.adapter_entry(id).await?.source_url)?;
        self.queue_job(admin, JobAction::Update, id, &source, tag).await
    }

    /// A build runs the repository's code, so a password alone is not enough to choose any.
    fn allowed_source(&self, admin: &Admin, source_url: &str) -> Result<Source> {
        if admin.is_operator() {
            return parse_source(source_url);
        }
        let orgs = &self.management.settings.github_orgs;
        let is_allowed = |source: &Source| {
            source
                .github_org()
                .is_some_and(|org| orgs.iter().any(|allowed| allowed.trim().eq_ignore_ascii_case(org)))
        };
        Source::parse(source_url).ok().filter(is_allowed).ok_or_else(|| {
            let message = "Over REST, an adapter must be at https://github.com/<org>/<repo>, with an org in CRIER_ADAPTER_GITHUB_ORGS.";
            Refusal::invalid("source_not_allowed", "source_url", message)
        })
    }

    async fn queue_job(
        &self,
        admin: &Admin,
        action: JobAction,
        id: AdapterId,
        source: &Source,
        tag: Option<&str>,
    ) -> Result<JobView> {
        let tag = tag.map(str::trim).filter(|tag| !tag.is_empty());
        if tag
            .is_some_and(|tag| tag.len() > MAX_TAG_BYTES || !tag.bytes().all(|byte| byte.is_ascii_graphic()))
        {
            return Err(Refusal::invalid(
                "invalid_tag",
                "tag",
                "`tag` must be the name of a git tag, of at most 100 characters.",
            ));
        }
        let (job, origin) = (AdapterJobId::generate(), crate::admin::origin(admin));
        let queued = self.app.log.transact(&origin, |tx| async move {
            let adapter = tx.load::<Adapter>(self.org, id).await?;
            adapter.state.check_idle()?;
            let from_commit = match (action, &adapter.state.installed) {
                (JobAction::Install, None) => None,
                (JobAction::Install, Some(installed)) => {
                    let name = &installed.release.manifest.name;
                    return Err(Refusal::conflict(
                        "already_installed",
                        format!("That is already installed, as `{name}`."),
                    ));
                }
                (JobAction::Update, _) => Some(adapter.state.installation(id)?.release.commit.clone()),
            };
            let request = JobRequest {
                adapter: id,
                action,
                tag: tag.map(str::to_owned),
                from_commit,
                by: admin.username.clone(),
            };
            let queued = self.stage_job(&tx, &Loaded::new(self.org, job), AdapterJobEvent::Queued(request));
            tx.stage(&adapter, vec![AdapterEvent::JobOpened { job, source_url: source.to_string() }]);
            Ok(view(queued))
        });
        Ok(queued.await?.value)
    }

    pub async fn adapter_job(&self, admin: &Admin, id: AdapterJobId) -> Result<JobView> {
        admin.require(Scope::PlatformsWrite)?;
        let job = Some(self.app.log.load::<AdapterJob>(self.org, id).await?).filter(Loaded::exists);
        job.map(view).ok_or_else(|| Refusal::not_found("job", id.uuid()))
    }

    /// The latest, newest first. An install that failed has jobs too.
    pub async fn adapter_jobs(&self, admin: &Admin, id: AdapterId) -> Result<Vec<JobView>> {
        admin.require(Scope::PlatformsWrite)?;
        let adapter = Some(self.app.log.load::<Adapter>(self.org, id).await?).filter(Loaded::exists);
        let jobs = adapter.ok_or_else(|| Refusal::not_found("adapter", id.uuid()))?.state.jobs;
        let jobs = try_join_all(jobs.iter().rev().map(|job| self.app.log.load::<AdapterJob>(self.org, *job)))
            .await?;
        Ok(jobs.into_iter().filter(Loaded::exists).map(view).collect())
    }

    /// An open job must outlast a short retention, or its adapter would stay busy.
    fn stage_job(&self, tx: &Tx, job: &Loaded<AdapterJob>, event: AdapterJobEvent) -> Loaded<AdapterJob> {
        tx.stage_expiring(job, vec![event], self.management.settings.audit_retention.max(DAY * 7))
    }

    /// Appends `event` if the job is in `state`, and returns the job if so.
    async fn advance_job(
        &self,
        id: AdapterJobId,
        state: JobState,
        event: AdapterJobEvent,
    ) -> Result<Option<AdapterJob>> {
        let (origin, event) = (Origin::default(), &event);
        let advanced = self.app.log.transact(&origin, |tx| async move {
            let job = tx.load::<AdapterJob>(self.org, id).await?;
            Ok((job.exists() && job.state.state == state)
                .then(|| self.stage_job(&tx, &job, event.clone()).state))
        });
        Ok(advanced.await?.value)
    }

    pub(crate) async fn run_adapter_job(&self, id: AdapterJobId, cancel: CancellationToken) -> Result<()> {
        let Some(job) = self.advance_job(id, JobState::Queued, AdapterJobEvent::Started).await? else {
            return Ok(());
        };
        let adapter = self.app.log.load::<Adapter>(self.org, job.request.adapter).await?.state;
        let renew = async {
            loop {
                tokio::time::sleep(RENEW_EVERY).await;
                if let Ok(None) = self.advance_job(id, JobState::Running, AdapterJobEvent::Renewed).await {
                    break;
                }
            }
        };
        let mut transcript = Transcript::default();
        let built = tokio::select! {
            built = self.build_release(&job.request, &adapter, &mut transcript) => built.map_err(|error| error.to_string()),
            () = cancel.cancelled() => Err("the worker was stopped".to_owned()),
            () = renew => return Ok(()),
        };
        let cause = match built {
            Ok(release) => match self.accept_release(id, &job.request, &release, transcript.text()).await {
                Err(refusal) if refusal.kind == Kind::Conflict || refusal.code() == "keys_unavailable" => {
                    refusal.to_string()
                }
                accepted => return accepted,
            },
            Err(cause) => cause,
        };
        transcript.note(&format!("Failed: {cause}"));
        self.fail_job(id, transcript.text(), |job| job.state == JobState::Running).await
    }

    async fn build_release(
        &self,
        request: &JobRequest,
        adapter: &Adapter,
        transcript: &mut Transcript,
    ) -> Result<Release, crier_adapters::Error> {
        let workspace = self.management.adapters.host.workspace(request.adapter.uuid()).await?;
        let source = Source::parse(&adapter.source_url)?;
        let refs = source.refs(transcript).await?;
        if let Some(Release { tag: Some(tag), commit, .. }) =
            adapter.installed.as_ref().map(|installed| &installed.release)
            && let Some(moved) = refs.tagged(tag).filter(|now| now != commit)
        {
            let why = format!(
                "the installed tag {tag} named {commit} and now names {moved}, so the repository may have been tampered with"
            );
            return Err(crier_adapters::Error::Source(why));
        }
        let revision = refs.choose(request.tag.as_deref())?;
        let build = workspace.build(&source, &revision.commit, transcript).await?;
        Ok(Release { manifest: build.manifest, tag: revision.tag, commit: revision.commit })
    }

    async fn accept_release(
        &self,
        id: AdapterJobId,
        request: &JobRequest,
        release: &Release,
        log: &str,
    ) -> Result<()> {
        let (org, manifest) = (self.org, &release.manifest);
        let state_key = match request.action {
            JobAction::Install => Some(self.new_state_key(request.adapter).await?),
            JobAction::Update => None,
        };
        let origin = Origin::default();
        let accepted = self.app.log.transact(&origin, |tx| async move {
            let (job, adapter) = tokio::try_join!(tx.load::<AdapterJob>(org, id), tx.load::<Adapter>(org, request.adapter))?;
            if job.state.state != JobState::Running {
                return Err(Refusal::conflict("job_over", "The job was given up meanwhile."));
            }
            let (release, by) = (release.clone(), request.by.clone());
            let details = json!({ "source_url": adapter.state.source_url, "tag": release.tag, "commit": release.commit });
            let succeeded = AdapterJobEvent::Succeeded { tag: release.tag.clone(), commit: release.commit.clone(), log: log.into() };
            let event = if let Some(state_key) = state_key {
                let claim = tx.load::<Claim>(org, name_claim(org, &manifest.name, manifest.protocol)).await?;
                if claim.state.holder.is_some() {
                    let message = format!("Another adapter is already `{}` by {}.", manifest.name, manifest.protocol);
                    return Err(Refusal::conflict("name_taken", message));
                }
                tx.stage(&claim, vec![ClaimEvent::Taken { holder: adapter.id.uuid() }]);
                AdapterEvent::Installed { release, state_key, by }
            } else {
                adapter.state.installation(adapter.id)?.check_successor(manifest)?;
                AdapterEvent::Updated { release, by }
            };
            tx.stage(&adapter, vec![event, AdapterEvent::JobClosed]);
            self.stage_job(&tx, &job, succeeded);
            self.stage_deed(&tx, &Deed::new(&request.by, action_name(request.action), &manifest.name).with(details), Outcome::Success);
            Ok(())
        });
        let accepted = accepted.await.map(drop);
        if let (Some(unused), Err(Refusal { kind: Kind::Conflict, .. })) = (state_key, &accepted) {
            self.app.vault.erase(org, unused).await?;
        }
        accepted
    }

    pub(crate) async fn abandon_adapter_job(&self, id: AdapterJobId, now: Time) -> Result<()> {
        self.fail_job(id, "Failed: the worker that ran this job has gone.\n", |job| job.is_abandoned(now))
            .await
    }

    async fn fail_job(
        &self,
        id: AdapterJobId,
        log: &str,
        stands: impl Fn(&AdapterJob) -> bool,
    ) -> Result<()> {
        let (origin, stands) = (Origin::default(), &stands);
        let failed = self.app.log.transact(&origin, |tx| async move {
            let job = tx.load::<AdapterJob>(self.org, id).await?;
            if stands(&job.state) {
                let request = &job.state.request;
                let adapter = tx.load::<Adapter>(self.org, request.adapter).await?;
                let installed = adapter.state.installed.as_ref();
                let target =
                    installed.map_or(&adapter.state.source_url, |installed| &installed.release.manifest.name);
                let deed = Deed::new(&request.by, action_name(request.action), target)
                    .with(json!({ "job": id.uuid() }));
                self.stage_job(&tx, &job, AdapterJobEvent::Failed { log: log.into() });
                tx.stage(&adapter, vec![AdapterEvent::JobClosed]);
                self.stage_deed(&tx, &deed, Outcome::Failed);
            }
            Ok(())
        });
        failed.await.map(drop)
    }
}
