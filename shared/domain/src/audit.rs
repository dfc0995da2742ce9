//! The audit log is read from the log itself: each change that a person, a key or an operator made is an entry.
//! Refusals change nothing, so they have a series of their own.

use serde::{Deserialize, Serialize};

use crate::claims::Claim;
use crate::ids::{AuditId, OrgId, TypedId};
use crate::members::Owners;
use crate::notifications::Preferences;
use crate::receipts::Receipt;
use crate::record::Unreadable;
use crate::relay::trail::Trail;
use crate::slots::Slot;
use crate::templates::Version;
use crate::{Actor, Aggregate, Mode, Record, Time};

/// An org's refused requests. Its id is the org's.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Access;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum AccessEvent {
    Denied { route: String, mode: Mode },
}

impl Aggregate for Access {
    const KIND: &'static str = "access";
    type Id = OrgId;
    type Event = AccessEvent;

    fn evolve(&mut self, _: &AccessEvent, _: Time) {}
}

/// What a record adds to the audit log, beside its own time, actor and request. It has no content.
#[derive(Clone, Debug, PartialEq)]
pub struct AuditEntry {
    pub id: AuditId,
    /// Such as `post.created` or `access.denied`.
    pub action: String,
    /// The object's id, or the route that was refused.
    pub target: String,
    pub denied: bool,
    pub mode: Option<Mode>,
}

impl AuditEntry {
    pub fn of(record: &Record) -> Result<Option<Self>, Unreadable> {
        let bookkeeping = record.is::<Claim>()
            || record.is::<Receipt>()
            || record.is::<Slot>()
            || record.is::<Owners>()
            || record.is::<Preferences>()
            || record.is::<Trail>()
            || record.is::<Version>();
        // A command's first event is what was asked for; the rest follow from it.
        let Some(first) = record.entries.first() else { return Ok(None) };
        if record.origin.actor == Actor::System || bookkeeping {
            return Ok(None);
        }
        let (target, mode) = if record.is::<Access>() {
            let AccessEvent::Denied { route, mode } = record.event::<Access>(first)?;
            (route, Some(mode))
        } else {
            (record.subject.rsplit('.').next().unwrap_or_default().into(), record.mode)
        };
        Ok(Some(Self {
            id: first.id.uuid().into(),
            action: format!("{}.{}", record.kind, first.name),
            target,
            denied: record.is::<Access>(),
            mode,
        }))
    }
}
