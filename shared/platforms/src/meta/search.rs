//! Finding a post whose reply was lost among the account's latest.

use std::ops::RangeInclusive;

use crier_domain::Time;
use crier_domain::attempt::Failure;
use serde::Deserialize;

use super::graph::Graph;
use crate::Part;

/// A hundred of Facebook's longest posts, with every character escaped.
const MAX_PAGE_BYTES: usize = 40 << 20;

const PAGE: usize = 100;
/// Threads takes 1,000 replies a day from an account, and fewer posts.
const MAX_PAGES: usize = 10;

/// An edge of the account that lists its posts, newest first.
#[derive(Clone, Copy)]
pub struct Listing {
    pub edge: &'static str,
    /// The id, the text and the time.
    pub fields: &'static str,
}

#[derive(Deserialize)]
struct Listed {
    id: String,
    #[serde(default, alias = "caption", alias = "message")]
    text: String,
    #[serde(alias = "created_time")]
    timestamp: Time,
}

impl Listing {
    /// The id of the newest post in `window` that has the part's text.
    pub async fn find(
        self,
        graph: &Graph<'_>,
        part: &Part<'_>,
        window: RangeInclusive<Time>,
    ) -> Result<Option<String>, Failure> {
        let is_ours = |post: &Listed| {
            window.contains(&post.timestamp)
                && part.earlier.iter().all(|earlier| earlier.id != post.id)
                && essence(&post.text).eq(essence(part.text))
        };
        let (since, limit) = ((window.start().seconds() - 1).to_string(), PAGE.to_string());
        let (account, mut after) = (graph.account()?, None::<String>);
        let query = [("fields", self.fields), ("since", &since), ("limit", &limit)];
        for _ in 0..MAX_PAGES {
            let page = graph
                .page::<Listed>(&[&account, self.edge], &query, after.as_deref(), MAX_PAGE_BYTES)
                .await?;
            if let Some(post) = page.data.iter().find(|post| is_ours(post)) {
                return Ok(Some(post.id.clone()));
            }
            // Threads gives a cursor with no `next`, on its last page too.
            let goes_on = page.data.len() >= PAGE || page.has_next();
            let is_past = page.data.last().is_some_and(|post| post.timestamp < *window.start());
            after = page.cursor().filter(|_| goes_on && !is_past);
            if after.is_none() {
                break;
            }
        }
        Ok(None)
    }
}

/// Instagram may list a caption without its `@`, and Threads a topic without its `#`.
fn essence(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|c| !c.is_whitespace() && !matches!(c, '@' | '#'))
}
