//! The bulky part of a post. It is stored once for each revision, and frozen from then on.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{OptionSets, Options};
use crate::media::Asset;
use crate::templates::{Data, TemplateId};
use crate::text::Fit;
use crate::{Platform, Problems, Refusal};

pub const MAX_CHANNELS: usize = 100;
/// Each part's id joins the state when it lands, and the state must fit in a message.
const MAX_TOTAL_PARTS: usize = 1000;
/// More than the longest thread that any platform takes.
const MAX_TEXT_LENGTH: usize = 150_000;
const MAX_STORED_BYTES: usize = 768 * 1024;
const ABRIDGED_LENGTH: usize = 1000;

/// Finished text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct Content {
    /// The text for every platform without an override.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub body: Option<String>,
    /// A thread, in place of `body`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// Another body for a platform.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub overrides: BTreeMap<Platform, String>,
    /// What to do on a platform where the text is too long. The default is `error`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub fit: BTreeMap<Platform, Fit>,
}

impl Content {
    /// Refuses at once what would be dear to count and split, and could fit nowhere.
    pub fn check_length(&self) -> Result<(), Refusal> {
        let mut problems = Problems::default();
        problems.limit_count("content.parts", self.parts.len(), MAX_TOTAL_PARTS);
        problems.limit_length("content.parts", &self.parts.concat(), MAX_TEXT_LENGTH);
        problems.limit_length("content.body", self.body.as_deref().unwrap_or_default(), MAX_TEXT_LENGTH);
        for (platform, body) in &self.overrides {
            problems.limit_length(&format!("content.overrides.{platform}"), body, MAX_TEXT_LENGTH);
        }
        problems.finish()
    }

    pub fn check(&self, problems: &mut Problems) {
        if self.body.as_ref().is_some_and(|body| !body.trim().is_empty()) && !self.parts.is_empty() {
            problems.add("body_and_parts", "content.parts", "Give `body` or `parts`, not both.");
        }
    }

    /// The explicit parts for a platform, and the field that they come from.
    pub fn parts_for(&self, platform: Platform) -> (&[String], String) {
        match self.overrides.get(&platform) {
            Some(body) => (std::slice::from_ref(body), format!("content.overrides.{platform}")),
            None if self.parts.is_empty() => (self.body.as_slice(), "content.body".into()),
            None => (&self.parts, "content.parts".into()),
        }
    }
}

/// The caller's own labels.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Metadata(pub BTreeMap<String, String>);

impl Metadata {
    pub fn check(&self, problems: &mut Problems) {
        problems.limit_count("metadata", self.0.len(), 50);
        for (key, value) in self.0.iter().take(50) {
            if (1..=40).contains(&key.chars().count()) {
                problems.limit_length(&format!("metadata.{key}"), value, 500);
            } else {
                problems.add("invalid_metadata_key", "metadata", "A metadata key has 1 to 40 characters.");
            }
        }
    }

    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// The template version that a post was rendered from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TemplateUse {
    pub id: TemplateId,
    pub key: String,
    pub version: u32,
    pub data: Data,
    /// Whether its posts need approval, if the template overrides the brand's policy.
    pub needs_approval: Option<bool>,
}

/// What one target sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rendered {
    pub channel_name: String,
    /// Its place in `Text::renditions`.
    pub rendition: usize,
    #[serde(default, skip_serializing_if = "Options::is_empty")]
    pub options: Options,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Text {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub content: Option<Content>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<TemplateUse>,
    #[serde(default, skip_serializing_if = "Metadata::is_empty")]
    pub metadata: Metadata,
    /// As they were asked for. Each target has those that apply to it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub options: OptionSets,
    /// It goes with the first part.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub media: Vec<Asset>,
    /// Each distinct thread, once.
    pub renditions: Vec<Vec<String>>,
    /// In the order of the post's targets.
    pub targets: Vec<Rendered>,
}

impl Text {
    pub fn add_target(&mut self, channel_name: &str, parts: &[String]) -> &mut Rendered {
        let rendition = self.renditions.iter().position(|known| known == parts).unwrap_or_else(|| {
            self.renditions.push(parts.into());
            self.renditions.len() - 1
        });
        let place = self.targets.len();
        self.targets.push(Rendered {
            channel_name: channel_name.into(),
            rendition,
            options: Options::default(),
        });
        &mut self.targets[place]
    }

    /// The parts for the target at this place in the post.
    pub fn parts(&self, place: usize) -> &[String] {
        &self.renditions[self.targets[place].rendition]
    }

    /// What a reply adds to the stored text, as it gives each target a copy of its own.
    pub fn repeated_bytes(&self) -> usize {
        let shown = (0..self.targets.len()).flat_map(|place| self.parts(place));
        let stored = self.renditions.iter().flatten();
        shown.map(String::len).sum::<usize>().saturating_sub(stored.map(String::len).sum())
    }

    /// Enough to name the post: its media, its channels and how each target begins.
    pub fn abridged(self) -> Self {
        let start = |part: &String| part.trim_start().chars().take(ABRIDGED_LENGTH).collect();
        let starts = self.renditions.iter().map(|parts| parts.iter().take(1).map(start).collect());
        Self { renditions: starts.collect(), media: self.media, targets: self.targets, ..Self::default() }
    }

    /// Refuses what could outgrow a message of the log, now or as it is published. The log holds each
    /// distinct thread once, but replies and webhooks repeat it for every target, so that is bounded too.
    pub fn check_size(&self) -> Result<(), Refusal> {
        let parts: usize = (0..self.targets.len()).map(|place| self.parts(place).len()).sum();
        let stored = serde_json::to_vec(self).map_err(Refusal::internal)?.len();
        let sizes = self.renditions.iter().map(|parts| serde_json::to_vec(parts).map(|json| json.len()));
        let sizes: Vec<usize> = sizes.collect::<Result<_, _>>().map_err(Refusal::internal)?;
        let shown: usize = self.targets.iter().map(|target| sizes[target.rendition]).sum();
        let bytes = stored.max(shown);
        let cause = if parts > MAX_TOTAL_PARTS {
            format!("The post has {parts} parts over all its channels; the limit is {MAX_TOTAL_PARTS}.")
        } else if bytes > MAX_STORED_BYTES {
            format!(
                "The post's text takes {bytes} bytes over all its channels; the limit is {MAX_STORED_BYTES}."
            )
        } else {
            return Ok(());
        };
        Err(Refusal::invalid("post_too_large", "content", format!("{cause} Split it into several posts.")))
    }
}
