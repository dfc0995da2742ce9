use serde::{Deserialize, Serialize};

use crate::agenda::{Plan, Planned, Task, Work};
use crate::directory::Listed;
use crate::events::{self, EventRef};
use crate::ids::{DeliveryId, EndpointId, SecretId};
use crate::record::Position;
use crate::secrets::{HoldsSecrets, Retired};
use crate::time::MINUTE;
use crate::{Aggregate, Mode, Problems, Time};

/// How many secrets may sign at once while rolls overlap.
pub const MAX_SIGNING_SECRETS: usize = 10;
/// The reason of an endpoint that its owner disabled.
pub const DISABLED_BY_REQUEST: &str = "It was disabled by request.";
const MAX_PATTERNS: usize = 100;

/// The event types that an endpoint wants.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter(pub Vec<String>);

impl Filter {
    pub fn everything() -> Self {
        Self(vec!["*".into()])
    }

    /// A pattern that takes in no type is refused, since a typing mistake would silently lose events.
    pub fn checked(typed: &[String], problems: &mut Problems) -> Self {
        if typed.is_empty() {
            problems.add("required", "enabled_events", "Name at least one event type, or `*` for all.");
        }
        problems.limit_count("enabled_events", typed.len(), MAX_PATTERNS);
        let mut patterns = Vec::new();
        for (index, typed) in typed.iter().take(MAX_PATTERNS).enumerate() {
            let pattern = typed.trim().to_lowercase();
            if !events::types().any(|ty| events::matches(&pattern, ty)) {
                let cause = format!("`{pattern}` is not an event type, a family such as `post.*`, or `*`.");
                problems.add("unknown_event_type", format!("enabled_events[{index}]"), cause);
            } else if !patterns.contains(&pattern) {
                patterns.push(pattern);
            }
        }
        Self(patterns)
    }

    pub fn takes(&self, ty: &str) -> bool {
        self.0.iter().any(|pattern| events::matches(pattern, ty))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Endpoint {
    pub mode: Mode,
    /// The URL is in the vault, since a path or query often holds a token.
    pub url: SecretId,
    pub host: String,
    pub description: String,
    pub filter: Filter,
    pub secret: SecretId,
    /// Secrets that were rolled, and until when each still signs.
    pub overlapping: Vec<(SecretId, Time)>,
    /// Why it gets no deliveries, if it gets none.
    pub disabled: Option<String>,
    pub retired: Retired,
    pub deleted: bool,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EndpointEvent {
    Created {
        mode: Mode,
        url: SecretId,
        host: String,
        description: String,
        filter: Filter,
        secret: SecretId,
    },
    Moved {
        url: SecretId,
        host: String,
    },
    Updated {
        description: String,
        filter: Filter,
    },
    SecretRolled {
        secret: SecretId,
        old_ones_end_at: Time,
    },
    Disabled {
        reason: String,
    },
    Enabled,
    ResendRequested {
        delivery: DeliveryId,
        event: EventRef,
    },
    /// Every event that the filter takes, from this position up to this message, is sent again.
    ReplayRequested {
        from: Position,
        since: Time,
    },
    Deleted,
    SecretsErased {
        secrets: Vec<SecretId>,
    },
}

impl Aggregate for Endpoint {
    const KIND: &'static str = "webhook_endpoint";
    type Id = EndpointId;
    type Event = EndpointEvent;

    fn evolve(&mut self, event: &EndpointEvent, at: Time) {
        match event.clone() {
            EndpointEvent::Created { mode, url, host, description, filter, secret } => {
                *self =
                    Self { mode, url, host, description, filter, secret, created_at: at, ..Self::default() };
            }
            EndpointEvent::Moved { url, host } => {
                self.retired.add(self.url, at + MINUTE);
                (self.url, self.host) = (url, host);
            }
            EndpointEvent::Updated { description, filter } => {
                (self.description, self.filter) = (description, filter)
            }
            EndpointEvent::SecretRolled { secret, old_ones_end_at } => {
                self.retired.add(self.secret, old_ones_end_at + MINUTE);
                self.overlapping.push((self.secret, old_ones_end_at));
                // A roll with no overlap is how a leak is stopped, so it ends earlier overlaps too.
                self.overlapping.iter_mut().for_each(|(_, end)| *end = old_ones_end_at.min(*end));
                self.overlapping.retain(|(_, end)| *end > at);
                self.secret = secret;
            }
            EndpointEvent::Disabled { reason } => self.disabled = Some(reason),
            EndpointEvent::Enabled => self.disabled = None,
            EndpointEvent::ResendRequested { .. } | EndpointEvent::ReplayRequested { .. } => {}
            EndpointEvent::Deleted => {
                let overlapping = self.overlapping.drain(..).map(|(secret, _)| secret);
                overlapping.chain([self.url, self.secret]).for_each(|secret| self.retired.add(secret, at));
                self.deleted = true;
            }
            EndpointEvent::SecretsErased { secrets } => self.retired.forget(&secrets),
        }
    }

    fn mode(&self) -> Option<Mode> {
        Some(self.mode)
    }
}

impl Endpoint {
    pub fn is_active(&self) -> bool {
        self.disabled.is_none() && !self.deleted
    }

    /// The newest first.
    pub fn signing_secrets(&self, now: Time) -> impl Iterator<Item = SecretId> + Send {
        let overlapping = self.overlapping.iter().rev().filter(move |(_, end)| *end > now);
        [self.secret].into_iter().chain(overlapping.map(|(secret, _)| *secret))
    }
}

impl Listed for Endpoint {
    fn is_gone(&self) -> bool {
        self.deleted
    }
}

impl HoldsSecrets for Endpoint {
    fn retired(&self) -> &Retired {
        &self.retired
    }

    fn erased(secrets: Vec<SecretId>) -> EndpointEvent {
        EndpointEvent::SecretsErased { secrets }
    }
}

impl Planned for Endpoint {
    fn plan(&self, _: EndpointId, plan: &mut Plan) {
        if let Some(at) = self.retired.next_due() {
            plan.add(Task::new(Work::EraseEndpointSecrets, at));
        }
    }
}
