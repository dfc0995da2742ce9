//! Stores one commit, and finds out what became of it when the acknowledgement is lost.

use std::sync::Arc;
use std::time::Duration;

use crier_domain::{Record, Refusal};
use tokio::time::{Instant, sleep, timeout_at};

use crate::commit::{Commit, Outcome};
use crate::link::{Failure, RETRY_PAUSE, UNAVAILABLE};
use crate::store::Query;
use crate::{Log, Position};

pub enum Appended {
    /// The position of the commit's first message.
    At(Position),
    /// It is not stored, and never will be.
    Conflict,
    NotSent(Failure),
    /// It may be stored, now or later.
    Unknown(Refusal),
}

impl Log {
    pub(crate) async fn append(&self, commit: &Arc<Commit>, patience: Duration) -> Appended {
        if let Err(failure) = self.0.link.check() {
            return Appended::NotSent(failure);
        }
        let mut cause = Failure::Silent;
        let exchange = async {
            match self.0.committer.submit(commit.clone()).await {
                Outcome::Stored(position) => return Appended::At(position),
                Outcome::Conflict => return Appended::Conflict,
                Outcome::NotSent(failure) => return Appended::NotSent(failure),
                Outcome::Unknown(failure) => cause = failure,
            }
            // The guards let at most one copy in, so sending the same bytes again is safe.
            loop {
                sleep(RETRY_PAUSE).await;
                match self.0.committer.submit(commit.clone()).await {
                    Outcome::Stored(position) => return Appended::At(position),
                    Outcome::NotSent(failure) | Outcome::Unknown(failure) => cause = failure,
                    Outcome::Conflict => match self.find_winner(commit).await {
                        Ok(Some(appended)) => return appended,
                        Ok(None) => {}
                        Err(failure) => cause = failure,
                    },
                }
            }
        };
        timeout_at(Instant::now() + patience, exchange).await.unwrap_or_else(|_| {
            tracing::warn!(%cause, command = %commit.command, "the log did not confirm an append");
            Appended::Unknown(Refusal::unavailable(
                UNAVAILABLE,
                format!(
                    "The event log did not confirm the change: {cause}. It may have been stored. \
                     A retry is safe if the request has an Idempotency-Key."
                ),
            ))
        })
    }

    /// Whose message took the place that `commit` asked for; `None` while nobody's has.
    async fn find_winner(&self, commit: &Commit) -> Result<Option<Appended>, Failure> {
        for (index, subject, expected) in commit.guards() {
            let last = self.0.store.get_once(Query::Last { last_by_subj: subject }).await?;
            if last.map_or(0, |stored| stored.sequence) == expected {
                continue;
            }
            let next =
                self.0.store.get_once(Query::Next { seq: expected + 1, next_by_subj: subject }).await?;
            let winner = next.and_then(|next| Record::decode(next.sequence, subject, next.payload).ok());
            return Ok(Some(match winner {
                Some(winner) if winner.command == commit.command => {
                    Appended::At(winner.position - index as u64)
                }
                _ => Appended::Conflict,
            }));
        }
        Ok(None)
    }
}
