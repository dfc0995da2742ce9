//! From a request to the text that each channel will get: choose the channels, fit, check.

use std::sync::Arc;

use crier_domain::brands::Brand;
use crier_domain::channels::{Channel, ChannelStatus, provider};
use crier_domain::directory::Row;
use crier_domain::ids::{ChannelId, PostId};
use crier_domain::media::{self, Checked};
use crier_domain::posts::{MAX_CHANNELS, Metadata, Options, Revision, Target, Text};
use crier_domain::text::{self, Counting, Fitted, Limits, Rules, Violation};
use crier_domain::{Platform, Problem, Problems, Refusal, TypedId};
use crier_platforms::{Draft, Simulate};
use serde::Serialize;
use strum::VariantNames;

use super::{PostRequest, options};
use crate::{App, Caller, Result};

/// Well above what a post may have, so that text which is too long still gets its violations.
const MAX_PREVIEW_BYTES: usize = 2 << 20;

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Preview {
    pub object: &'static str,
    /// Whether creating the post would succeed.
    pub valid: bool,
    pub renditions: Vec<Rendition>,
}

impl Preview {
    /// Stops at the first rendition past the limit, since each holds its own copy of the text.
    pub(super) fn of(each: impl Iterator<Item = Rendition>) -> Result<Self> {
        let (mut renditions, mut bytes) = (Vec::new(), 0);
        for rendition in each {
            bytes += rendition.parts.iter().map(String::len).sum::<usize>();
            if bytes > MAX_PREVIEW_BYTES {
                let cause =
                    "The text takes over 2 MiB over all its channels. Shorten it, or name fewer channels.";
                return Err(Refusal::invalid("post_too_large", "content", cause));
            }
            renditions.push(rendition);
        }
        let valid = renditions.iter().all(|rendition| rendition.violations.is_empty());
        Ok(Self { object: "preview", valid, renditions })
    }
}

/// A post as one channel would get it.
#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct Rendition {
    /// Null in a template's preview for a platform alone.
    pub channel: Option<ChannelId>,
    pub provider: &'static str,
    /// The platform whose rules apply.
    pub platform: Platform,
    /// What readers will see.
    pub parts: Vec<String>,
    pub lengths: Vec<usize>,
    pub limit: usize,
    pub counting: Counting,
    /// The options that it would be sent with.
    pub options: Options,
    pub violations: Vec<Violation>,
    /// What Crier would change to make it fit.
    pub notices: Vec<Violation>,
}

impl Rendition {
    pub(super) fn new(
        channel: Option<ChannelId>,
        provider: &'static str,
        rules: &Rules,
        fitted: &Fitted,
    ) -> Self {
        Self {
            channel,
            provider,
            platform: rules.platform,
            parts: fitted.parts.iter().map(|part| text::as_shown(rules.platform, part).into()).collect(),
            lengths: fitted.lengths.clone(),
            limit: rules.limit_of(0),
            counting: rules.counting,
            options: Options::default(),
            violations: fitted.violations.clone(),
            notices: Vec::new(),
        }
    }
}

/// The post under one set of rules. Channels with the same limits and options share it.
struct Version {
    limits: Limits,
    options: Options,
    rules: Rules,
    fitted: Fitted,
    media: Checked,
    /// The request's field that it came from.
    param: String,
}

pub(super) struct Composition {
    /// Each channel, with its place in `versions`.
    channels: Vec<(Arc<Row<Channel>>, usize)>,
    versions: Vec<Version>,
    /// All but the renditions.
    text: Text,
}

/// How `metadata.simulate` asks the sandbox to behave.
pub(crate) fn simulation(metadata: &Metadata) -> Result<Option<Simulate>> {
    let unknown = |_| {
        let cause = format!("`simulate` is one of {}.", Simulate::VARIANTS.join(", "));
        Refusal::invalid("invalid_simulation", "metadata.simulate", cause)
    };
    metadata.0.get("simulate").map(|name| name.trim().parse().map_err(unknown)).transpose()
}

/// Whether a post with this text, by this caller, waits for a review.
pub(super) fn needs_approval(caller: &Caller, brand: &Brand, text: &Text) -> bool {
    let by_template = text.template.as_ref().and_then(|template| template.needs_approval);
    by_template.unwrap_or_else(|| brand.settings.approval_policy.applies_to(caller.identity, caller.role()))
}

impl App {
    /// Adds what is wrong with the request to `problems`. What does not fit stays in the composition.
    /// `earlier` has the targets of a post that is being edited.
    pub(super) async fn compose(
        &self,
        caller: &Caller,
        brand: &Row<Brand>,
        post: PostId,
        mut request: PostRequest,
        earlier: &[Target],
        problems: &mut Problems,
    ) -> Result<Composition> {
        let mut text = Text {
            template: self.template_use(caller, brand, &mut request, problems)?,
            content: request.content,
            metadata: request.metadata.unwrap_or_default(),
            media: self.choose_media(caller, brand.id, &request.media.unwrap_or_default(), problems).await?,
            ..Text::default()
        };
        text.metadata.check(problems);
        if caller.mode().is_live() && text.metadata.0.contains_key("simulate") {
            problems.add("wrong_mode", "metadata.simulate", "Only the sandbox simulates. Use a test key.");
        } else {
            problems.keep(simulation(&text.metadata))?;
        }
        let chosen = self.choose_channels(caller, brand, request.channels, earlier, problems)?;
        text.options = options::read(&request.options.unwrap_or_default(), &chosen, problems);

        let (mut channels, mut versions) = (Vec::new(), Vec::<Version>::new());
        let platforms: Vec<_> = chosen.iter().map(|channel| channel.platform).collect();
        let Some(source) = self.source(brand, &text, platforms, problems).await? else {
            return Ok(Composition { channels, versions, text });
        };
        for channel in chosen {
            let (platform, limits) = (channel.platform, channel.link.account.limits);
            let options = options::of_channel(&text.options, &channel);
            let is_same = |version: &Version| {
                (version.rules.platform, version.limits) == (platform, limits) && version.options == options
            };
            let place = versions.iter().position(is_same).unwrap_or_else(|| {
                let rules = Rules::of(platform, limits);
                let rules = if text.media.is_empty() { rules } else { rules.with_media() };
                let rules =
                    crier_platforms::connector(platform).map_or(rules, |own| own.rules(rules, &options));
                let (mut fitted, param) = source.fit(brand, post, &rules);
                let media = media::check(platform, limits, text.media.iter().map(|asset| &asset.file));
                let draft =
                    Draft { platform, limits, parts: &fitted.parts, media: &text.media, options: &options };
                fitted.violations.extend(draft.violations());
                versions.push(Version { limits, options, rules, fitted, media, param });
                versions.len() - 1
            });
            channels.push((channel, place));
        }
        Ok(Composition { channels, versions, text })
    }

