//! Empties one folder, for as long as it is polled.

use std::collections::HashMap;
use std::convert::Infallible;
use std::time::Duration;

use async_imap::types::Uid;
use futures::future::join_all;
use tokio::time::Instant;

use crate::{Declined, Mailbox};

const BATCH: usize = 16;
/// Also how soon a dead connection is noticed.
const LONGEST_IDLE: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

fn longer(pause: Duration) -> Duration {
    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
}

pub async fn watch(mailbox: &Mailbox, name: &str) {
    let mut pause = Duration::ZERO;
    loop {
        let Err(error) = drain(mailbox, name, &mut pause).await;
        pause = longer(pause);
        tracing::warn!(folder = name, ?pause, "cannot read the mailbox: {error:#}");
        tokio::time::sleep(pause).await;
    }
}

/// Mail that could not be stored yet waits longer each time, so that it never holds up new mail.
#[derive(Clone, Copy)]
struct Deferred {
    until: Instant,
    pause: Duration,
}

async fn drain(mailbox: &Mailbox, name: &str, pause: &mut Duration) -> anyhow::Result<Infallible> {
    let mut folder = mailbox.server.open(&mailbox.settings, name).await?;
    tracing::info!(folder = name, "reading the mailbox");
    let mut deferred: HashMap<Uid, Deferred> = HashMap::new();
    loop {
        let mut unseen = folder.unseen().await?;
        deferred.retain(|uid, _| unseen.binary_search(uid).is_ok());
        unseen.retain(|uid| deferred.get(uid).is_none_or(|mail| mail.until <= Instant::now()));
        unseen.sort_by_key(|uid| deferred.contains_key(uid));
        for batch in unseen.chunks(BATCH) {
            let mails = folder.fetch(batch).await?;
            let outcomes = join_all(mails.iter().map(|(_, raw)| mailbox.take(raw))).await;
            let mut finished = Vec::new();
            for ((uid, _), outcome) in mails.iter().zip(outcomes) {
                match outcome {
                    Ok(()) => finished.push(*uid),
                    Err(Declined::ForGood(why)) => {
                        tracing::warn!(folder = name, why, "refused a mail");
                        finished.push(*uid);
                    }
                    Err(Declined::ForNow(why)) => tracing::warn!(folder = name, why, "left a mail for later"),
                }
            }
            folder.delete(&finished).await?;
            mailbox.show_life();
            // Those that are gone are forgotten at the next search.
            for uid in batch {
                let pause = longer(deferred.get(uid).map_or(Duration::ZERO, |mail| mail.pause));
                deferred.insert(*uid, Deferred { until: Instant::now() + pause, pause });
            }
        }
        *pause = Duration::ZERO;
        mailbox.show_life();
        if unseen.is_empty() {
            let next =
                deferred.values().map(|mail| mail.until.saturating_duration_since(Instant::now())).min();
            folder = folder.wait(next.unwrap_or(LONGEST_IDLE).min(LONGEST_IDLE)).await?;
        }
    }
}
