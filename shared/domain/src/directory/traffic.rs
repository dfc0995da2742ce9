//! Whether one org has the log to itself.

use crate::ids::OrgId;
use crate::posts::Post;
use crate::relay::submission::Submission;
use crate::time::MINUTE;
use crate::{Record, Time};

#[derive(Default)]
pub struct Traffic {
    latest: Option<OrgId>,
    /// When one org's post or SMS last followed another's.
    turned_at: Option<Time>,
}

impl Traffic {
    pub(super) fn apply(&mut self, record: &Record) {
        if record.is::<Post>() || record.is::<Submission>() {
            self.note(record.org, record.time);
        }
    }

    fn note(&mut self, org: OrgId, at: Time) {
        if self.latest.replace(org).is_some_and(|before| before != org) {
            self.turned_at = Some(at);
        }
    }

    pub fn is_shared(&self, now: Time) -> bool {
        self.turned_at.is_some_and(|at| now < at + MINUTE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::TypedId;

    #[test]
    fn the_log_is_shared_for_a_minute_after_another_org_has_used_it() {
        let (mut traffic, busy, start) = (Traffic::default(), OrgId::generate(), Time::default());
        traffic.note(busy, start);
        traffic.note(busy, start);
        assert!(!traffic.is_shared(start));

        traffic.note(OrgId::generate(), start);
        traffic.note(busy, start);
        traffic.note(busy, start + MINUTE / 2);
        assert!(traffic.is_shared(start + MINUTE / 2) && !traffic.is_shared(start + MINUTE));
    }
}
