//! X's way of counting: version 3 of twitter-text's configuration, with its idea of a link.

use std::borrow::Cow;

use unicode_normalization::{UnicodeNormalization, is_nfc};
use unicode_segmentation::UnicodeSegmentation;

use super::count::is_emoji;
use super::links::{MAX_URL_BYTES, after_scheme, is_top_level, leading};

const MAX_LABEL_CHARACTERS: usize = 63;

pub(super) fn length(text: &str, url_length: usize) -> usize {
    let text = if text.is_ascii() || is_nfc(text) { Cow::Borrowed(text) } else { text.nfc().collect() };
    if !text.contains('.') {
        return weight(&text);
    }
    let (mut length, mut counted, mut searched) = (0, 0, 0);
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        if at >= searched
            && is_latin(c)
            && let Some(bytes) = link_bytes(previous, &text[at..])
        {
            searched = at + bytes;
            if bytes <= MAX_URL_BYTES {
                length += weight(&text[counted..at]) + url_length;
                counted = searched;
            }
        }
        previous = c;
    }
    length + weight(&text[counted..])
}

fn weight(text: &str) -> usize {
    if text.is_ascii() {
        return text.len();
    }
    let of_char = |c| match u32::from(c) {
        0..=0x10ff | 0x2000..=0x200d | 0x2010..=0x201f | 0x2032..=0x2037 => 1,
        _ => 2,
    };
    text.graphemes(true)
        .map(|grapheme| match grapheme.chars().map(of_char).sum() {
            3.. if is_emoji(grapheme) => 2,
            sum => sum,
        })
        .sum()
}

/// The size of the link that `text` begins with, if one may begin after `previous`.
fn link_bytes(previous: char, text: &str) -> Option<usize> {
    if previous.is_ascii_alphanumeric() || matches!(previous, '@' | '＠' | '$' | '#' | '＃') {
        return None;
    }
    if let Some(rest) = after_scheme(text) {
        let host = text.len() - rest.len() + host_bytes(rest, is_in_any_host)?;
        return Some(host + tail_bytes(&text[host..]).0);
    }
    if is_latin(previous) || matches!(previous, '-' | '_' | '.' | '/') {
        return None;
    }
    let host = host_bytes(text, is_latin)?;
    // A bare domain takes in a port or a query only when it has a path.
    let (tail, has_path) = tail_bytes(&text[host..]);
    Some(if has_path { host + tail } else { host })
}

/// The size of the longest run of labels at the start of `text` that ends in a top-level domain.
fn host_bytes(text: &str, is_letter: fn(char) -> bool) -> Option<usize> {
    let (mut at, mut longest) = (0, None);
    loop {
        let label = leading(&text[at..], |c| is_letter(c) || c == '-' || c == '_');
        let is_whole = label.starts_with(is_letter) && label.ends_with(is_letter);
        at += label.len();
        if !is_whole || !text[at..].starts_with('.') || label.chars().count() > MAX_LABEL_CHARACTERS {
            return longest;
        }
        at += 1;
        let last = match leading(&text[at..], |c| c.is_ascii_alphanumeric() || matches!(c, '@' | '+' | '-')) {
            "" => leading(&text[at..], |c| !c.is_ascii() && c.is_alphabetic()),
            ascii => ascii,
        };
        if !label.contains('_') && is_top_level(last) {
            longest = Some(at + last.len());
        }
    }
}

/// The size of the port, path and query at the start of `text`, and whether there is a path.
fn tail_bytes(text: &str) -> (usize, bool) {
    let port = text.strip_prefix(':').map_or("", |rest| leading(rest, |c| c.is_ascii_digit()));
    let mut end = if port.is_empty() { 0 } else { 1 + port.len() };
    let has_path = text[end..].starts_with('/');
    if has_path {
        end += path_bytes(&text[end..]);
    }
    if text[end..].starts_with('?') {
        let query = leading(&text[end..], |c| c.is_ascii_graphic() && !"\"<>\\^`{}".contains(c));
        end += query.trim_end_matches(|c: char| !c.is_ascii_alphanumeric() && !"-_&=#/".contains(c)).len();
    }
    (end, has_path)
}

/// A path may have parentheses, if they are balanced, not empty and at most two deep.
fn path_bytes(text: &str) -> usize {
    let (mut end, mut depth) = (0, 0);
    for (at, c) in text.char_indices() {
        match c {
            '(' if depth < 2 => depth += 1,
            ')' if depth > 0 && !text[..at].ends_with('(') => depth -= 1,
            '+' | '-' | '=' | '_' | '#' | '/' | '\u{400}'..='\u{4ff}' => {}
            _ if is_latin(c) => {}
            // These may be inside a path, but not at its end.
            _ if "!*';:,.$%[]–~@|&".contains(c) => continue,
            _ => break,
        }
        if depth == 0 {
            end = at + c.len_utf8();
        }
    }
    end
}

fn is_latin(c: char) -> bool {
    c.is_ascii_alphanumeric()
        || matches!(c, 'À'..='\u{24f}' | '\u{300}'..='\u{36f}' | '\u{1e00}'..='\u{1eff}' if c != '×' && c != '÷')
}

/// After a scheme, a host may be in any script.
fn is_in_any_host(c: char) -> bool {
    !c.is_whitespace() && !c.is_ascii_punctuation()
}
