//! The publisher's steps between the deciders. It follows `shared/app/src/jobs.rs` and `shared/app/src/publishing`,
//! less files, videos that are processed once posted, and the renewal of tokens.

use std::time::Duration;

use crier_domain::Time;
use crier_domain::agenda::{Job, Work};
use crier_domain::attempt::{Class, Failure, Landed, Settlement};
use crier_domain::channels::{Channel, ChannelStatus};
use crier_domain::ids::{ChannelId, OrgId, PostId, TargetId};
use crier_domain::notifications::{News, Notice, NoticeEvent, NoticeId, Topic};
use crier_domain::posts::{Post, PostEvent, PublishPolicy, Start, Target, Uploads};

use crate::check::Promise;
use crate::platforms::Call;
use crate::world::Process;

/// While no clock is further than this from the true time, an attempt's deadline passes before it is given up.
const HARMLESS_SKEW: Duration = Duration::from_secs(5);

pub async fn run_job(worker: &Process, job: Job) -> Option<()> {
    let (id, policy, jitter) = (PostId::from(job.id), PublishPolicy::default(), worker.dice.fraction());
    match job.work {
        Work::Publish(number) => publish(worker, job, id.target(number)).await,
        Work::DeclareLost(number) => {
            let decide =
                |post: &Post, now| post.declare_lost(id.target(number), job.time(now), jitter, policy);
            worker.report(job.org, id, decide).await.map(drop)
        }
        Work::Expire => {
            worker.report(job.org, id, |post: &Post, now| post.expire(job.time(now))).await.map(drop)
        }
        Work::Remove(number) => remove(worker, job, id.target(number)).await,
        Work::Notify => notify(worker, job).await,
        other => panic!("the simulation has no worker for {other:?}"),
    }
}

async fn claim(worker: &Process, job: Job, id: TargetId) -> Option<(Post, u32)> {
    let claimed = worker.transact(async |tx| {
        let post = tx.load::<Post>(job.org, id.post()).await;
        let (_, target) = post.state.find(id)?;
        let start = start_for(worker, job.org, &post.state, target)?;
        let events = post.state.start(id, start, job.time(tx.now), PublishPolicy::default());
        let number =
            if let [PostEvent::AttemptStarted { attempt, .. }] = events[..] { Some(attempt) } else { None };
        let stored = tx.stage(&post, events);
        // The Directory may change between the decision and the append.
        worker.step().await;
        Some((stored, number?))
    });
    claimed.await?
}

fn start_for(worker: &Process, org: OrgId, post: &Post, target: &Target) -> Option<Start> {
    let (directory, platform) =
        (worker.directory.borrow(), post.mode.is_live().then(|| target.platform.into()));
    if directory.publishing().pause_of(platform).is_some() || directory.is_stopped(org) {
        return None;
    }
    match directory.channels.get(org, target.channel).map(|channel| channel.status) {
        Some(ChannelStatus::Active) => Some(Start::Attempt),
        Some(_) => None,
        None => Some(Start::ChannelDeleted),
    }
}

async fn publish(worker: &Process, job: Job, id: TargetId) -> Option<()> {
    let _unstoppable = (worker.weather.skew > HARMLESS_SKEW).then(|| worker.platforms.open_call(id));
    let (post, number) = claim(worker, job, id).await?;
    let mut attempt = Attempt { worker, org: job.org, id, number, post };
    let Err(Setback::Failed(failure)) = attempt.send_parts().await else { return None };
    let jitter = worker.dice.fraction();
    let decide = |post: &Post, now| post.fail(id, number, &failure, now, jitter, PublishPolicy::default());
    attempt.record(decide).await.ok()
}

struct Attempt<'a> {
    worker: &'a Process,
    org: OrgId,
    id: TargetId,
    number: u32,
    /// As last stored.
    post: Post,
}

enum Setback {
    Failed(Failure),
    Unrecorded,
}

impl From<Failure> for Setback {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl Attempt<'_> {
    fn open_target(&self) -> Option<Target> {
        self.post.target(self.id).ok().filter(|target| target.is_in_attempt(self.number)).cloned()
    }

    async fn record(&mut self, decide: impl Fn(&Post, Time) -> Vec<PostEvent>) -> Result<(), Setback> {
        self.post = self.worker.report(self.org, self.id.post(), decide).await.ok_or(Setback::Unrecorded)?;
        Ok(())
    }

