//! How each member wants to hear of each topic.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Topic;
use crate::directory::Listed;
use crate::members::MemberId;
use crate::{Aggregate, Time};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::EnumString)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Delivery {
    Never,
    AtOnce,
    /// In one email at 08:00.
    Digest,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Choice {
    pub in_app: bool,
    pub email: Delivery,
}

/// Its id is the member's.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Preferences {
    chosen: BTreeMap<Topic, Choice>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PreferencesEvent {
    Chosen { topic: Topic, choice: Choice },
}

impl Aggregate for Preferences {
    const KIND: &'static str = "preferences";
    type Id = MemberId;
    type Event = PreferencesEvent;

    fn evolve(&mut self, &PreferencesEvent::Chosen { topic, choice }: &PreferencesEvent, _: Time) {
        self.chosen.insert(topic, choice);
    }
}

impl Listed for Preferences {}

impl Preferences {
    pub fn of(&self, topic: Topic) -> Choice {
        let is_quiet = matches!(topic, Topic::TargetFailed | Topic::MemberJoined);
        let usual = Choice { in_app: true, email: if is_quiet { Delivery::Never } else { Delivery::AtOnce } };
        self.chosen.get(&topic).copied().unwrap_or(usual)
    }

    pub fn choose(&self, choices: impl IntoIterator<Item = (Topic, Choice)>) -> Vec<PreferencesEvent> {
        let is_change =
            |(topic, choice): &(Topic, Choice)| Topic::OF_ORG.contains(topic) && self.of(*topic) != *choice;
        choices
            .into_iter()
            .filter(is_change)
            .map(|(topic, choice)| PreferencesEvent::Chosen { topic, choice })
            .collect()
    }
}
