use crier_domain::ids::OrgId;
use crier_domain::{Aggregate, Record};

use crate::{Position, Result};

/// An aggregate as it was at one point of the log. A change to it is stored only if that point is
/// still its last.
#[derive(Clone, Debug)]
pub struct Loaded<A: Aggregate> {
    pub org: OrgId,
    pub id: A::Id,
    /// The default, if the aggregate does not exist.
    pub state: A,
    /// How many messages it has.
    pub version: u64,
    /// The position of its last stored message, or 0.
    pub position: Position,
    /// The position of its latest stored anchor, or 0.
    pub anchor: Position,
}

impl<A: Aggregate> Loaded<A> {
    /// An aggregate that is expected not to exist. If it does, staging on this conflicts every time,
    /// so use it for an id that was just generated, or on the first try only.
    pub fn new(org: OrgId, id: A::Id) -> Self {
        Self { org, id, state: A::default(), version: 0, position: 0, anchor: 0 }
    }

    pub fn of(record: &Record) -> Result<Self> {
        Ok(Self {
            org: record.org,
            id: record.id.into(),
            state: record.state()?,
            version: record.version,
            position: record.position,
            anchor: record.anchor,
        })
    }

    pub fn exists(&self) -> bool {
        self.version > 0
    }
}
