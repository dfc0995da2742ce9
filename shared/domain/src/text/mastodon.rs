//! Mastodon's way of counting.

use super::count::graphemes;
use super::links::{self, MAX_URL_BYTES, leading};

const MAX_DOMAIN_BYTES: usize = 253;

pub(super) fn length(text: &str, url_length: usize) -> usize {
    let (mut length, mut counted) = (0, 0);
    for link in links::find(text) {
        let (before, url) = (&text[counted..link.start], &text[link.clone()]);
        if !before.ends_with(|c: char| c.is_ascii_alphanumeric() || "@$#".contains(c)) && is_recognised(url) {
            length += length_without_links(before) + url_length;
            counted = link.end;
        }
    }
    length + length_without_links(&text[counted..])
}

/// Mastodon links only to a named host under a real top-level domain.
fn is_recognised(url: &str) -> bool {
    let host = leading(links::after_scheme(url).unwrap_or_default(), |c| !":/?#".contains(c));
    url.len() <= MAX_URL_BYTES && host.rsplit_once('.').is_some_and(|(_, last)| links::is_top_level(last))
}

fn length_without_links(text: &str) -> usize {
    let (mut length, mut counted) = (0, 0);
    for (at, _) in text.match_indices('@') {
        if at < counted || text[..at].ends_with(|c| is_word(c) || c == '=' || c == '/') {
            continue;
        }
        let user = name(&text[at + 1..], |c| c.is_ascii() && is_word(c));
        let user_end = at + 1 + user.len();
        let server = text[user_end..].strip_prefix('@').map_or("", |rest| name(rest, is_word));
        if !user.is_empty() && (1..=MAX_DOMAIN_BYTES).contains(&server.len()) {
            length += graphemes(&text[counted..user_end]);
            counted = user_end + 1 + server.len();
        }
    }
    length + graphemes(&text[counted..])
}

/// The name that `text` begins with: letters, with dots and hyphens only between them.
fn name(text: &str, is_letter: impl Fn(char) -> bool) -> &str {
    if !text.starts_with(&is_letter) {
        return "";
    }
    leading(text, |c| is_letter(c) || c == '.' || c == '-').trim_end_matches(['.', '-'])
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}
