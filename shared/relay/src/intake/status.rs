//! What a gateway can learn from the id that it was given. It comes from the log, not from Postgres.

use crier_domain::Refusal;
use crier_domain::relay::group::{Group, GroupId};
use crier_domain::relay::publication::{Outcome, Reason};
use crier_domain::relay::submission::{Stage, Submission, SubmissionId};
use serde::Serialize;

use crate::{Relay, Result};

/// Anyone may submit a frame, so these look alike: otherwise they would tell which accounts exist,
/// and which keys each has used.
const UNDECRYPTABLE: [Reason; 3] =
    [Reason::TokenNotFound, Reason::KeyUnavailable, Reason::TokenVerificationFailed];

#[derive(Debug, Serialize)]
pub struct Progress {
    pub id: SubmissionId,
    /// `receiving`, `expired`, `queued`, `publishing`, or an outcome's status.
    pub status: &'static str,
    pub reason: Option<String>,
}

impl Relay {
    pub async fn progress(&self, id: SubmissionId) -> Result<Progress> {
        let (org, log) = (self.org, &self.app.log);
        // A message is stored before its group lets go of it, so in this order one of the two has it.
        let group = log.load::<Group>(org, GroupId::of(id)).await?;
        let group = Some(group).filter(|group| group.exists() && group.state.submission == id);
        let (status, reason) = match (log.load::<Submission>(org, id).await?.state.stage, group) {
            (Stage::Queued { .. }, _) => ("queued", None),
            (Stage::Publishing(_) | Stage::Spending { .. }, _) => ("publishing", None),
            (Stage::Finished(outcome), Some(group))
                if outcome.sent_nothing() && group.state.awaits_join() =>
            {
                ("queued", None)
            }
            (Stage::Finished(Outcome { status, reason }), _) => (status.into(), reason.map(disclose)),
            (Stage::Absent, Some(group)) if group.state.awaits_join() => ("queued", None),
            (Stage::Absent, Some(group)) if group.state.pieces.is_empty() => ("expired", None),
            (Stage::Absent, Some(_)) => ("receiving", None),
            (Stage::Absent, None) => return Err(Refusal::not_found("submission", id)),
        };
        Ok(Progress { id, status, reason })
    }
}

fn disclose(reason: String) -> String {
    if UNDECRYPTABLE.map(<&str>::from).contains(&reason.as_str()) { "undecryptable".into() } else { reason }
}
