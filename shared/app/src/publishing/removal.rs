//! Deleting what a target has sent.

use crier_domain::Time;
use crier_domain::agenda::Job;
use crier_domain::attempt::Failure;
use crier_domain::ids::{OrgId, TargetId};
use crier_domain::posts::{Post, Target};

use crate::channels::Line;
use crate::{App, Result};

impl App {
    pub(crate) async fn remove(&self, job: Job, id: TargetId) -> Result<()> {
        self.directory.fresh().await?;
        let post = self.log.load::<Post>(job.org, id.post()).await?;
        let target = post.state.target(id)?;
        if !target.is_due_for_removal(job.time(Time::now())) {
            return Ok(());
        }
        let result = self.delete_parts(job.org, target).await;
        let (parts, jitter, policy) = (target.landed.len(), rand::random(), self.settings.publishing);
        self.report(job.org, id.post(), move |post: &Post, now| {
            post.removed(id, parts, &result, now, jitter, policy)
        })
        .await?;
        Ok(())
    }

    /// The last part first, so that a break never leaves replies without their start.
    async fn delete_parts(&self, org: OrgId, target: &Target) -> Result<(), Failure> {
        let mut line = Line::open(self, org, target.channel).await?;
        for landed in target.landed.iter().rev() {
            let deadline = Time::now() + self.settings.publishing.attempt_timeout;
            while let Err(error) = line.connector.delete(&line.access(deadline), landed).await {
                line.recover(error, deadline).await?;
            }
        }
        Ok(())
    }
}
