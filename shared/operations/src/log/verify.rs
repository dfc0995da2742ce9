//! Checks that each aggregate's messages form an unbroken chain.

use std::collections::BTreeMap;

use crier_domain::ids::{CommandId, Uuid};
use crier_domain::relay::adapter_jobs::AdapterJob;
use crier_domain::relay::group::Group;
use crier_domain::relay::submission::Submission;
use crier_domain::relay::upkeep::Upkeep;
use crier_domain::{Aggregate, Record, TypedId};
use crier_log::Position;

use super::Read;
use crate::terminal::safe;

/// Their messages carry a TTL, so a chain may have lost any of them.
const EXPIRING_KINDS: [&str; 4] = [Submission::KIND, Group::KIND, AdapterJob::KIND, Upkeep::KIND];

/// Is given the log from its start, in order.
#[derive(Default)]
pub struct Verifier {
    /// By a digest of the subject, which is a fifth of its size.
    chains: BTreeMap<Uuid, Link>,
    pub messages: u64,
}

#[derive(Clone, Copy, Default)]
struct Link {
    version: u64,
    position: Position,
    anchor: Position,
}

impl Verifier {
    pub fn aggregates(&self) -> usize {
        self.chains.len()
    }

    /// What is wrong with this message, if anything.
    pub fn check(&mut self, read: &Read) -> Option<String> {
        self.messages += 1;
        match read {
            Err(error) => Some(safe(&error.to_string())),
            // A series has no chain.
            Ok(record) if record.version == 0 || EXPIRING_KINDS.contains(&record.kind.as_str()) => None,
            Ok(record) => {
                let fault = self.link(record)?;
                Some(format!("{} at position {}: {fault}", safe(&record.subject), record.position))
            }
        }
    }

    fn link(&mut self, record: &Record) -> Option<String> {
        let &Record { version, position, previous, anchor, .. } = record;
        let key = CommandId::derive(&[record.subject.as_bytes()]).uuid();
        let last = self.chains.insert(key, Link { version, position, anchor }).unwrap_or_default();
        let expected = last.version.saturating_add(1);
        if version > expected {
            let missing = match version - 1 {
                only if only == expected => format!("version {only} is"),
                latest => format!("versions {expected} to {latest} are"),
            };
            Some(format!("{missing} missing; it names position {previous} as the one before it"))
        } else if version < expected {
            Some(format!(
                "version {version} comes after version {} at position {}",
                last.version, last.position
            ))
        } else if previous != last.position {
            Some(format!("it names position {previous} as the one before it, which is at {}", last.position))
        } else if anchor != position && anchor != last.anchor {
            Some(format!("it points to position {anchor} for its content, which is at {}", last.anchor))
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use crier_domain::Time;
    use crier_domain::ids::OrgId;
    use crier_domain::orgs::Org;
    use crier_domain::record::{Draft, Origin, subject};

    use super::*;

    /// Each message is its position, its version and the position that it names as the previous.
    fn faults(messages: &[(Position, u64, Position)]) -> Vec<String> {
        let (mut verifier, org) = (Verifier::default(), OrgId::generate());
        let check = |&(position, version, previous)| {
            let (state, origin, command) = (&Org::default(), &Origin::default(), CommandId::generate());
            let draft = Draft {
                org,
                id: org,
                events: &[],
                state,
                version,
                previous,
                anchor: 0,
                command,
                time: Time::now(),
                origin,
            };
            verifier.check(&Record::decode(position, &subject::<Org>(org, org), draft.encode()).map(Arc::new))
        };
        messages.iter().filter_map(check).collect()
    }

    #[test]
    fn a_whole_chain_and_a_series_pass() {
        assert_eq!(faults(&[(3, 1, 0), (7, 2, 3), (8, 3, 7)]), [""; 0]);
        assert_eq!(faults(&[(3, 0, 0), (7, 0, 0)]), [""; 0]);
    }

    #[test]
    fn each_break_is_named_once() {
        for (messages, words) in [
            ([(3, 1, 0), (8, 3, 7), (9, 4, 8)], "version 2 is missing"),
            ([(7, 3, 3), (8, 4, 7), (9, 5, 8)], "versions 1 to 2 are missing"),
            ([(3, 1, 0), (7, 1, 0), (8, 2, 7)], "comes after version 1"),
            ([(3, 1, 0), (7, 2, 4), (8, 3, 7)], "which is at 3"),
        ] {
            assert!(matches!(&faults(&messages)[..], [fault] if fault.contains(words)), "{words}");
        }
    }
}
