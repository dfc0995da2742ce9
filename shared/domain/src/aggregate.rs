//! What the log needs to know of the things that it stores, and of those that read it.

use std::fmt;
use std::str::FromStr;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::ids::{BadId, KeyId, OperatorKeyId, TypedId, UserId};
use crate::record::{Record, Unreadable};
use crate::time::Time;

/// A thing with a subject of its own in the log. Each of its messages holds the events of one
/// command and the state after them, so loading it takes one read.
///
/// The state and the events are a storage format. Add fields with a serde default; for any other
/// change raise `FORMAT`, and keep reading the old one.
pub trait Aggregate: Default + Clone + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Its token in subjects and event types.
    const KIND: &'static str;
    const FORMAT: u32 = 1;

    type Id: TypedId;
    /// An enum in serde's default representation, with `rename_all = "snake_case"`.
    type Event: Serialize + DeserializeOwned + Send + Sync + 'static;

    fn evolve(&mut self, event: &Self::Event, at: Time);

    /// `None` for what both modes share, such as a brand.
    fn mode(&self) -> Option<Mode> {
        None
    }

    /// Whether this event holds bulky data that the state leaves out, such as a post's text. Later
    /// messages point to the latest such event.
    fn is_anchor(_event: &Self::Event) -> bool {
        false
    }
}

/// Something folded from the whole log, in order, and saved in snapshots.
///
/// Snapshots are postcard, so fields cannot be skipped, flattened or untagged.
pub trait View: Default + Serialize + DeserializeOwned + Send + Sync + 'static {
    /// Names its snapshots. Raise the number in it when the shape or the fold changes.
    const NAME: &'static str;

    /// Whether a message of this kind that cannot be read must stop the view.
    fn folds(kind: &str) -> bool;

    /// On an error the view is unchanged.
    fn apply(&mut self, record: &Record) -> Result<(), Unreadable>;
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Mode {
    #[default]
    Test,
    Live,
}

impl Mode {
    pub fn from_livemode(livemode: bool) -> Self {
        if livemode { Self::Live } else { Self::Test }
    }

    pub fn is_live(self) -> bool {
        self == Self::Live
    }
}

/// Who caused a message.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Actor {
    /// Crier itself: a worker, or a door that takes no credential.
    #[default]
    System,
    /// Someone with access to the install, through the command line.
    Operator,
    Key(KeyId),
    User(UserId),
    OperatorKey(OperatorKeyId),
}

impl fmt::Display for Actor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::System => f.write_str("system"),
            Self::Operator => f.write_str("operator"),
            Self::Key(id) => id.fmt(f),
            Self::User(id) => id.fmt(f),
            Self::OperatorKey(id) => id.fmt(f),
        }
    }
}

impl FromStr for Actor {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        match text {
            "system" => Ok(Self::System),
            "operator" => Ok(Self::Operator),
            id => (id.parse().map(Self::Key))
                .or_else(|_| id.parse().map(Self::User))
                .or_else(|_| id.parse().map(Self::OperatorKey)),
        }
    }
}

impl Serialize for Actor {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Actor {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::parse::from_str(deserializer, "an actor")
    }
}

/// What a decider returns: the events to append, which are none if there is nothing to do.
pub type Decision<A> = Result<Vec<<A as Aggregate>::Event>, crate::Refusal>;
