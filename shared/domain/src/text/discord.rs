//! Discord reads every message as Markdown, and has no switch to turn that off.

use super::links::{after_scheme, leading};

/// The Markdown that shows exactly `part`. Links are left alone, so that they still work.
pub fn escape(part: &str) -> String {
    let escapes = escapes(part);
    let mut escaped = String::with_capacity(part.len() + escapes.len());
    let mut copied = 0;
    for at in escapes {
        escaped.push_str(&part[copied..at]);
        escaped.push('\\');
        copied = at;
    }
    escaped + &part[copied..]
}

/// The offsets of the characters that need a backslash, in order.
pub(super) fn escapes(text: &str) -> Vec<usize> {
    let mut escapes = Vec::new();
    let mut begins_line = true;
    let mut at = 0;
    while let Some(&byte) = text.as_bytes().get(at) {
        if begins_line && byte != b' ' && byte != b'\t' {
            escapes.extend(block_marker(&text[at..]).map(|offset| at + offset));
            begins_line = false;
        }
        match byte {
            b'\n' => begins_line = true,
            b'\\' | b'*' | b'_' | b'~' | b'`' | b'|' | b'<' | b'[' => escapes.push(at),
            b':' if is_emoji_name(&text[at + 1..]) => escapes.push(at),
            // A link runs to the next space, and a backslash in it would be part of its address.
            b'h' if after_scheme(&text[at..]).is_some_and(|rest| rest.starts_with(char::is_alphanumeric)) => {
                at += leading(&text[at..], |c| !c.is_whitespace()).len() - 1;
            }
            _ => {}
        }
        at += 1;
    }
    escapes
}

/// Where to escape a line that begins as a heading, quote, list item or small print.
fn block_marker(line: &str) -> Option<usize> {
    let marker = leading(line, |c| c.is_ascii_digit() || "#>-.".contains(c));
    if !line[marker.len()..].starts_with([' ', '\t']) {
        return None;
    }
    match marker.strip_suffix('.') {
        Some(number) => number.parse::<u64>().is_ok().then_some(number.len()),
        None => matches!(marker, "#" | "##" | "###" | "-#" | "-" | ">" | ">>>").then_some(0),
    }
}

/// Whether `text` begins like the `tada:` of `:tada:`.
fn is_emoji_name(text: &str) -> bool {
    let name = leading(text, |c| c.is_ascii_alphanumeric() || "_+-".contains(c));
    text[name.len()..].starts_with(':') && name.contains(|c: char| c.is_ascii_alphabetic())
}