    pub(super) fn choose_channels(
        &self,
        caller: &Caller,
        brand: &Row<Brand>,
        named: Option<Vec<ChannelId>>,
        earlier: &[Target],
        problems: &mut Problems,
    ) -> Result<Vec<Arc<Row<Channel>>>> {
        let table = &self.directory.read().channels;
        let Some(named) = named else {
            let is_active = |channel: &&Arc<Row<Channel>>| {
                channel.mode == caller.mode() && channel.status == ChannelStatus::Active
            };
            let active: Vec<_> =
                table.in_group(brand.id.uuid()).filter(is_active).take(MAX_CHANNELS + 1).cloned().collect();
            if active.is_empty() {
                problems.add(
                    "no_channels",
                    "channels",
                    format!("The brand has no active channel in {} mode.", caller.mode()),
                );
            } else if active.len() > MAX_CHANNELS {
                let cause = format!(
                    "The brand has over {MAX_CHANNELS} active channels. Name up to {MAX_CHANNELS} of them."
                );
                problems.add("too_many", "channels", cause);
            }
            return Ok(active);
        };
        if named.is_empty() {
            problems.add(
                "no_channels",
                "channels",
                "Name at least one channel, or leave `channels` out for all.",
            );
        }
        problems.limit_count("channels", named.len(), MAX_CHANNELS);
        let mut chosen: Vec<Arc<Row<Channel>>> = Vec::new();
        for (index, id) in named.into_iter().take(MAX_CHANNELS).enumerate() {
            let param = || format!("channels[{index}]");
            let channel = caller.find(table, id).map_err(|refusal| refusal.at(param()))?;
            if channel.state.brand != brand.id {
                problems.add(
                    "channel_of_other_brand",
                    param(),
                    format!("The channel `{id}` belongs to another brand."),
                );
            } else if channel.status == ChannelStatus::Disabled
                && earlier.iter().all(|target| target.channel != id)
            {
                problems.add("channel_disabled", param(), format!("The channel `{id}` is disabled."));
            } else if chosen.iter().all(|earlier| earlier.id != id) {
                chosen.push(channel);
            }
        }
        Ok(chosen)
    }
}

impl Composition {
    fn each(&self) -> impl Iterator<Item = (&Row<Channel>, &Version)> {
        self.channels.iter().map(|(channel, place)| (&**channel, &self.versions[*place]))
    }

    pub fn preview(self, caller: &Caller, brand: &Brand) -> Result<Preview> {
        let rendition =
            |(channel, Version { rules, fitted, media, options, .. }): (&Row<Channel>, &Version)| {
                let mut rendition =
                    Rendition::new(Some(channel.id), provider(channel.mode, channel.platform), rules, fitted);
                rendition.options = options.clone();
                rendition.violations.extend_from_slice(&media.violations);
                rendition.notices.extend_from_slice(&media.notices);
                rendition
            };
        let preview = Preview::of(self.each().map(rendition))?;
        if preview.valid {
            self.freeze(caller, brand, Problems::default())?;
        }
        Ok(preview)
    }

    /// The revision to store; or every problem, on every channel, at once.
    pub fn freeze(mut self, caller: &Caller, brand: &Brand, mut problems: Problems) -> Result<Revision> {
        for (channel, version) in self.each() {
            let of_text = version.fitted.violations.iter().map(|violation| (violation, &*version.param));
            let of_media = version.media.violations.iter().map(|violation| (violation, "media"));
            for (violation, whole) in of_text.chain(of_media) {
                let param = match (violation.option, violation.media) {
                    (Some(name), _) => format!("options.{}.{name}", channel.platform),
                    (None, Some(index)) => format!("media[{index}]"),
                    (None, None) => whole.into(),
                };
                let mut detail = serde_json::json!(violation);
                (detail["channel"], detail["platform"]) =
                    (channel.id.to_string().into(), channel.platform.to_string().into());
                let cause = format!("{}: {}", channel.display_name(), violation.message);
                problems.push(Problem::new(violation.code, param, cause).with_detail(detail));
            }
        }
        problems.finish()?;
        for (channel, place) in &self.channels {
            let Version { fitted, options, .. } = &self.versions[*place];
            self.text.add_target(channel.display_name(), &fitted.parts).options = options.clone();
        }
        self.text.check_size()?;
        Ok(Revision {
            author: caller.identity,
            channels: self.channels.iter().map(|(channel, _)| (channel.id, channel.platform)).collect(),
            needs_approval: needs_approval(caller, brand, &self.text),
            text: self.text,
        })
    }
}
