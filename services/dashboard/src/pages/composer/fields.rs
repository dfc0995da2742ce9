//! From the composer's form to a request, and from a post or a link to the form.

use std::str::FromStr;

use crier_app::channels::ChannelView;
use crier_app::posts::{PostRequest, PostView};
use crier_app::templates::VersionQuery;
use crier_domain::Platform;
use crier_domain::ids::BrandId;
use crier_domain::posts::{Content, Metadata};
use crier_domain::text::Fit;

use super::{chosen_template, options, variables};
use crate::pages::prelude::*;
use crate::times::{from_input, to_input};

const OVERRIDE: &str = "content.overrides.";
const FIT: &str = "content.fit.";

pub fn override_of(platform: Platform) -> String {
    format!("{OVERRIDE}{platform}")
}

pub fn fit_of(platform: Platform) -> String {
    format!("{FIT}{platform}")
}

pub fn ids<I: FromStr>(form: &Form, name: &str) -> Vec<I> {
    form.all(name).filter_map(|id| id.parse().ok()).collect()
}

/// All of the request but its timing.
pub async fn content(v: &Visit, form: &Form) -> crier_app::Result<PostRequest> {
    let template = chosen_template(v, form).await?;
    Ok(PostRequest {
        brand: form.get("brand").into(),
        content: template.is_none().then(|| text(form)),
        template: form.filled("template"),
        data: template.map(|template| variables::read(&template, form)).transpose()?,
        media: Some(ids(form, "media")),
        options: Some(options::read(form)),
        channels: Some(ids(form, "channels")),
        metadata: form.filled("simulate").map(|how| Metadata([("simulate".into(), how)].into())),
        ..PostRequest::default()
    })
}

fn text(form: &Form) -> Content {
    let mut parts: Vec<String> =
        form.all("part").filter(|part| !part.trim().is_empty()).map(String::from).collect();
    let body = (parts.len() <= 1).then(|| parts.pop().unwrap_or_default());
    Content {
        body,
        parts,
        overrides: by_platform(form, OVERRIDE).collect(),
        fit: by_platform(form, FIT).collect(),
    }
}

fn by_platform<T: FromStr>(form: &Form, prefix: &'static str) -> impl Iterator<Item = (Platform, T)> {
    let filled = form.fields().filter(|(_, value)| !value.trim().is_empty());
    filled.filter_map(move |(name, value)| {
        Some((name.strip_prefix(prefix)?.parse().ok()?, value.parse().ok()?))
    })
}

/// `publish_at` and `publish_by`.
pub fn timing(v: &Visit, form: &Form) -> crier_app::Result<(Option<String>, Option<String>)> {
    let zone = v.zone(form.parse("brand")?);
    let read = |field| from_input(field, form.get(field), &zone).map(|time| time.to_string());
    let publish_at = match form.get("when") {
        "kept" => None,
        "at" => Some(read("publish_at")?),
        // Without a script, typing a time does not tick its choice, and sending now cannot be undone.
        _ if form.checked("publish_at") => {
            let cause = "You gave a time, but did not choose “At a time”. Choose that, or clear the time.";
            return Err(Refusal::invalid("invalid_time", "publish_at", cause));
        }
        word => Some(word.into()),
    };
    Ok((publish_at, form.filled("publish_by").map(|_| read("publish_by")).transpose()?))
}

/// Takes out the part that `remove_part` numbers, if it numbers one.
pub fn remove_part(form: &mut Form) {
    let Ok(Some(gone)) = form.parse::<usize>("remove_part") else { return };
    let parts: Vec<String> = form.all("part").map(String::from).collect();
    form.remove("part");
    for (_, part) in parts.iter().enumerate().filter(|(place, _)| *place != gone) {
        form.add("part", part);
    }
}

/// A brand that is new to the form starts with all of its channels, and nothing of the last brand's.
pub fn settle_brand(form: &mut Form, brand: BrandId, channels: &[ChannelView]) {
    if !form.has("shown_brand", brand) {
        if form.checked("shown_brand") {
            ["channels", "media", "template"].into_iter().for_each(|name| form.remove(name));
        }
        channels.iter().for_each(|channel| form.add("channels", channel.id));
    }
    form.set("brand", brand);
}

/// A link may choose the `brand`, a `slot`, a `template` or `media`.
pub async fn of_link(v: &Visit) -> crier_app::Result<Form> {
    let mut form = Form::of([("brand", v.query.get("brand")), ("when", "now")]);
    if let Some(id) = v.query.parse("template")? {
        form.set("brand", v.app.template(&v.caller, id, VersionQuery::default()).await?.brand);
        form.set("template", id);
    }
    if let Some(id) = v.query.parse("media")? {
        form.set("brand", v.app.media(&v.caller, id).await?.brand);
        form.set("media", id);
    }
    if let Some(at) = v.query.parse("slot")? {
        form.set("when", "at");
        form.set("publish_at", to_input(at, &v.zone(v.chosen_brand(&form)?)));
    }
    Ok(form)
}

pub async fn of_post(v: &Visit, post: &PostView) -> crier_app::Result<Form> {
    let brand = post.brand.to_string();
    let mut form = Form::of([("brand", brand.as_str()), ("shown_brand", &brand), ("when", "now")]);
    post.targets.iter().for_each(|target| form.add("channels", target.channel));
    post.media.iter().for_each(|asset| form.add("media", asset.id));
    options::fill(&post.options, &mut form);
    if let Some(content) = &post.content {
        content.body.iter().chain(&content.parts).for_each(|part| form.add("part", part));
        content.overrides.iter().for_each(|(platform, body)| form.add(override_of(*platform), body));
        for (platform, fit) in &content.fit {
            let name = match fit {
                Fit::Error => continue,
                Fit::Truncate => "truncate",
                Fit::Thread => "thread",
            };
            form.add(fit_of(*platform), name);
        }
    }
    if let (Some(id), Some(version), Some(data)) = (post.template, post.template_version, &post.data) {
        form.set("template", format_args!("{id}@{version}"));
        match chosen_template(v, &form).await {
            Ok(Some(template)) => variables::fill(&template, &data.tree()?, &mut form),
            // The template is gone, so what it rendered is all there is to edit.
            Err(refusal) if refusal.code() == "not_found" => {
                form.remove("template");
                post.targets
                    .iter()
                    .take(1)
                    .flat_map(|target| &target.parts)
                    .for_each(|part| form.add("part", part));
            }
            other => drop(other?),
        }
    }
    Ok(form)
}
