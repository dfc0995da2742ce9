//! One round of readings on one channel.

use std::time::Duration;

use crier_domain::agenda::Job;
use crier_domain::attempt::{Class, Failure};
use crier_domain::channels::{Channel, ChannelStatus};
use crier_domain::directory::Row;
use crier_domain::engagement::{Counts, DueTarget, Readings, ReadingsEvent, ReadingsId, Round};
use crier_domain::posts::Cause;
use crier_domain::{Refusal, Time};
use crier_platforms::CallError;

use crate::channels::Line;
use crate::{App, Result};

/// Short enough that a round is recorded before its job is issued again.
const CALL_TIMEOUT: Duration = Duration::from_secs(8);
/// The most targets of a deleted channel that one round closes.
const CLOSED_PER_ROUND: usize = 1000;

impl App {
    pub(crate) async fn read_engagement(&self, job: Job) -> Result<()> {
        let id = ReadingsId::from(job.id);
        let before = self.log.load::<Readings>(job.org, id).await?;
        if job.at <= before.state.answered_at {
            return Ok(());
        }
        let events = match self.take_round(job).await {
            Ok(events) => events,
            // Left unanswered, the job would keep its place among the background calls.
            Err(refusal) => vec![self.put_off(&refusal)],
        };
        // Of two workers with the same job, only the first is recorded.
        let record = move |now: &crier_log::Loaded<Readings>, _| {
            Ok((if now.version == before.version { events.clone() } else { vec![] }, ()))
        };
        self.log.execute(job.org, id, record).await.map(drop)
    }

    fn put_off(&self, refusal: &Refusal) -> ReadingsEvent {
        tracing::warn!(error = %refusal, "engagement readings are put off");
        ReadingsEvent::Deferred {
            until: Time::now() + self.settings.scheduling.readings.reach(),
            cause: Cause::new(refusal.code(), "Crier could not find out which posts are due for a reading."),
        }
    }

    async fn take_round(&self, job: Job) -> Result<Vec<ReadingsEvent>> {
        let (id, schedule) = (ReadingsId::from(job.id).channel(), &self.settings.scheduling.readings);
        let mut round = Round::new(Time::now(), self.log.end().await?);
        self.directory.reach(round.seen).await?;
        self.projections.reach(self.log.identity(), round.seen).await?;

        let Some(channel) = self.directory.read().channels.get(job.org, id).cloned() else {
            let open = self.projections.next_to_read(job.org, id, schedule, CLOSED_PER_ROUND + 1).await?;
            round.close(&open, CLOSED_PER_ROUND);
            return Ok(vec![ReadingsEvent::Taken(round)]);
        };
        let most_parts = crate::channels::connector(channel.mode, channel.platform)?.engagement_per_round();
        let open = self.projections.next_to_read(job.org, id, schedule, most_parts + 1).await?;
        let now = job.time(Time::now());
        let (due, later) = schedule.split_due(&open, most_parts, now);
        let result = self.ask_for_counts(&channel, due).await;
        Ok(round.finish(due, later, result, channel.mode, schedule, now))
    }

    /// The counts of every part of `due`, in order.
    async fn ask_for_counts(
        &self,
        channel: &Row<Channel>,
        due: &[DueTarget],
    ) -> Result<Vec<Option<Counts>>, Failure> {
        if due.is_empty() {
            return Ok(Vec::new());
        }
        if channel.status != ChannelStatus::Active {
            return Err(Failure::new(
                Class::AuthRevoked,
                "channel_inactive",
                format!("The channel's status is {}.", channel.status),
            ));
        }
        let ids: Vec<&str> = due.iter().flat_map(|target| &target.parts).map(String::as_str).collect();
        let deadline = Time::now() + CALL_TIMEOUT;
        let mut line = Line::open(self, channel.org, channel.id).await?;
        loop {
            match line.connector.engagement(&line.access(deadline), channel.platform, &ids).await {
                Ok(counts) => return Ok(counts),
                // A token that may post but not read is refused here. That must not stop the channel.
                Err(CallError::Failed(failure)) => return Err(failure),
                Err(error) => line.recover(error, deadline).await?,
            }
        }
    }
}
