//! Making text fit a platform, and saying everything that still does not.

use std::borrow::Cow;

use serde::Serialize;

use super::split::Room;
use super::{MAX_PARTS, Rules, clean};

/// What to do with a part that is too long.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    Hash,
    Serialize,
    utoipa::ToSchema,
    strum::EnumString,
    strum::VariantNames,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Fit {
    /// Refuse it.
    #[default]
    Error,
    /// Keep the most whole words that fit, and end with an ellipsis.
    Truncate,
    /// Carry on in further parts.
    Thread,
}

crate::deserialize_by_name!(Fit);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fitted {
    /// What the post keeps: at least one part, with links whole.
    pub parts: Vec<String>,
    /// The length of each part, as the platform counts it.
    pub lengths: Vec<usize>,
    pub violations: Vec<Violation>,
}

/// One reason why a platform would not take a post.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, utoipa::ToSchema)]
pub struct Violation {
    pub code: &'static str,
    pub message: String,
    /// The part at fault, from 0.
    pub part: Option<usize>,
    /// The picture or video at fault, from 0.
    pub media: Option<usize>,
    /// The option at fault.
    pub option: Option<&'static str>,
    pub length: Option<usize>,
    pub limit: Option<usize>,
}

impl Violation {
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            part: None,
            media: None,
            option: None,
            length: None,
            limit: None,
        }
    }

    pub fn of_option(code: &'static str, option: &'static str, message: impl Into<String>) -> Self {
        Self { option: Some(option), ..Self::new(code, message) }
    }

    pub fn over(self, length: usize, limit: usize) -> Self {
        Self { length: Some(length), limit: Some(limit), ..self }
    }
}

/// Fits `parts`, the author's own breaks, to `rules`. Blank parts are left out.
pub fn fit(parts: &[impl AsRef<str>], fit: Fit, rules: &Rules) -> Fitted {
    let mut fitted =
        Fitted { parts: Vec::with_capacity(1), lengths: Vec::with_capacity(1), violations: vec![] };
    for part in parts {
        let part = clean(part.as_ref());
        if !part.is_empty() {
            fitted.add(part, fit, rules);
        }
    }
    if fitted.parts.is_empty() {
        fitted.push(String::new(), 0, rules);
    }
    fitted.check_whole(fit, rules);
    fitted
}

fn room(rules: &Rules, part: usize) -> Room<impl Fn(&str) -> bool> {
    let limit = rules.limit_of(part);
    Room { limit, holds: move |text: &str| rules.length(text) <= limit && rules.excess_bytes(text).is_none() }
}

impl Fitted {
    fn add(&mut self, mut text: Cow<str>, fit: Fit, rules: &Rules) {
        let index = self.parts.len();
        if fit == Fit::Truncate
            && let Some(shorter) = rules.title_limit().and_then(|limit| truncate_title(&text, limit))
        {
            text = Cow::Owned(shorter);
        }
        let length = rules.length(&text);
        let fits = length <= rules.limit_of(index) && rules.excess_bytes(&text).is_none();
        match fit {
            // Past the last part that could be sent, the post is refused whatever is done here.
            _ if fits || index >= rules.max_parts => self.push(text.into_owned(), length, rules),
            Fit::Truncate => {
                let text = room(rules, index).truncate(&text).unwrap_or_else(|| text.into_owned());
                self.measure_and_push(text, rules);
            }
            Fit::Thread if rules.max_parts > 1 => self.thread(&text, rules),
            Fit::Thread | Fit::Error => self.push(text.into_owned(), length, rules),
        }
    }

    fn thread(&mut self, mut rest: &str, rules: &Rules) {
        while !rest.is_empty() {
            let index = self.parts.len();
            let taken = if index < rules.max_parts { room(rules, index).take(rest) } else { None };
            let (part, after) = taken.unwrap_or((rest, ""));
            self.measure_and_push(part.to_owned(), rules);
            rest = after;
        }
    }

    fn measure_and_push(&mut self, part: String, rules: &Rules) {
        let length = rules.length(&part);
        self.push(part, length, rules);
    }

    fn push(&mut self, part: String, length: usize, rules: &Rules) {
        let index = self.parts.len();
        // No thread is longer, so this bounds the violations without hiding one that matters.
        if index < MAX_PARTS {
            self.check_part(index, &part, length, rules);
        }
        self.parts.push(part);
        self.lengths.push(length);
    }

    fn check_part(&mut self, index: usize, part: &str, length: usize, rules: &Rules) {
        let mut too_long = |what: &str, length: usize, unit: &str, limit: usize| {
            let message = format!("{what} has {length} {unit}; the limit on {} is {limit}.", rules.platform);
            let violation = Violation::new("too_long", message).over(length, limit);
            self.violations.push(Violation { part: Some(index), ..violation });
        };
        let limit = rules.limit_of(index);
        let name = || match index {
            0 if limit < rules.limit => "The caption".to_owned(),
            0 => "The text".to_owned(),
            _ => format!("Part {}", index + 1),
        };
        if length > limit {
            too_long(&name(), length, rules.counting.unit(), limit);
        } else if let Some((bytes, limit)) = rules.excess_bytes(part) {
            let has_title = rules.title_limit().is_some() && part.contains('\n');
            let what = if has_title { "The description".into() } else { name() };
            too_long(&what, bytes, "bytes", limit);
        }
        if let Some(limit) = rules.title_limit().filter(|_| index == 0) {
            let length = title(part).chars().count();
            if length > limit {
                too_long("The first line, which is the title,", length, "characters", limit);
            }
        }
    }

    fn check_whole(&mut self, fit: Fit, rules: &Rules) {
        let (platform, count, most) = (rules.platform, self.parts.len(), rules.max_parts);
        if most == 1 && (count > 1 || (fit == Fit::Thread && self.lengths[0] > rules.limit)) {
            let message = format!("There are no threads on {platform}, so the text must be one part.");
            self.violations.push(Violation::new("threads_unsupported", message));
        } else if count > most {
            let message = format!("The thread needs more than the {most} parts that it may have.");
            self.violations.push(Violation::new("thread_too_long", message).over(count, most));
        }
        if self.parts[0].is_empty() && (!rules.has_media || rules.title_limit().is_some()) {
            self.violations.push(Violation::new("empty", "The text is empty."));
        }
        if rules.needs_media() && !rules.has_media {
            self.violations
                .push(Violation::new("media_required", format!("A post on {platform} needs media.")));
        }
    }
}

fn title(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}

/// `None` if the title needs no cut.
fn truncate_title(text: &str, limit: usize) -> Option<String> {
    let room = Room { limit, holds: |title: &str| title.chars().count() <= limit };
    let title = title(text);
    if (room.holds)(title) {
        return None;
    }
    Some(room.truncate(title)? + &text[title.len()..])
}
