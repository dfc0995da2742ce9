//! Where a post's text comes from: its own content or a template. Then each channel's text is
//! tagged and fitted.

use std::sync::Arc;

use crier_domain::brands::Brand;
use crier_domain::directory::Row;
use crier_domain::ids::{OrgId, PostId};
use crier_domain::posts::{Content, TemplateUse, Text};
use crier_domain::templates::TemplateKind;
use crier_domain::text::{self, Fitted, Rules, utm};
use crier_domain::{Platform, Problems};
use crier_templates::Texts;
use serde_json::Value;

use super::PostRequest;
use crate::templates::Ready;
use crate::{App, Caller, Result};

/// Fitting more than this could hold up the other requests on its thread.
const LONG_TEXT_BYTES: usize = 8 << 10;

pub(super) enum Source<'a> {
    Content(&'a Content),
    Template { key: &'a str, ready: Arc<Ready>, texts: Texts },
}

impl Source<'_> {
    /// The text under `rules`, and the request's field that it came from.
    pub fn fit(&self, brand: &Brand, post: PostId, rules: &Rules) -> (Fitted, String) {
        let source = rules.platform;
        let ((parts, param), fits, campaign) = match self {
            Self::Content(content) => (content.parts_for(source), &content.fit, None),
            Self::Template { key, ready, texts } => {
                ((texts.parts(source), "template".into()), &ready.definition.fit, Some(*key))
            }
        };
        let tags = utm::Tags { source, campaign: campaign.filter(|key| !key.is_empty()), post };
        let fit = || {
            let parts: Vec<_> =
                parts.iter().map(|part| utm::tag(part, &brand.settings.utm_domains, tags)).collect();
            text::fit(&parts, fits.get(&source).copied().unwrap_or_default(), rules)
        };
        let is_long = parts.iter().map(String::len).sum::<usize>() > LONG_TEXT_BYTES;
        (if is_long { tokio::task::block_in_place(fit) } else { fit() }, param)
    }
}

impl App {
    /// The version that the request names, with its data.
    pub(super) fn template_use(
        &self,
        caller: &Caller,
        brand: &Row<Brand>,
        request: &mut PostRequest,
        problems: &mut Problems,
    ) -> Result<Option<TemplateUse>> {
        let (data, kept) = (request.data.take(), request.kept_template.take());
        let mut used = match (&request.template, &request.content) {
            (None, None) if kept.is_some() => kept,
            (Some(typed), None) => problems
                .keep(self.find_template(caller, brand.id, typed, TemplateKind::Post))?
                .map(|(template, version)| TemplateUse {
                    id: template.id,
                    key: template.key.clone(),
                    version,
                    data: kept.map(|kept| kept.data).unwrap_or_default(),
                    needs_approval: None,
                }),
            (None, Some(_)) if data.is_none() => None,
            (None, None) => {
                return Ok(refuse(
                    problems,
                    "required",
                    "content",
                    "Give `content`, or `template` and `data`.",
                ));
            }
            (None, Some(_)) => {
                return Ok(refuse(
                    problems,
                    "data_without_template",
                    "data",
                    "`data` goes with `template`, not with `content`.",
                ));
            }
            (Some(_), Some(_)) => {
                return Ok(refuse(
                    problems,
                    "template_and_content",
                    "content",
                    "Give `template` or `content`, not both.",
                ));
            }
        };
        if let Some(used) = &mut used {
            if let Some(data) = data {
                used.data = data.try_into()?;
            }
            self.refresh_approval(caller.org, used);
        }
        Ok(used)
    }

    /// A template's approval rule counts as it is now. If the template is gone, its exemption is too.
    pub(crate) fn refresh_approval(&self, org: OrgId, used: &mut TemplateUse) {
        used.needs_approval = match self.directory.read().templates.get(org, used.id) {
            Some(template) => template.approval.verdict(),
            None => used.needs_approval.filter(|needed| *needed),
        };
    }

    /// `None` if there is no text, and then `problems` says why.
    pub(super) async fn source<'a>(
        &self,
        brand: &Row<Brand>,
        text: &'a Text,
        platforms: Vec<Platform>,
        problems: &mut Problems,
    ) -> Result<Option<Source<'a>>> {
        let Some(used) = &text.template else {
            let Some(content) = &text.content else { return Ok(None) };
            content.check(problems);
            return Ok(problems.keep(content.check_length())?.map(|()| Source::Content(content)));
        };
        let ready = self.ready_template(brand.org, used.id, used.version).await?;
        let Some(data) = problems.keep(used.data.tree())? else { return Ok(None) };
        problems.keep(self.rendered(brand, &used.key, ready, &data, platforms).await)
    }

    pub(super) async fn rendered<'a>(
        &self,
        brand: &Brand,
        key: &'a str,
        ready: Arc<Ready>,
        data: &Value,
        platforms: Vec<Platform>,
    ) -> Result<Source<'a>> {
        let texts = self.templates.render(&ready, data, brand.settings.zone(), platforms).await?;
        Ok(Source::Template { key, ready, texts })
    }
}

fn refuse(problems: &mut Problems, code: &'static str, param: &str, message: &str) -> Option<TemplateUse> {
    problems.add(code, param, message);
    None
}
