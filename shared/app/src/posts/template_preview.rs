//! Trying a template, saved or not, without making a post.

use std::collections::{BTreeMap, BTreeSet};

use crier_domain::channels::provider;
use crier_domain::ids::{ChannelId, PostId};
use crier_domain::keys::Scope;
use crier_domain::templates::{Definition, TemplateKind, checked_key};
use crier_domain::text::{Fit, Limits, Rules};
use crier_domain::{Platform, Problems, Refusal};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::{Preview, Rendition};
use crate::{App, Caller, Result};

/// Either `template`, or the fields of a version that is not saved.
#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TemplatePreviewRequest {
    /// Its id or slug.
    #[schema(required)]
    pub brand: String,
    /// A key or an id, perhaps with a version, as in `release@3`.
    pub template: Option<String>,
    /// The key that it will have, which its tagged links include.
    pub key: Option<String>,
    pub body: Option<String>,
    pub overrides: BTreeMap<Platform, String>,
    pub fit: BTreeMap<Platform, Fit>,
    #[schema(value_type = Option<Object>)]
    pub variables: Option<Value>,
    #[schema(value_type = Vec<Object>)]
    pub examples: Vec<Value>,
    /// The default is the first example.
    #[schema(value_type = Option<Object>)]
    pub data: Option<Value>,
    /// By default the brand's active channels, unless `platforms` is given.
    pub channels: Option<Vec<ChannelId>>,
    /// Platforms to show without a channel. A brand with no channel is shown them all.
    pub platforms: BTreeSet<Platform>,
}

impl App {
    pub async fn preview_template(
        &self,
        caller: &Caller,
        request: TemplatePreviewRequest,
    ) -> Result<Preview> {
        self.admit(caller, Scope::TemplatesRead).await?;
        let TemplatePreviewRequest {
            brand,
            template,
            key,
            body,
            overrides,
            fit,
            variables,
            examples,
            data,
            channels,
            platforms,
        } = request;
        let brand = self.find_brand(caller, &brand)?;
        let mut problems = Problems::default();
        let definition = Definition {
            body: body.unwrap_or_default(),
            overrides,
            fit,
            variables,
            examples,
            ..Definition::default()
        };
        let (key, ready) = match template {
            Some(typed) if definition == Definition::default() && key.is_none() => {
                let (template, version) = self.find_template(caller, brand.id, &typed, TemplateKind::Post)?;
                (template.key.clone(), self.ready_template(caller.org, template.id, version).await?)
            }
            Some(_) => {
                return Err(Refusal::invalid(
                    "template_and_body",
                    "template",
                    "Give `template` or a `body` to try, not both.",
                ));
            }
            None => (
                key.map(|key| checked_key(&key, &mut problems)).unwrap_or_default(),
                self.templates.compile(definition).await?,
            ),
        };

        let channels = match channels {
            None if !platforms.is_empty() => Vec::new(),
            // Having no channel yet is no reason to refuse a preview.
            None => self.choose_channels(caller, &brand, None, &[], &mut Problems::default())?,
            named => self.choose_channels(caller, &brand, named, &[], &mut problems)?,
        };
        problems.finish()?;
        let platforms = if channels.is_empty() && platforms.is_empty() {
            Platform::built_in().collect()
        } else {
            Vec::from_iter(platforms)
        };
        let places: Vec<_> = channels
            .iter()
            .map(|channel| (Some(channel.id), Rules::of(channel.platform, channel.link.account.limits)))
            .chain(platforms.into_iter().map(|platform| (None, Rules::of(platform, Limits::default()))))
            .collect();

        let data =
            data.or_else(|| ready.definition.examples.first().cloned()).unwrap_or_else(|| Map::new().into());
        let platforms = places.iter().map(|(_, rules)| rules.platform).collect();
        let source = self.rendered(&brand, &key, ready, &data, platforms).await?;
        let rendition = |(channel, rules): (Option<ChannelId>, Rules)| {
            // Media belongs to a post, so its absence is no fault of the template.
            let rules = if rules.needs_media() { rules.with_media() } else { rules };
            let (fitted, _) = source.fit(&brand, PostId::default(), &rules);
            Rendition::new(channel, provider(caller.mode(), rules.platform), &rules, &fitted)
        };
        Preview::of(places.into_iter().map(rendition))
    }
}
