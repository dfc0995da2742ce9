//! Who may manage the relay, and what the things that they manage have in common.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::VariantArray;

use super::credentials::CredentialId;
use crate::{Actor, Refusal, Time, TypedId};

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    strum::Display,
    strum::EnumString,
    strum::VariantArray,
    strum::VariantNames,
)]
#[strum(ascii_case_insensitive)]
pub enum Scope {
    #[strum(serialize = "audit:read")]
    AuditRead,
    #[strum(serialize = "creds:read")]
    CredentialsRead,
    #[strum(serialize = "creds:write")]
    CredentialsWrite,
    #[strum(serialize = "gc:read")]
    GatewaysRead,
    #[strum(serialize = "gc:write")]
    GatewaysWrite,
    #[strum(serialize = "platforms:read")]
    PlatformsRead,
    #[strum(serialize = "platforms:write")]
    PlatformsWrite,
    #[strum(serialize = "stats:publications:read")]
    StatsRead,
    #[strum(serialize = "stats:publications:reasons")]
    StatsReasons,
}

pub type Scopes = BTreeSet<Scope>;

impl Scope {
    pub fn all() -> Scopes {
        Self::VARIANTS.iter().copied().collect()
    }

    /// The scope that must be held with this one.
    pub fn needs(self) -> Option<Self> {
        match self {
            Self::CredentialsWrite => Some(Self::CredentialsRead),
            Self::GatewaysWrite => Some(Self::GatewaysRead),
            Self::PlatformsWrite => Some(Self::PlatformsRead),
            Self::StatsReasons => Some(Self::StatsRead),
            _ => None,
        }
    }
}

impl Serialize for Scope {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Scope {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::parse::by_name(deserializer)
    }
}

pub fn is_administrator(scopes: &Scopes) -> bool {
    scopes.len() == Scope::VARIANTS.len()
}

/// Whoever is asking.
#[derive(Clone, Debug, PartialEq)]
pub struct Admin {
    /// `None` on the command line.
    pub username: Option<String>,
    pub scopes: Scopes,
}

impl Admin {
    pub fn operator() -> Self {
        Self { username: None, scopes: Scope::all() }
    }

    pub fn is_operator(&self) -> bool {
        self.username.is_none()
    }

    /// A credential is a key to the relay's org, so the log names it as one.
    pub fn actor(&self) -> Actor {
        self.username
            .as_deref()
            .map_or(Actor::Operator, |name| Actor::Key(CredentialId::of(name).uuid().into()))
    }

    pub fn holds(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope)
    }

    pub fn require(&self, scope: Scope) -> Result<(), Refusal> {
        if self.holds(scope) {
            return Ok(());
        }
        Err(Refusal::forbidden("missing_scope", format!("This needs the scope `{scope}`.")))
    }

    pub fn require_administrator(&self) -> Result<(), Refusal> {
        if is_administrator(&self.scopes) {
            return Ok(());
        }
        Err(Refusal::forbidden("missing_scope", "This needs an administrator, who holds every scope."))
    }
}

/// Which revision of a thing the caller means to change: its `If-Match`.
#[derive(Clone, Debug, PartialEq)]
pub enum Expected {
    Unstated,
    Any,
    OneOf(Vec<u64>),
}

impl Expected {
    pub const UNSTATED: &'static str = "precondition_required";
    pub const STALE: &'static str = "precondition_failed";

    pub fn check(&self, revision: u64) -> Result<(), Refusal> {
        match self {
            Self::Unstated => Err(Refusal::conflict(Self::UNSTATED, "Send the resource's ETag in If-Match.")),
            Self::OneOf(revisions) if !revisions.contains(&revision) => {
                Err(Refusal::conflict(Self::STALE, "It has changed since that ETag. Read it again."))
            }
            _ => Ok(()),
        }
    }
}

/// Who made a thing and who last changed it. `None` is the command line.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Stamps {
    pub created_at: Time,
    pub created_by: Option<String>,
    pub updated_at: Time,
    pub updated_by: Option<String>,
}

impl Stamps {
    pub fn new(by: &Option<String>, at: Time) -> Self {
        Self { created_at: at, created_by: by.clone(), updated_at: at, updated_by: by.clone() }
    }

    pub fn touch(&mut self, by: &Option<String>, at: Time) {
        (self.updated_at, self.updated_by) = (at, by.clone());
    }
}
