//! A publication is the permanent record of a relayed message, and by design leads to nothing else. The
//! submission has the attempts, for a week.

use std::sync::Arc;

use anyhow::Result;
use crier_app::App;
use crier_domain::Record;
use crier_domain::relay::publication::{Publication, Status};
use crier_domain::relay::submission::{Stage, Submission, SubmissionEvent};

use super::{Explanation, paused, plain, when};

/// Says whether the records are the relay's. `records` is not empty.
pub fn explain(app: &App, records: &[Arc<Record>], out: &mut Explanation) -> Result<bool> {
    if records[0].is::<Publication>() {
        publication(records, out)?;
    } else if records[0].is::<Submission>() {
        submission(app, records, out)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn outcome(status: Status, reason: Option<&str>) -> String {
    let what = match status {
        Status::Published => "The adapter published it",
        Status::Failed => "It failed, and nothing was sent",
        Status::Rejected => "The policy for offline payloads refused it",
        Status::Unknown => "The attempt has no clear result",
    };
    reason.map_or(what.into(), |reason| format!("{what} [{reason}]"))
}

fn outlook(status: Status) -> String {
    match status {
        Status::Published => "Nothing more.",
        Status::Failed | Status::Rejected => "Nothing, unless the sender submits it again, which is safe.",
        Status::Unknown => {
            "It may be on the platform, so it is never sent again. A late success is still recorded."
        }
    }
    .into()
}

fn publication(records: &[Arc<Record>], out: &mut Explanation) -> Result<()> {
    let mut state = Publication::default();
    for record in records {
        state = record.state()?;
        out.step(record, outcome(state.status, state.reason.as_deref()));
    }
    out.fact("Status", state.status);
    out.fact("Platform", state.platform.as_deref().unwrap_or("not known"));
    let country = state.country.as_deref().unwrap_or("an unknown country");
    out.fact(
        "Came",
        format!("by {} from {country}; the sender and the text are never recorded", state.transport),
    );
    out.next.push(outlook(state.status));
    Ok(())
}

fn submission(app: &App, records: &[Arc<Record>], out: &mut Explanation) -> Result<()> {
    use SubmissionEvent::*;
    let mut state = Submission::default();
    for record in records {
        state = record.state()?;
        for entry in &record.entries {
            let what = match record.event::<Submission>(entry)? {
                Received(received) => {
                    format!(
                        "Received by {}, in {} frame(s)",
                        received.arrival.transport,
                        received.frames.len()
                    )
                }
                AttemptStarted(attempt) => format!("Attempt {} on {} started", attempt.id, attempt.platform),
                Deferred { until, .. } => format!("Nothing was sent; to be tried again at {until}"),
                Published { .. } => "The platform has it, and its one-time key is to be erased".into(),
                Finished(end) => outcome(end.status, end.reason.as_deref()),
                _ => plain(record, entry),
            };
            out.step(record, what);
        }
    }
    match state.stage {
        Stage::Queued { due } => {
            out.next.push(format!("An attempt is due at {}.", when(due)));
            out.next.extend(app.directory.read().publishing().pause_of(None).map(paused));
        }
        Stage::Publishing(attempt) => {
            out.next.push(format!("With no result by {}, its outcome is unknown.", when(attempt.lost_at)));
        }
        Stage::Spending { .. } => out.next.push("Its one-time key is erased.".into()),
        Stage::Finished(end) => out.next.push(outlook(end.status)),
        Stage::Absent => {}
    }
    Ok(())
}
