//! Counts come from the AppView, to which the account's own server forwards the call.

use crier_domain::engagement::Counts;
use futures::future::try_join_all;
use serde::Deserialize;

use super::session::Session;
use crate::call::Effect;
use crate::{Access, CallError};

const MAX_URIS: usize = 25;
pub const PER_ROUND: usize = 4 * MAX_URIS;

#[derive(Deserialize)]
struct Posts {
    posts: Vec<Post>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Post {
    uri: String,
    like_count: Option<i64>,
    repost_count: Option<i64>,
    reply_count: Option<i64>,
    quote_count: Option<i64>,
}

pub async fn read(
    session: &Session,
    access: &Access<'_>,
    uris: &[&str],
) -> Result<Vec<Option<Counts>>, CallError> {
    let calls: Vec<_> = uris.chunks(MAX_URIS).map(|uris| read_some(session, access, uris)).collect();
    Ok(try_join_all(calls).await?.concat())
}

async fn read_some(
    session: &Session,
    access: &Access<'_>,
    uris: &[&str],
) -> Result<Vec<Option<Counts>>, CallError> {
    let mut url = session.url("app.bsky.feed.getPosts");
    url.query_pairs_mut().extend_pairs(uris.iter().map(|uri| ("uris", uri)));
    let Posts { posts } =
        session.accept(access.call(session.get(access, url), Effect::Repeatable).await?)?.json()?;
    // A deleted post is left out of the answer.
    let counts = |uri: &&str| {
        let post = posts.iter().find(|post| post.uri == *uri)?;
        Some(Counts::reported([post.like_count, post.repost_count, post.reply_count, post.quote_count]))
    };
    Ok(uris.iter().map(counts).collect())
}
