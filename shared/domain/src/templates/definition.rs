//! What one version of a template says.

use std::collections::BTreeMap;
use std::io;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{TemplateId, TemplateKind};
use crate::record::Unreadable;
use crate::text::Fit;
use crate::{Aggregate, Platform, Problems, Record, Refusal, Time, TypedId, typed_id};

const MAX_BODY_BYTES: usize = 16 * 1024;
/// The limit on a post's data, on the schema, and on the examples taken together.
pub const MAX_DATA_BYTES: usize = 64 * 1024;
const MAX_EXAMPLES: usize = 20;
/// Escapes make JSON longer than the text in it, and a version must fit in a message of the log.
const MAX_STORED_BYTES: usize = 512 * 1024;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
#[schema(as = TemplateDefinition)]
pub struct Definition {
    /// Jinja source, for every platform that has no override.
    pub body: String,
    /// Jinja source for a newsletter's subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Jinja source for the line that an inbox shows after a newsletter's subject.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub preview_text: Option<String>,
    /// Other Jinja source for some platforms.
    #[serde(default)]
    pub overrides: BTreeMap<Platform, String>,
    /// What to do, on each platform, with text that is too long. The default is `error`.
    #[serde(default)]
    pub fit: BTreeMap<Platform, Fit>,
    /// A JSON Schema (2020-12) for a post's `data`. Without one, any object is taken.
    #[serde(default)]
    #[schema(value_type = Option<Object>)]
    pub variables: Option<Value>,
    /// Samples of data. Each must match the schema and render.
    #[serde(default)]
    #[schema(value_type = Vec<Object>)]
    pub examples: Vec<Value>,
}

impl Definition {
    /// The main body and then each override, with the field that holds it.
    pub fn bodies(&self) -> impl Iterator<Item = (Option<Platform>, String, &str)> {
        let overrides = self
            .overrides
            .iter()
            .map(|(&platform, body)| (Some(platform), format!("overrides.{platform}"), &**body));
        [(None, "body".to_owned(), &*self.body)].into_iter().chain(overrides)
    }

    /// A newsletter's subject and preview text, with the field that holds each.
    pub fn lines(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let lines = [("subject", &self.subject), ("preview_text", &self.preview_text)];
        lines.into_iter().filter_map(|(param, line)| Some((param, line.as_deref()?)))
    }

    /// Checks that it has the fields of its kind, and no others.
    pub fn check_kind(&self, kind: TemplateKind) -> Result<(), Refusal> {
        let mut problems = Problems::default();
        let mut refuse = |param: &str| {
            problems.add("wrong_template_kind", param, format!("A {kind}'s template has no `{param}`."))
        };
        if kind == TemplateKind::Post {
            self.lines().for_each(|(param, _)| refuse(param));
        } else {
            let given = [("overrides", !self.overrides.is_empty()), ("fit", !self.fit.is_empty())];
            given.into_iter().filter(|(_, is_given)| *is_given).for_each(|(param, _)| refuse(param));
            if self.subject.as_ref().is_none_or(|subject| subject.trim().is_empty()) {
                problems.add("required", "subject", "A newsletter's template needs a `subject`.");
            }
        }
        problems.finish()
    }

    /// Checks what can be checked without compiling anything.
    pub fn check_sizes(&self) -> Result<(), Refusal> {
        let mut problems = Problems::default();
        let mut limit = |param: &str, size: usize, unit: &str, limit: usize| {
            if size > limit {
                problems.add(
                    "too_long",
                    param,
                    format!("`{param}` has {size} {unit}; the limit is {limit}."),
                );
            }
        };
        for (_, param, body) in self.bodies() {
            limit(&param, body.len(), "bytes", MAX_BODY_BYTES);
        }
        for (param, line) in self.lines() {
            limit(param, line.len(), "bytes", MAX_BODY_BYTES);
        }
        limit("variables", json_bytes(&self.variables), "bytes", MAX_DATA_BYTES);
        limit("examples", json_bytes(&self.examples), "bytes", MAX_DATA_BYTES);
        limit("examples", self.examples.len(), "items", MAX_EXAMPLES);
        limit("overrides", json_bytes(self), "bytes as JSON, with the other fields", MAX_STORED_BYTES);
        for (_, param, _) in self.bodies().filter(|(.., body)| crate::text::clean(body).is_empty()) {
            problems.add("empty", &param, format!("`{param}` is empty."));
        }
        let examples = self.examples.iter().map(|example| ("examples", example));
        for (param, tree) in self.variables.iter().map(|schema| ("variables", schema)).chain(examples) {
            let read_back = super::Data::try_from(tree.clone()).and_then(|data| data.tree());
            problems.keep(read_back.map_err(|refusal| refusal.at(param)))?;
        }
        problems.finish()
    }
}

typed_id!(VersionId, "tmplv");

impl TemplateId {
    pub fn version(self, number: u32) -> VersionId {
        VersionId::derive(&[self.uuid().as_bytes(), &number.to_le_bytes()])
    }
}

/// One version of a template. It has one message, whose event is all there is to know.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Version;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VersionEvent {
    Defined(Definition),
}

impl Aggregate for Version {
    const KIND: &'static str = "template_version";
    type Id = VersionId;
    type Event = VersionEvent;

    fn evolve(&mut self, _: &VersionEvent, _: Time) {}
}

impl Definition {
    pub fn of(record: &Record) -> Result<Self, Unreadable> {
        let entry = record.entries.first().ok_or_else(|| record.unreadable("it has no event"))?;
        let VersionEvent::Defined(definition) = record.event::<Version>(entry)?;
        Ok(definition)
    }
}

/// The size of `value` as compact JSON.
pub fn json_bytes(value: &impl Serialize) -> usize {
    struct Counter(usize);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len();
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).map_or(usize::MAX, |()| counter.0)
}
