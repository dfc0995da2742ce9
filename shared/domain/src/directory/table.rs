use std::collections::{BTreeMap, HashMap};
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};

use crate::ids::{OrgId, TypedId, Uuid};
use crate::record::{Position, Unreadable};
use crate::{Aggregate, Record};

/// An aggregate whose latest state the Directory keeps.
pub trait Listed: Aggregate {
    /// A second way to find it, such as its brand.
    fn group(&self, _org: OrgId) -> Option<Uuid> {
        None
    }

    fn is_gone(&self) -> bool {
        false
    }
}

pub struct Row<A: Aggregate> {
    pub org: OrgId,
    pub id: A::Id,
    /// The position of its first message, which orders lists.
    pub created: Position,
    pub version: u64,
    pub state: A,
}

impl<A: Aggregate> Deref for Row<A> {
    type Target = A;

    fn deref(&self) -> &A {
        &self.state
    }
}

pub struct Table<A: Listed> {
    by_id: HashMap<A::Id, Arc<Row<A>>>,
    /// Each row is in its org's group, and perhaps in one of its own choosing.
    groups: HashMap<Uuid, BTreeMap<Position, Arc<Row<A>>>>,
}

impl<A: Listed> Default for Table<A> {
    fn default() -> Self {
        Self { by_id: HashMap::new(), groups: HashMap::new() }
    }
}

impl<A: Listed> Table<A> {
    pub fn get(&self, org: OrgId, id: A::Id) -> Option<&Arc<Row<A>>> {
        self.by_id.get(&id).filter(|row| row.org == org)
    }

    /// Oldest first.
    pub fn of_org(&self, org: OrgId) -> impl DoubleEndedIterator<Item = &Arc<Row<A>>> {
        self.in_group(org.uuid())
    }

    /// Oldest first.
    pub fn in_group(&self, group: Uuid) -> impl DoubleEndedIterator<Item = &Arc<Row<A>>> {
        self.groups.get(&group).into_iter().flat_map(BTreeMap::values)
    }

    pub fn count(&self, org: OrgId) -> usize {
        self.groups.get(&org.uuid()).map_or(0, BTreeMap::len)
    }

    /// Every org's rows, in no order.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Row<A>>> {
        self.by_id.values()
    }

    pub(super) fn apply(&mut self, record: &Record) -> Result<(), Unreadable> {
        let (id, state) = (record.id.into(), record.state::<A>()?);
        let created = self.remove(id).unwrap_or(record.position);
        if !state.is_gone() {
            self.insert(Row { org: record.org, id, created, version: record.version, state });
        }
        Ok(())
    }

    pub(super) fn drop_org(&mut self, org: OrgId) {
        for id in self.of_org(org).map(|row| row.id).collect::<Vec<_>>() {
            self.remove(id);
        }
    }

    fn groups_of(row: &Row<A>) -> impl Iterator<Item = Uuid> + use<A> {
        row.state.group(row.org).into_iter().chain([row.org.uuid()])
    }

    fn insert(&mut self, row: Row<A>) {
        let row = Arc::new(row);
        for group in Self::groups_of(&row) {
            self.groups.entry(group).or_default().insert(row.created, row.clone());
        }
        self.by_id.insert(row.id, row);
    }

    fn remove(&mut self, id: A::Id) -> Option<Position> {
        let row = self.by_id.remove(&id)?;
        for group in Self::groups_of(&row) {
            let rows = self.groups.entry(group).or_default();
            rows.remove(&row.created);
            if rows.is_empty() {
                self.groups.remove(&group);
            }
        }
        Some(row.created)
    }
}

/// The state stays JSON in a snapshot, so that it can gain fields as it does in the log.
type Saved = (OrgId, Uuid, Position, u64, String);

impl<A: Listed> Serialize for Table<A> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let save = |row: &Arc<Row<A>>| {
            Ok((row.org, row.id.uuid(), row.created, row.version, serde_json::to_string(&row.state)?))
        };
        let saved: serde_json::Result<Vec<Saved>> = self.all().map(save).collect();
        saved.map_err(ser::Error::custom)?.serialize(serializer)
    }
}

impl<'de, A: Listed> Deserialize<'de> for Table<A> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut table = Self::default();
        for (org, id, created, version, state) in Vec::<Saved>::deserialize(deserializer)? {
            let state = serde_json::from_str(&state).map_err(de::Error::custom)?;
            table.insert(Row { org, id: id.into(), created, version, state });
        }
        Ok(table)
    }
}
