//! How much the relay has open, so that a door can refuse more without asking the log.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::group::Group;
use super::submission::Submission;
use crate::ids::Uuid;
use crate::record::Unreadable;
use crate::{Aggregate, Record};

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Backlog {
    submissions: HashSet<Uuid>,
    sender_of_group: HashMap<Uuid, Uuid>,
    groups_by_sender: HashMap<Uuid, usize>,
}

impl Backlog {
    pub fn folds(kind: &str) -> bool {
        kind == Submission::KIND || kind == Group::KIND
    }

    pub fn apply(&mut self, record: &Record) -> Result<(), Unreadable> {
        if record.is::<Submission>() {
            if record.state::<Submission>()?.is_open() {
                self.submissions.insert(record.id);
            } else {
                self.submissions.remove(&record.id);
            }
        } else if record.is::<Group>() {
            let group = record.state::<Group>()?;
            self.close(record.id);
            if !group.pieces.is_empty() {
                self.sender_of_group.insert(record.id, group.sender);
                *self.groups_by_sender.entry(group.sender).or_default() += 1;
            }
        }
        Ok(())
    }

    fn close(&mut self, group: Uuid) {
        let Some(sender) = self.sender_of_group.remove(&group) else { return };
        match self.groups_of(sender) {
            0 | 1 => self.groups_by_sender.remove(&sender),
            count => self.groups_by_sender.insert(sender, count - 1),
        };
    }

    /// Complete payloads with no outcome yet.
    pub fn submissions(&self) -> usize {
        self.submissions.len()
    }

    pub fn groups(&self) -> usize {
        self.sender_of_group.len()
    }

    pub fn groups_of(&self, sender: Uuid) -> usize {
        self.groups_by_sender.get(&sender).copied().unwrap_or(0)
    }
}
