//! The request log: what each org's keys asked of the API. It is no record of anything, so it stays
//! out of the event log, is not fsynced, and is dropped rather than waited for.
//!
//! Each list is a ring of pages in a stream of its own, so a busy org wears out only its own history.

use std::collections::HashMap;
use std::time::Duration;

use async_nats::jetstream::stream::{Config, PersistenceMode};
use crier_domain::ids::{OrgId, RequestId};
use crier_domain::keys::Scope;
use crier_domain::time::DAY;
use crier_domain::{Actor, Mode, Refusal, Time};
use crier_log::Store;
use futures::StreamExt;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::{App, Caller, Result};

const KEPT_FOR: Duration = DAY.saturating_mul(14);
const PAGE_SIZE: usize = 200;
const PAGES: u64 = 1000;
const FLUSH_EVERY: Duration = Duration::from_secs(1);
/// What one process keeps between flushes, for one list and for all.
const MAX_WAITING: (usize, usize) = (200, 10_000);
const MAX_PATH_BYTES: usize = 200;
const PAGES_A_SEARCH: u64 = 50;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedRequest {
    pub id: RequestId,
    pub at: Time,
    pub credential: Actor,
    pub method: String,
    /// Such as `/v1/posts/{id}`.
    pub route: String,
    /// Without the query.
    pub path: String,
    pub status: u16,
    pub error_code: Option<String>,
    pub duration_ms: u32,
}

/// A request that has been answered.
pub struct Served<'a> {
    pub method: &'a str,
    pub route: &'a str,
    pub path: &'a str,
    pub status: u16,
    pub error_code: Option<&'static str>,
    pub duration: Duration,
}

#[derive(Debug, Default)]
pub struct RequestFilter {
    pub only_errors: bool,
    /// A request's or a key's id, an error code, a status, or a part of the path.
    pub search: Option<String>,
    /// From [`RequestPage::older`].
    pub before: Option<u64>,
}

#[derive(Debug, Default)]
pub struct RequestPage {
    /// Newest first.
    pub items: Vec<LoggedRequest>,
    /// Where to go on from. A search that found little may have more further back.
    pub older: Option<u64>,
    /// How many requests of about that time were not logged.
    pub dropped: u64,
}

/// Errors are in a list of their own too, so that successes cannot crowd them out.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct List {
    org: OrgId,
    mode: Mode,
    errors: bool,
}

impl List {
    /// `None` matches every page.
    fn subject(self, page: Option<u64>) -> String {
        let (name, slot) =
            (if self.errors { "errors" } else { "all" }, page.map(|page| (page % PAGES).to_string()));
        format!("crier.requests.{}.{}.{name}.{}", self.org, self.mode, slot.as_deref().unwrap_or("*"))
    }
}

#[derive(Default, Serialize, Deserialize)]
struct Page {
    number: u64,
    dropped: u64,
    requests: Vec<LoggedRequest>,
}

#[derive(Default)]
struct Waiting {
    lists: HashMap<List, Page>,
    count: usize,
    is_flushing: bool,
}

#[derive(Default)]
pub(crate) struct RequestLog {
    waiting: Mutex<Waiting>,
    store: OnceCell<Store>,
}

/// The page, and its sequence in the stream.
async fn read(store: &Store, subject: &str) -> Result<Option<(Page, u64)>> {
    let stored = store.last(subject).await?;
    Ok(stored.map(|stored| (postcard::from_bytes(&stored.payload).unwrap_or_default(), stored.sequence)))
}

/// Fills the newest page, and starts others. Another process may be doing the same.
async fn append(store: &Store, list: List, mut new: Page) -> Result<()> {
    for _ in 0..8 {
        let (mut page, mut sequence) = read(store, &list.subject(None)).await?.unwrap_or_default();
        // A page expires as a whole, so it takes no more after a day.
        if page.requests.len() >= PAGE_SIZE
            || page.requests.first().is_some_and(|first| first.at + DAY < Time::now())
        {
            let number = page.number + 1;
            (page, sequence) = read(store, &list.subject(Some(number))).await?.unwrap_or_default();
            if page.number >= number {
                continue;
            }
            page = Page { number, ..Page::default() };
        }
        let taken = new.requests.len().min(PAGE_SIZE - page.requests.len());
        page.requests.extend_from_slice(&new.requests[..taken]);
        page.dropped += new.dropped;
        let payload = postcard::to_stdvec(&page).map_err(Refusal::internal)?;
        if store.put(&list.subject(Some(page.number)), payload.into(), Some(sequence), None).await?.is_some()
        {
            new = Page { requests: new.requests.split_off(taken), ..Page::default() };
            if new.requests.is_empty() {
                break;
            }
        }
    }
    Ok(())
}

