//! Finds an aggregate by its id alone, for an operator who knows neither its org nor its kind.

use std::collections::BTreeMap;

use crier_domain::Record;
use crier_domain::record::{SUBJECT_PREFIX, Unreadable};
use serde::Deserialize;
use serde_json::json;

use crate::link::persist;
use crate::store::Query;
use crate::streams::LOG;
use crate::{Log, Position, Result};

impl Log {
    /// The subjects that end in this id. A series may share the id of what it belongs to.
    pub async fn subjects_of(&self, id: &str) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Info {
            state: State,
        }
        #[derive(Deserialize)]
        struct State {
            #[serde(default)]
            subjects: BTreeMap<String, u64>,
        }
        if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Ok(Vec::new());
        }
        let call = format!("STREAM.INFO.{LOG}");
        let request = json!({ "subjects_filter": format!("{SUBJECT_PREFIX}*.*.{id}") });
        let info: Info = persist(|| self.0.link.api(&call, &request)).await?;
        Ok(info.state.subjects.into_keys().collect())
    }

    /// The first message on a subject at or after a position.
    pub async fn next_on(&self, subject: &str, from: Position) -> Result<Option<Result<Record, Unreadable>>> {
        let stored = self.0.store.get(Query::Next { seq: from.max(1), next_by_subj: subject }).await?;
        Ok(stored.map(|stored| Record::decode(stored.sequence, &stored.subject, stored.payload)))
    }
}
