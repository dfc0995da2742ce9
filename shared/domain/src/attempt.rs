//! What a call to a platform can come to. Every door's publishing shares these outcomes.

use serde::{Deserialize, Serialize};

use crate::platform::Platform;
use crate::time::Time;

/// A part of a post that the platform is known to hold.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Landed {
    /// The platform's name for it.
    pub id: String,
    /// What else a reply to it must quote, such as Bluesky's content hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub permalink: Option<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    strum::IntoStaticStr,
    strum::VariantArray,
    utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Class {
    /// Nothing was posted, and the platform asks for a pause.
    RateLimited,
    /// Nothing was posted, and the same call may work later.
    Transient,
    /// Nothing was posted, and the channel's credentials no longer work.
    AuthRevoked,
    /// Nothing was posted, and the platform will never take it.
    Rejected,
    /// The request left, and no clear answer came back. The platform may have the post.
    Uncertain,
    /// An answer that Crier cannot place. It is treated like `Uncertain`.
    Unknown,
}

impl Class {
    pub fn may_be_live(self) -> bool {
        matches!(self, Self::Uncertain | Self::Unknown)
    }
}

/// Why a call did not succeed. It goes into the log, so it never holds a secret or a URL with one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    pub class: Class,
    pub code: String,
    pub message: String,
    /// When the platform said to come back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Time>,
}

impl Failure {
    pub const MAX_MESSAGE_BYTES: usize = 300;
    /// The code of a failure after which the media must be uploaded again.
    pub const UPLOAD_EXPIRED: &str = "upload_expired";

    /// Platforms write part of the message, so it is cut to size and cleared of control characters.
    pub fn new(class: Class, code: &'static str, message: impl AsRef<str>) -> Self {
        let message = message.as_ref();
        let message = &message[..message.floor_char_boundary(Self::MAX_MESSAGE_BYTES)];
        Self { class, code: code.into(), message: message.replace(char::is_control, " "), retry_at: None }
    }

    /// The message for a platform's error. `said` is its reason, in which it may have repeated one of the
    /// request's `secrets`.
    pub fn quote(status: u16, said: &str, secrets: &[&str]) -> String {
        let secrets = secrets.iter().filter(|secret| !secret.is_empty());
        match secrets.fold(said.to_owned(), |said, secret| said.replace(secret, "…")) {
            said if said.is_empty() => format!("The platform answered {status}."),
            said => format!("The platform answered {status}: {said}"),
        }
    }

    /// What an attempt comes to if it is still open past its time.
    pub fn worker_lost(was_sending: bool) -> Self {
        let class = if was_sending { Class::Uncertain } else { Class::Transient };
        Self::new(class, "worker_lost", "The worker stopped before it recorded a result.")
    }

    pub fn retry_at(self, retry_at: Option<Time>) -> Self {
        Self { retry_at, ..self }
    }
}

/// How a platform can tell whether it holds a post whose reply was lost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Settlement {
    /// The client names the post, so "not found" is proof and a repeat cannot double it.
    ByName,
    /// The post is committed by a handle that is recorded first, and the platform says what became of
    /// that. Without the handle, this is no more than `BySearch`.
    ByHandle,
    /// The account's posts can be searched. Finding none proves nothing.
    BySearch,
    /// It cannot, so a person must look.
    ByPerson,
}

impl Platform {
    pub fn settlement(self) -> Settlement {
        match self {
            Self::Bluesky => Settlement::ByName,
            Self::Threads | Self::Instagram | Self::Youtube | Self::Tiktok => Settlement::ByHandle,
            Self::Facebook | Self::LinkedinPages => Settlement::BySearch,
            Self::Mastodon | Self::Gab | Self::X | Self::Pinterest | Self::Slack => Settlement::BySearch,
            _ => Settlement::ByPerson,
        }
    }
}