    async fn send_parts(&mut self) -> Result<(), Setback> {
        let Self { worker, org, id, number: attempt, .. } = *self;
        let policy = PublishPolicy::default();
        let was_canceled = self.open_target().is_some_and(|target| target.cancel_requested);
        let mut ready = None;

        while let Some(target) = self.open_target() {
            let (index, platform, deadline) =
                (target.landed.len(), target.platform, policy.deadline(&target));
            let needs_container = self.post.mode.is_live() && platform.settlement() == Settlement::ByHandle;
            if needs_container && ready != Some(index) && target.doubt.is_none() {
                ready = Some(self.prepare().await?);
                continue;
            }
            if was_canceled && index == 0 && target.doubt.is_none() {
                worker.breach(
                    Promise::OnlyAsAsked,
                    format!("an attempt that began after {id} was canceled sent it"),
                );
            }
            let call = Call {
                org,
                target: id,
                platform,
                index,
                attempt,
                deadline,
                container: container_of(&target),
            };
            let landed = ask(worker, &target, call).await?;

            let stored = worker.log.load::<Post>(org, id.post()).state;
            let is_late = !stored.target(id).is_ok_and(|target| target.is_in_attempt(attempt));
            self.record(|post, now| match &landed {
                Some(landed) => post.land(id, attempt, index, landed, now, policy),
                None => post.not_found(id, attempt, now),
            })
            .await?;
            if landed.is_some() && is_late {
                worker.note("a late success");
            }
            if landed.is_some() && self.post.target(id).is_ok_and(|target| target.landed.len() <= index) {
                worker.breach(
                    Promise::TrueRecord,
                    format!("the success of part {index} of {id} was not recorded"),
                );
            }
        }
        Ok(())
    }

    /// Has the platform hold the next part in a container, and gives that part's number.
    async fn prepare(&mut self) -> Result<usize, Setback> {
        let (worker, id, number, policy) = (self.worker, self.id, self.number, PublishPolicy::default());
        self.record(|post, now| post.report_uploads(id, number, Uploads::Started, now, policy)).await?;
        let target = self.alive()?;
        let index = target.landed.len();
        let container = match container_of(&target) {
            Some(container) => container,
            None => {
                let container =
                    note_lost_access(worker, self.org, target.channel, worker.stage(index).await).await?;
                self.record(|post, _| post.container_made(id, number, index, &container.to_string())).await?;
                self.alive().map(|_| container)?
            }
        };
        if worker.is_processed(container).await? {
            let finished = Uploads::Finished { bytes_along: 0 };
            self.record(|post, now| post.report_uploads(id, number, finished, now, policy)).await?;
        } else {
            self.record(|post, now| post.await_processing(id, number, None, now, policy)).await?;
        }
        Ok(index)
    }

    fn alive(&self) -> Result<Target, Failure> {
        let target =
            self.open_target().filter(|target| !(target.cancel_requested && target.landed.is_empty()));
        target.ok_or_else(|| Failure::new(Class::Transient, "given_up_or_canceled", ""))
    }
}

fn container_of(target: &Target) -> Option<usize> {
    target.container.as_ref()?.parse().ok()
}

/// Sends a part; or, if it may be there already, only asks.
async fn ask(worker: &Process, target: &Target, call: Call) -> Result<Option<Landed>, Failure> {
    check_channel(worker, call.org, target.channel)?;
    if worker.now() >= call.deadline {
        return Err(Failure::new(Class::Transient, "attempt_overdue", ""));
    }
    let answer = match target.doubt {
        Some(_) => worker.look_up(call).await,
        None => worker.send(call).await.map(Some),
    };
    note_lost_access(worker, call.org, target.channel, answer).await
}

fn check_channel(worker: &Process, org: OrgId, channel: ChannelId) -> Result<(), Failure> {
    let is_there = worker.directory.borrow().channels.get(org, channel).is_some();
    if is_there { Ok(()) } else { Err(Failure::new(Class::Rejected, "channel_deleted", "")) }
}

async fn note_lost_access<T>(
    worker: &Process,
    org: OrgId,
    channel: ChannelId,
    answer: Result<T, Failure>,
) -> Result<T, Failure> {
    if let Err(Failure { class: Class::AuthRevoked, message, .. }) = &answer {
        let noted =
            worker.report(org, channel, |channel: &Channel, _| channel.lose_access(None, message)).await;
        noted.ok_or_else(|| Failure::new(Class::Transient, "log_unavailable", ""))?;
    }
    answer
}

async fn remove(worker: &Process, job: Job, id: TargetId) -> Option<()> {
    if worker.directory.borrow().is_stopped(job.org) {
        return None;
    }
    let post = worker.log.load::<Post>(job.org, id.post()).state;
    let target = post.target(id).ok().filter(|target| target.is_due_for_removal(job.time(worker.now())))?;
    let delete_parts = async {
        check_channel(worker, job.org, target.channel)?;
        for (index, landed) in target.landed.iter().enumerate().rev() {
            note_lost_access(worker, job.org, target.channel, worker.delete(id, index, landed).await).await?;
        }
        Ok(())
    };
    let (result, jitter, policy) = (delete_parts.await, worker.dice.fraction(), PublishPolicy::default());
    let decide = |post: &Post, now| post.removed(id, target.landed.len(), &result, now, jitter, policy);
    worker.report(job.org, id.post(), decide).await.map(drop)
}

/// Nobody is told. The notice only ends the task.
async fn notify(worker: &Process, job: Job) -> Option<()> {
    let id = NoticeId::from(job.id);
    let topic = Topic::of(&worker.log.at(id.source()).record).ok()??;
    let news = News { topic, org: job.org, source: id.source(), at: job.at };
    worker
        .transact(async |tx| {
            let notice = tx.load::<Notice>(job.org, id).await;
            if notice.version == 0 {
                tx.stage(&notice, vec![NoticeEvent::Issued { news, readers: Vec::new() }]);
            }
        })
        .await
}
