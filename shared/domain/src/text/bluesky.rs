//! Bluesky's rich text. Its servers do not parse a post, so the client marks each link, tag and mention.
//!
//! What counts as one follows `@atproto/api`, except that marks never overlap, a link always has a
//! scheme and a host, and the letter case of a scheme or handle does not matter.

use std::borrow::Cow;

use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};
use unicode_segmentation::UnicodeSegmentation;

use super::count::graphemes;
use super::links::{after_scheme, leading};

pub(super) const MAX_BYTES: usize = 3000;

/// A link of more characters than this is shortened.
const LONG_LINK: usize = 40;
/// How much of a shortened link is shown, unless its host alone is longer.
const SHOWN_OF_LINK: usize = 30;
const MAX_TAG_GRAPHEMES: usize = 64;
const MAX_TAG_BYTES: usize = 640;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RichText {
    pub text: String,
    pub facets: Vec<Facet>,
}

/// A range of [`RichText::text`] in UTF-8 bytes, with `end` exclusive.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Facet {
    pub start: usize,
    pub end: usize,
    pub feature: Feature,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Feature {
    /// The whole address, however little of it is shown.
    Link(String),
    /// Without its `#`. A cashtag keeps its `$`.
    Tag(String),
    /// A handle in lower case, without its `@`. The sender resolves it to a DID.
    Mention(String),
}

/// The text to send, with long links shortened, and its facets in order.
pub fn rich_text(part: &str) -> RichText {
    let mut text = String::with_capacity(part.len());
    let mut facets = Vec::new();
    let mut copied = 0;
    for Facet { start, end, feature } in detect(part) {
        text.push_str(&part[copied..start]);
        let shown_start = text.len();
        match feature {
            Feature::Link(_) => text.push_str(&shorten(&part[start..end])),
            Feature::Tag(_) | Feature::Mention(_) => text.push_str(&part[start..end]),
        }
        facets.push(Facet { start: shown_start, end: text.len(), feature });
        copied = end;
    }
    text.push_str(&part[copied..]);
    RichText { text, facets }
}

pub(super) fn as_shown(part: &str) -> Cow<'_, str> {
    if part.split_ascii_whitespace().any(|word| word.len() > LONG_LINK) {
        Cow::Owned(rich_text(part).text)
    } else {
        Cow::Borrowed(part)
    }
}

/// The host always stays whole, so that readers see where a link leads.
fn shorten(link: &str) -> Cow<'_, str> {
    if graphemes(link) <= LONG_LINK {
        return Cow::Borrowed(link);
    }
    let address = after_scheme(link).unwrap_or(link);
    let host_bytes = leading(address, |c| !"/?#".contains(c)).len();
    let mut cuts = address.grapheme_indices(true).skip(SHOWN_OF_LINK).filter(|&(at, _)| at > host_bytes);
    match cuts.next() {
        Some((cut, _)) if address.len() - cut > '…'.len_utf8() => {
            Cow::Owned(format!("{}…", &address[..cut]))
        }
        _ => Cow::Borrowed(address),
    }
}

/// The facets of `text` as it is. Each begins a word or follows an opening parenthesis.
fn detect(text: &str) -> Vec<Facet> {
    let mut facets: Vec<Facet> = Vec::new();
    let mut previous = ' ';
    // In `console.log(user.id)` the first name is no domain, and then neither is the second.
    let mut word_may_link = true;
    for (start, c) in text.char_indices() {
        let begins_word = is_space(previous);
        word_may_link |= begins_word;
        if (begins_word || previous == '(') && facets.last().is_none_or(|last| last.end <= start) {
            let rest = &text[start..];
            let found = match c {
                '@' => mention(rest),
                '$' => cashtag(rest),
                '#' | '＃' if begins_word => tag(rest, c.len_utf8()),
                _ if c.is_ascii_alphabetic() && word_may_link && looks_like_link(rest) => {
                    word_may_link = false;
                    link(rest)
                }
                _ => None,
            };
            facets.extend(found.map(|(bytes, feature)| Facet { start, end: start + bytes, feature }));
        }
        previous = c;
    }
    facets
}

fn looks_like_link(text: &str) -> bool {
    after_scheme(text).is_some() || domain(text).contains('.')
}

/// The letters and digits that `text` begins with, and those joined to them by single dots.
fn domain(text: &str) -> &str {
    let run = leading(text, |c| c.is_ascii_alphanumeric() || c == '.');
    run[..run.find("..").unwrap_or(run.len())].trim_end_matches('.')
}

fn link(text: &str) -> Option<(usize, Feature)> {
    let word = leading(text, |c| !is_space(c));
    let word = word.strip_suffix(['.', ',', ';', ':', '!', '?']).unwrap_or(word);
    let word = word.strip_suffix(')').filter(|_| !word.contains('(')).unwrap_or(word);
    let uri = match after_scheme(word) {
        Some(address) if address.is_empty() || address.starts_with('/') => return None,
        Some(address) => word[..word.len() - address.len()].to_ascii_lowercase() + address,
        None if has_top_level(domain(word)) => format!("https://{word}"),
        None => return None,
    };
    Some((word.len(), Feature::Link(uri)))
}

fn has_top_level(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, last)| tld::exist(last))
}

fn mention(text: &str) -> Option<(usize, Feature)> {
    let run = leading(&text[1..], |c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
    let handle = run.trim_end_matches(['.', '-']).to_ascii_lowercase();
    let is_handle = has_top_level(&handle) || handle.ends_with(".test");
    (is_handle && !text[1 + run.len()..].starts_with('_'))
        .then(|| (1 + handle.len(), Feature::Mention(handle)))
}

fn tag(text: &str, mark_bytes: usize) -> Option<(usize, Feature)> {
    let is_invisible = |c| matches!(c, '\u{ad}' | '\u{2060}' | '\u{200a}'..='\u{200d}' | '\u{20e2}');
    let name = leading(&text[mark_bytes..], |c| !is_space(c) && !is_invisible(c));
    let name = name.trim_end_matches(is_punctuation);
    // U+FE0F makes the mark the start of a keycap emoji.
    let is_tag = !name.starts_with('\u{fe0f}')
        && name.contains(|c: char| !c.is_ascii_digit() && !is_punctuation(c))
        && name.len() <= MAX_TAG_BYTES
        && graphemes(name) <= MAX_TAG_GRAPHEMES;
    is_tag.then(|| (mark_bytes + name.len(), Feature::Tag(name.to_owned())))
}

fn cashtag(text: &str) -> Option<(usize, Feature)> {
    let ticker = leading(&text[1..], |c| c.is_ascii_alphanumeric());
    let (tag, rest) = text.split_at(1 + ticker.len());
    let is_tag = ticker.len() <= 5
        && ticker.starts_with(|c: char| c.is_ascii_alphabetic())
        && rest.chars().next().is_none_or(|c| is_space(c) || ".,;:!?)\"'’".contains(c));
    is_tag.then(|| (tag.len(), Feature::Tag(tag.to_ascii_uppercase())))
}

fn is_space(c: char) -> bool {
    c.is_whitespace() || c == '\u{feff}'
}

fn is_punctuation(c: char) -> bool {
    c.general_category_group() == GeneralCategoryGroup::Punctuation
}
