//! Paged lists: `{data, next, prev}`, newest first, with whole URLs as links.

use axum::Json;
use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{StatusCode, Uri};
use crier_domain::Refusal;
use crier_domain::ids::Uuid;
use crier_domain::paging::{Cursor, Page, Paging};
use serde::{Deserialize, Serialize};

use crate::Door;
use crate::browser::Base;
use crate::error::{Error, Result};
use crate::extract::{Query, misshapen, query_pairs};

const DEFAULT_LIMIT: usize = 50;
const MAX_LIMIT: usize = 200;

pub struct Pager {
    pub paging: Paging,
    base: Base,
    uri: Uri,
}

#[derive(Serialize)]
pub struct Paged<T> {
    data: Vec<T>,
    next: Option<String>,
    prev: Option<String>,
}

#[derive(Deserialize)]
struct Asked {
    limit: Option<usize>,
    cursor: Option<String>,
}

fn unknown_cursor() -> Error {
    Error::new(
        StatusCode::BAD_REQUEST,
        "`cursor` is not from this list. Follow `next` and `prev` as they are.",
    )
}

impl FromRequestParts<Door> for Pager {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, door: &Door) -> Result<Self> {
        let Query(Asked { limit, cursor }) = Query::from_request_parts(parts, door).await?;
        let limit = limit.unwrap_or(DEFAULT_LIMIT);
        if !(1..=MAX_LIMIT).contains(&limit) {
            return Err(misshapen(format!("`limit` is a number from 1 to {MAX_LIMIT}.")));
        }
        let read = |cursor: String| match cursor.split_once('-').map(|(way, id)| (way, id.parse())) {
            Some(("older", Ok(id))) => Ok(Cursor::After(id)),
            Some(("newer", Ok(id))) => Ok(Cursor::Before(id)),
            _ => Err(unknown_cursor()),
        };
        let paging = Paging { limit, cursor: cursor.map(read).transpose()? };
        let Ok(base) = Base::from_request_parts(parts, door).await;
        Ok(Self { paging, base, uri: parts.uri.clone() })
    }
}

impl Pager {
    pub fn reply<T>(&self, page: Result<Page<T>, Refusal>, id: fn(&T) -> Uuid) -> Result<Json<Paged<T>>> {
        let page =
            page.map_err(
                |refusal| if refusal.code() == "invalid_cursor" { unknown_cursor() } else { refusal.into() },
            )?;
        let (has_older, has_newer) = match self.paging.cursor {
            None => (page.has_more, false),
            Some(Cursor::After(_)) => (page.has_more, true),
            Some(Cursor::Before(_)) => (true, page.has_more),
        };
        let next = page.items.last().filter(|_| has_older).map(|item| self.link("older", id(item)));
        let prev = page.items.first().filter(|_| has_newer).map(|item| self.link("newer", id(item)));
        Ok(Json(Paged { data: page.items, next, prev }))
    }

    fn link(&self, way: &str, id: Uuid) -> String {
        let query = url::form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query_pairs(self.uri.query()).filter(|(name, _)| name != "cursor"))
            .append_pair("cursor", &format!("{way}-{}", id.simple()))
            .finish();
        self.base.link(format!("{}?{query}", self.uri.path()))
    }
}