impl LoggedRequest {
    fn matches(&self, search: &str) -> bool {
        self.path.contains(search)
            || self.route == search
            || self.error_code.as_deref() == Some(search)
            || search.parse() == Ok(self.status)
            || search.parse() == Ok(self.id)
            || search.parse() == Ok(self.credential)
    }
}

impl App {
    async fn request_store(&self) -> Result<&Store> {
        let config = || Config {
            name: "REQUESTS".into(),
            subjects: vec!["crier.requests.>".into()],
            // Only an unreplicated stream can opt out of fsync.
            num_replicas: 1,
            persist_mode: Some(PersistenceMode::Async),
            max_age: KEPT_FOR,
            max_messages_per_subject: 1,
            ..Default::default()
        };
        let store = self.request_log.store.get_or_try_init(|| self.log.ensure_stream(config())).await;
        store.map_err(|error| Refusal::unavailable(crier_log::UNAVAILABLE, error.to_string()))
    }

    /// Never waits. The request shows in the log about a second later.
    pub fn log_request(&self, caller: &Caller, served: Served<'_>) {
        let mut waiting = self.request_log.waiting.lock();
        let Waiting { lists, count, is_flushing } = &mut *waiting;
        for errors in [false, true].into_iter().filter(|errors| !errors || served.status >= 400) {
            let page = lists.entry(List { org: caller.org, mode: caller.mode(), errors }).or_default();
            if page.requests.len() >= MAX_WAITING.0 || *count >= MAX_WAITING.1 {
                page.dropped += 1;
                continue;
            }
            *count += 1;
            page.requests.push(LoggedRequest {
                id: caller.origin.request.unwrap_or_default(),
                at: Time::now(),
                credential: caller.origin.actor,
                method: served.method[..served.method.floor_char_boundary(16)].into(),
                route: served.route.into(),
                path: served.path[..served.path.floor_char_boundary(MAX_PATH_BYTES)].into(),
                status: served.status,
                error_code: served.error_code.map(String::from),
                duration_ms: served.duration.as_millis().try_into().unwrap_or(u32::MAX),
            });
        }
        if !std::mem::replace(is_flushing, true) {
            tokio::spawn(self.clone().flush_requests());
        }
    }

    async fn flush_requests(self) {
        loop {
            tokio::time::sleep(FLUSH_EVERY).await;
            let lists = {
                let mut waiting = self.request_log.waiting.lock();
                let next = Waiting { is_flushing: !waiting.lists.is_empty(), ..Waiting::default() };
                std::mem::replace(&mut *waiting, next).lists
            };
            if lists.is_empty() {
                return;
            }
            let Ok(store) = self.request_store().await else { continue };
            let write = |(list, page)| async move {
                if let Err(error) = append(store, list, page).await {
                    tracing::debug!(%error, "some requests were left out of the request log");
                }
            };
            futures::stream::iter(lists).for_each_concurrent(8, write).await;
        }
    }

    /// For an org that is being deleted.
    pub async fn purge_requests(&self, org: OrgId) -> Result<()> {
        self.request_store().await?.purge(&format!("crier.requests.{org}.>")).await
    }

    pub async fn logged_requests(
        &self,
        caller: &Caller,
        filter: &RequestFilter,
        limit: usize,
    ) -> Result<RequestPage> {
        self.admit(caller, Scope::AuditRead).await?;
        let list = List { org: caller.org, mode: caller.mode(), errors: filter.only_errors };
        let (store, mut found) = (self.request_store().await?, RequestPage::default());
        let Some((newest, _)) = read(store, &list.subject(None)).await? else { return Ok(found) };
        let before = filter.before.unwrap_or(u64::MAX);
        let last = newest.number.min(before.saturating_sub(1) / PAGE_SIZE as u64);
        let first = last.saturating_sub(PAGES_A_SEARCH - 1);
        let (search, now) = (filter.search.as_deref().map(str::trim), Time::now());
        for number in (first..=last).rev() {
            let page =
                read(store, &list.subject(Some(number))).await?.filter(|(page, _)| page.number == number);
            let Some((page, _)) = page else { return Ok(found) };
            found.dropped += page.dropped;
            for (index, request) in page.requests.into_iter().enumerate().rev() {
                let place = number * PAGE_SIZE as u64 + index as u64;
                if place < before
                    && now < request.at + KEPT_FOR
                    && search.is_none_or(|text| request.matches(text))
                {
                    if found.items.len() == limit {
                        return Ok(RequestPage { older: Some(place + 1), ..found });
                    }
                    found.items.push(request);
                }
            }
        }
        Ok(RequestPage { older: (first > 0).then_some(first * PAGE_SIZE as u64), ..found })
    }
}
