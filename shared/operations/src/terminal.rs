//! Users' text, made harmless for a terminal.

use std::fmt::Write;

use unicode_properties::{GeneralCategory, UnicodeGeneralCategory};

/// Whether it could move the cursor, start an escape sequence, or hide or reorder what is around it.
fn is_unsafe(c: char) -> bool {
    use GeneralCategory::*;
    // Emoji and several scripts are spelled with the two joiners.
    !matches!(c, ' '..='~' | '\u{200c}' | '\u{200d}')
        && matches!(c.general_category(), Control | Format | LineSeparator | ParagraphSeparator)
}

/// The text on one line, with escapes as JSON writes them. So JSON without line breaks keeps its meaning.
pub fn safe(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' => shown.push_str("\\n"),
            c if is_unsafe(c) => {
                c.encode_utf16(&mut [0; 2]).iter().for_each(|unit| _ = write!(shown, "\\u{unit:04x}"));
            }
            c => shown.push(c),
        }
    }
    shown
}

/// Like [`safe`], for the first `length` characters.
pub fn excerpt(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => safe(&text[..end]) + "…",
        None => safe(text),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_steers_a_terminal_is_left() {
        assert_eq!(safe("a\x1b[2J\r\n\u{9b}\u{202e}\x7f"), r"a\u001b[2J\u000d\n\u009b\u202e\u007f");
        assert_eq!(safe("é 日本 👩‍🔬"), "é 日本 👩‍🔬");
        assert_eq!(excerpt("日本語", 2), "日本…");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let text: String = ('\0'..='\u{2fff}').chain('\u{e0000}'..='\u{e007f}').collect();
        let shown = safe(&serde_json::to_string(&text).unwrap());
        assert!(!shown.contains(is_unsafe));
        assert_eq!(serde_json::from_str::<String>(&shown).unwrap(), text);
    }
}
