//! Facebook Login, which leads to a person's Pages and to the Instagram accounts that are linked to them.
//!
//! A Page's token does not expire if it was got with a person's long-lived one.

use crier_domain::attempt::Failure;
use serde_json::Value;

use super::graph::{FACEBOOK, Graph};
use crate::Access;
use crate::oauth::{Provider, Swap};

const MAX_LISTS: usize = 5;
const MAX_LIST_BYTES: usize = 1 << 20;

pub const LOGIN: Provider = Provider {
    authorize: "https://www.facebook.com/v27.0/dialog/oauth",
    token: "https://graph.facebook.com/v27.0/oauth/access_token",
    scope_separator: ",",
    // Otherwise a permission that was declined once is never asked for again.
    extra: &[("auth_type", "rerequest")],
    pkce: false,
    long_lived: Some(Swap {
        url: "https://graph.facebook.com/v27.0/oauth/access_token",
        grant_type: "fb_exchange_token",
        token_name: "fb_exchange_token",
        sends_client_id: true,
        sends_client_secret: true,
    }),
    console: "https://developers.facebook.com/apps",
    ..Provider::STANDARD
};

/// The Pages on which the person may post, each with its token and with `fields`.
pub async fn of_person(access: &Access<'_>, fields: &str) -> Result<Vec<(String, Value)>, Failure> {
    let (graph, fields) = (Graph::new(access, FACEBOOK)?, format!("access_token,tasks,{fields}"));
    let (mut pages, mut after) = (Vec::new(), None::<String>);
    for _ in 0..MAX_LISTS {
        let query = [("fields", &*fields), ("limit", "100")];
        let list = graph.page::<Value>(&["me", "accounts"], &query, after.as_deref(), MAX_LIST_BYTES).await?;
        after = list.cursor().filter(|_| list.has_next());
        for page in list.data {
            let may_post = page["tasks"]
                .as_array()
                .is_none_or(|tasks| tasks.iter().any(|task| task == "CREATE_CONTENT"));
            if let Some(token) = page["access_token"].as_str().filter(|_| may_post).map(String::from) {
                pages.push((token, page));
            }
        }
        if after.is_none() {
            break;
        }
    }
    Ok(pages)
}
