//! The permanent record of what became of a relayed message. It names no sender, account or
//! submission, and has nothing in common with another message's record.

use serde::{Deserialize, Serialize};

use crate::record::Unreadable;
use crate::{Aggregate, Mode, Record, Time, typed_id};

typed_id!(PublicationId, "pub");

/// The door that a message came through. RelaySMS calls it the protocol.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Transport {
    #[default]
    Https,
    Smtp,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Published,
    /// Nothing was sent, and the same payload may be submitted again.
    Failed,
    /// The policy for offline payloads refused it.
    Rejected,
    /// The platform may have it, so it is never sent again.
    #[default]
    Unknown,
}

/// Why a message went no further. An adapter's failures have names of their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Reason {
    PayloadMalformed,
    /// No enabled adapter can publish it.
    PayloadNotSupported,
    /// No worker ran for as long as ciphertexts are kept.
    PayloadExpired,
    ProtocolNotAllowed,
    OfflineTagMissing,
    OfflineTagInvalid,
    TokenNotFound,
    KeyUnavailable,
    TokenVerificationFailed,
    /// The adapter could not be started for as long as a message is retried.
    AdapterUnavailable,
    /// The worker died between claiming the attempt and recording its result.
    AttemptLost,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub status: Status,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Outcome {
    pub const PUBLISHED: Self = Self { status: Status::Published, reason: None };

    pub fn new(status: Status, reason: &str) -> Self {
        Self { status, reason: Some(reason.into()) }
    }

    /// Whether it is certain that nothing reached the platform.
    pub fn sent_nothing(&self) -> bool {
        matches!(self.status, Status::Failed | Status::Rejected)
    }
}

impl From<Reason> for Outcome {
    fn from(reason: Reason) -> Self {
        let status = match reason {
            Reason::ProtocolNotAllowed | Reason::OfflineTagMissing | Reason::OfflineTagInvalid => {
                Status::Rejected
            }
            Reason::AttemptLost => Status::Unknown,
            _ => Status::Failed,
        };
        Self::new(status, reason.into())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Publication {
    pub status: Status,
    pub platform: Option<String>,
    pub transport: Transport,
    /// ISO 3166-1 alpha-2.
    pub country: Option<String>,
    pub reason: Option<String>,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub platform: Option<String>,
    pub transport: Transport,
    pub country: Option<String>,
    pub reason: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PublicationEvent {
    Published(Facts),
    Failed(Facts),
    Rejected(Facts),
    Unknown(Facts),
}

impl Publication {
    /// Once recorded, it changes only when a success comes in after it was declared unknown.
    pub fn record(&self, status: Status, facts: Facts) -> Vec<PublicationEvent> {
        let late_success = self.status == Status::Unknown && status == Status::Published;
        if self.is_recorded() && !late_success {
            return Vec::new();
        }
        vec![match status {
            Status::Published => PublicationEvent::Published(facts),
            Status::Failed => PublicationEvent::Failed(facts),
            Status::Rejected => PublicationEvent::Rejected(facts),
            Status::Unknown => PublicationEvent::Unknown(facts),
        }]
    }

    fn is_recorded(&self) -> bool {
        self.created_at != Time::default()
    }
}

impl Aggregate for Publication {
    const KIND: &'static str = "publication";
    type Id = PublicationId;
    type Event = PublicationEvent;

    fn evolve(&mut self, event: &PublicationEvent, at: Time) {
        let (status, facts) = match event {
            PublicationEvent::Published(facts) => (Status::Published, facts),
            PublicationEvent::Failed(facts) => (Status::Failed, facts),
            PublicationEvent::Rejected(facts) => (Status::Rejected, facts),
            PublicationEvent::Unknown(facts) => (Status::Unknown, facts),
        };
        let Facts { platform, transport, country, reason } = facts.clone();
        let created_at = if self.is_recorded() { self.created_at } else { at };
        *self = Self { status, platform, transport, country, reason, created_at };
    }

    fn mode(&self) -> Option<Mode> {
        Some(Mode::Live)
    }
}

/// A publication as its webhooks show it.
#[derive(Serialize)]
pub struct PublicationView {
    id: PublicationId,
    object: &'static str,
    version: u64,
    #[serde(flatten)]
    publication: Publication,
}

impl PublicationView {
    pub fn of(record: &Record) -> Result<Self, Unreadable> {
        Ok(Self {
            id: record.id.into(),
            object: Publication::KIND,
            version: record.version,
            publication: record.state()?,
        })
    }
}
