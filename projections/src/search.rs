//! What a list is searched for: an id, or else words.

use crier_domain::ids::{self, OrgId, PostId, Uuid};
use crier_domain::{Problems, TypedId};

use crate::{Result, columns};

const MAX_LENGTH: usize = 200;
/// The index of trigrams needs this many letters or digits in a row. Anything less is a short term.
const TRIGRAM: usize = 3;

/// The default finds everything.
#[derive(Clone, Debug, Default)]
pub struct Search(String);

/// Letter by letter, since `str::to_lowercase` spells a sigma by its place in the word.
pub(crate) fn searchable(text: &str) -> String {
    columns::text(text).chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c }).collect()
}

/// The keys under which short terms find a text that is [`searchable`].
///
/// Keys for every pair of Latin letters would cost as much again as the trigrams, and `ai` would find `said`.
/// So those are found only as words.
pub(crate) fn short_terms(org: OrgId, text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| is_short_word(word));
    columns::array(keys(org, words.chain(signs(text))))
}

fn is_short_word(text: &str) -> bool {
    (1..TRIGRAM).contains(&text.len()) && is_latin(text)
}

fn is_latin(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Each character, and each pair, that has no space and is more than Latin letters and digits.
fn signs(text: &str) -> impl Iterator<Item = &str> {
    let runs = text.split_whitespace().filter(|run| !is_latin(run));
    let pieces = runs.flat_map(|run| {
        run.char_indices().flat_map(move |(start, _)| {
            let rest = &run[start..];
            rest.char_indices().take(TRIGRAM - 1).map(move |(last, c)| &rest[..last + c.len_utf8()])
        })
    });
    pieces.filter(|piece| !is_latin(piece))
}

/// They differ between orgs, so that the planner does not take a term for common because another org uses it.
fn keys<'a>(org: OrgId, terms: impl Iterator<Item = &'a str>) -> Vec<i32> {
    let of_org = crc32fast::hash(org.uuid().as_bytes());
    let key = |term: &str| {
        let mut hasher = crc32fast::Hasher::new_with_initial(of_org);
        hasher.update(term.as_bytes());
        hasher.finalize() as i32
    };
    let mut keys: Vec<_> = terms.map(key).collect();
    keys.sort_unstable();
    keys.dedup();
    keys
}

impl Search {
    /// Reads a list's `q`.
    pub fn new(typed: Option<&str>) -> Result<Self> {
        let (typed, mut problems) = (typed.unwrap_or_default().trim(), Problems::default());
        problems.limit_length("q", typed, MAX_LENGTH);
        problems.finish().map(|()| Self(searchable(typed)))
    }

    pub(crate) fn text(&self) -> &str {
        &self.0
    }

    /// For `LIKE`, on a column that is [`searchable`].
    pub(crate) fn pattern(&self) -> Option<String> {
        let literal = self.0.replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
        (!literal.is_empty()).then(|| format!("%{literal}%"))
    }

    /// What a text's [`short_terms`] must hold, unless its trigrams can find this.
    pub(crate) fn short_terms(&self, org: OrgId) -> Option<Vec<i32>> {
        let has_trigram =
            self.0.split(|c: char| !c.is_alphanumeric()).any(|run| run.chars().count() >= TRIGRAM);
        let word = Some(self.text()).filter(|word| is_short_word(word));
        Some(keys(org, word.into_iter().chain(signs(&self.0))))
            .filter(|keys| !has_trigram && !keys.is_empty())
    }

    pub(crate) fn id<I: TypedId>(&self) -> Option<I> {
        self.0.parse().ok()
    }

    /// The first and last of the ids that it names, if it is one. A post's takes in its targets'.
    pub(crate) fn ids(&self) -> Option<(Uuid, Uuid)> {
        let (_, id) = ids::split(&self.0)?;
        Some((id, self.id::<PostId>().map_or(id, |post| post.target(u8::MAX).uuid())))
    }
}
