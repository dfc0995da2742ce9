//! Cutting text that is too long: between words if possible, and never inside a grapheme.

use unicode_segmentation::UnicodeSegmentation;

use super::links::{self, MAX_URL_BYTES};

/// The room in one part.
pub(super) struct Room<F> {
    /// The most that the part may count. Every grapheme outside a link counts at least 1.
    pub limit: usize,
    pub holds: F,
}

impl<F: Fn(&str) -> bool> Room<F> {
    /// The most of `text` that fits, and what is left. `None` if not even one grapheme fits.
    pub fn take<'a>(&self, text: &'a str) -> Option<(&'a str, &'a str)> {
        let end = self.cut(text, &self.holds)?;
        let spaces = text[end..].graphemes(true).take_while(|grapheme| is_break(grapheme));
        Some((&text[..end], &text[end + spaces.map(str::len).sum::<usize>()..]))
    }

    /// The most of `text` that fits with an ellipsis after it.
    pub fn truncate(&self, text: &str) -> Option<String> {
        let end = self.cut(text, |start| (self.holds)(&with_ellipsis(start)))?;
        Some(with_ellipsis(&text[..end]))
    }

    /// Where the longest start of `text` that `fits` ends. All of `text` is one of its starts.
    fn cut(&self, text: &str, fits: impl Fn(&str) -> bool) -> Option<usize> {
        // Looking only this far keeps the cost of a cut apart from the size of the text.
        let reach = text.floor_char_boundary(4 * self.limit + 4 * MAX_URL_BYTES);
        let window = &text[..reach];
        let longest = |ends: &[usize]| last_where(ends, |end| fits(&text[..end]));

        let mut word_ends: Vec<usize> = word_ends(window).take(self.limit).collect();
        if reach == text.len() {
            word_ends.push(reach);
        }
        let whole_words = longest(&word_ends);
        let taken = whole_words.unwrap_or(0);
        let next_end = word_ends.iter().copied().find(|&end| end > taken).unwrap_or(reach);
        let next_word = window[taken..next_end].trim_start();
        if whole_words.is_some() && (self.holds)(next_word) {
            return whole_words;
        }

        // The next word would not fit in a part of its own either. Text in Chinese is one such word.
        let offset = next_end - next_word.len();
        let cuts: Vec<usize> = next_word.grapheme_indices(true).skip(1).map(|(at, _)| offset + at).collect();
        let mut links = links::find(next_word).map(|link| offset + link.start..offset + link.end).peekable();
        let mut outside_links = cuts.clone();
        outside_links.retain(|&cut| {
            while links.next_if(|link| link.end <= cut).is_some() {}
            links.peek().is_none_or(|link| cut <= link.start)
        });
        longest(&outside_links).or(whole_words).or_else(|| longest(&cuts))
    }
}

fn word_ends(text: &str) -> impl Iterator<Item = usize> {
    let mut in_word = false;
    text.grapheme_indices(true).filter_map(move |(at, grapheme)| {
        let was_in_word = std::mem::replace(&mut in_word, !is_break(grapheme));
        (was_in_word && !in_word).then_some(at)
    })
}

fn is_break(grapheme: &str) -> bool {
    grapheme.chars().all(|c| c.is_whitespace() && !matches!(c, '\u{a0}' | '\u{2007}' | '\u{202f}'))
}

/// The last of `ends` that passes, given that those which pass come first. The step doubles and then
/// halves, so the cost follows the answer and not the number of candidates.
fn last_where(ends: &[usize], passes: impl Fn(usize) -> bool) -> Option<usize> {
    let (mut passed, mut step) = (0, 1);
    let mut growing = true;
    while step > 0 {
        if ends.get(passed + step - 1).is_some_and(|&end| passes(end)) {
            passed += step;
        } else {
            growing = false;
        }
        step = if growing { step * 2 } else { step / 2 };
    }
    ends[..passed].last().copied()
}

/// After a link or a domain the ellipsis stands apart, or it would become part of the address.
pub fn with_ellipsis(text: &str) -> String {
    let last_word = text.rsplit(char::is_whitespace).next().unwrap_or_default();
    let may_be_link = last_word.contains("://")
        || last_word.split('.').skip(1).any(|label| label.starts_with(|c: char| c.is_ascii_alphabetic()));
    [text, if may_be_link { " …" } else { "…" }].concat()
}
