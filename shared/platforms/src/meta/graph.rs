//! Calls to the Graph API, whose errors go by their code and not by their status.

use crier_domain::Time;
use crier_domain::attempt::{Class, Failure};
use crier_domain::engagement::Counts;
use crier_domain::time::{HOUR, MINUTE};
use crier_net::{Method, Request, Url};
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::call::{self, Answer, Effect};
use crate::{Access, attachment};

pub const FACEBOOK: &str = "https://graph.facebook.com/v27.0";
/// Each post takes a call of its own.
pub const ENGAGEMENT_PER_ROUND: usize = 20;

/// The profile or Page that a channel posts as.
#[derive(Serialize, Deserialize)]
pub struct Account {
    pub id: String,
}

#[derive(Deserialize)]
pub struct Created {
    pub id: String,
}

/// One page of an edge.
#[derive(Deserialize)]
pub struct Page<T> {
    pub data: Vec<T>,
    #[serde(default)]
    paging: Value,
}

impl<T> Page<T> {
    /// Only this tells: the last page has a cursor too, and an earlier one may have no rows.
    pub fn has_next(&self) -> bool {
        !self.paging["next"].is_null()
    }

    pub fn cursor(&self) -> Option<String> {
        self.paging["cursors"]["after"].as_str().map(String::from)
    }
}

pub struct Graph<'a> {
    access: Access<'a>,
    base: Url,
    token: String,
    is_optional: bool,
}

#[derive(Default, Deserialize)]
struct Complaint {
    error: Fault,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fault {
    code: i64,
    error_subcode: i64,
    message: String,
    error_user_msg: Option<String>,
    is_transient: bool,
}

impl<'a> Graph<'a> {
    pub fn new(access: &Access<'a>, base: &'static str) -> Result<Self, Failure> {
        let grant = access.credentials.grant()?;
        Ok(Self {
            access: *access,
            base: grant.url(base),
            token: grant.access_token.clone(),
            is_optional: false,
        })
    }

    /// For calls that publishing can do without. A permission that they lack does not hold up the channel.
    pub fn optional(self) -> Self {
        Self { is_optional: true, ..self }
    }

    pub fn with_token(self, token: String) -> Self {
        Self { token, ..self }
    }

    pub fn account(&self) -> Result<String, Failure> {
        Ok(self.access.credentials.unpack::<Account>()?.id)
    }

    pub fn request(&self, method: Method, path: &[&str], query: &[(&str, &str)]) -> Request<'a> {
        let mut url = call::join(&self.base, path.iter().copied());
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        self.access.net.request(method, url).bearer(&self.token)
    }

    pub async fn get<T: DeserializeOwned>(
        &self,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<T, Failure> {
        self.send(self.request(Method::GET, path, query), Effect::Repeatable).await
    }

    /// The page after a cursor, or the first.
    pub async fn page<T: DeserializeOwned>(
        &self,
        edge: &[&str],
        query: &[(&str, &str)],
        after: Option<&str>,
        max_bytes: usize,
    ) -> Result<Page<T>, Failure> {
        let query = Vec::from_iter(query.iter().copied().chain(after.map(|cursor| ("after", cursor))));
        self.send(self.request(Method::GET, edge, &query).max_reply(max_bytes), Effect::Repeatable).await
    }

    /// Sends the members of `fields` that are not null as a form, with JSON for what is not text.
    pub async fn post<T: DeserializeOwned>(
        &self,
        path: &[&str],
        fields: &Value,
        effect: Effect,
    ) -> Result<T, Failure> {
        let given = fields.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), String::from);
        let request =
            self.request(Method::POST, path, &[]).form(given.map(|(name, value)| (name, text(value))));
        self.send(request, effect).await
    }

    pub async fn send<T: DeserializeOwned>(
        &self,
        request: Request<'_>,
        effect: Effect,
    ) -> Result<T, Failure> {
        let answer = self.call(request, effect).await?;
        self.accept(&answer, effect)
    }

    pub async fn call(&self, request: Request<'_>, effect: Effect) -> Result<Answer, Failure> {
        self.access.call(request, effect).await
    }

    pub fn accept<T: DeserializeOwned>(&self, answer: &Answer, effect: Effect) -> Result<T, Failure> {
        if answer.is_success() {
            return answer.json();
        }
        let fault = answer.complaint::<Complaint>().error;
        let by_status =
            answer.failure(fault.error_user_msg.as_ref().unwrap_or(&fault.message), &[&self.token]);
        let limited = |usual| {
            let reset = regained_at(answer).or(by_status.retry_at).unwrap_or(Time::now() + usual);
            Failure::new(Class::RateLimited, "rate_limited", &by_status.message).retry_at(Some(reset))
        };
        let failure = |class, code| Failure::new(class, code, &by_status.message);
        Err(match (fault.code, fault.error_subcode) {
            // After a 5xx the post may exist, whatever the code says.
            _ if by_status.class.may_be_live() => by_status.clone(),
            // How a deleted Page post and a deleted thread are answered.
            (10 | 24, _) if self.is_optional && fault.message.contains("does not exist") => {
                failure(Class::Rejected, call::NOT_ON_PLATFORM)
            }
            (102 | 190, _) => call::revoked(by_status.clone()),
            (3 | 10 | 200..=299, _) if !self.is_optional => call::revoked(by_status.clone()),
            // A missing permission, a block for spam or abuse, or the same post twice in a row.
            (3 | 10 | 200..=299 | 368 | 506, _) | (4, 2_207_051) => failure(Class::Rejected, "rejected"),
            // Calls during a block make it longer.
            (4 | 17 | 32 | 341 | 613 | 80_000..=80_014, _) => limited(MINUTE * 5),
            // The posts of one day.
            (9, _) => limited(HOUR),
            (100, 33) => failure(Class::Rejected, call::NOT_ON_PLATFORM),
            // Its own message would put the signed link in the log.
            (9004, _) => unfetched(),
            // The container, one of its items or the post that it replies to is not ready.
            (24 | 9007, _) | (_, 4_279_004) => failure(Class::Transient, "media_processing"),
            (code, _) if matches!(code, -2 | -1 | 1 | 2) || fault.is_transient => match effect {
                Effect::Publishes => failure(Class::Uncertain, "platform_error"),
                Effect::Repeatable => failure(Class::Transient, "platform_error"),
            },
            _ => by_status.clone(),
        })
    }

    /// `None` if there is no such object.
    pub async fn find(&self, path: &[&str], query: &[(&str, &str)]) -> Result<Option<Value>, Failure> {
        call::unless_gone(self.get(path, query).await)
    }

    pub async fn delete(&self, id: &str) -> Result<(), Failure> {
        let deleted = self.send::<Value>(self.request(Method::DELETE, &[id], &[]), Effect::Repeatable).await;
        match deleted {
            // A post that may not be deleted gets the same answer as one that is gone.
            Err(failure) if failure.class == Class::Rejected => {
                match self.find(&[id], &[("fields", "id")]).await? {
                    Some(_) => Err(failure),
                    None => Ok(()),
                }
            }
            deleted => deleted.map(drop),
        }
    }

    /// Reads `fields(id)` of each post.
    pub async fn counts(
        &self,
        ids: &[&str],
        fields: fn(&str) -> &'static str,
        count: fn(&Value) -> Counts,
    ) -> Result<Vec<Option<Counts>>, Failure> {
        let mut reads = Vec::with_capacity(ids.len());
        for &id in ids {
            reads.push(
                async move { Ok(self.find(&[id], &[("fields", fields(id))]).await?.as_ref().map(count)) },
            );
        }
        try_join_all(reads).await
    }
}

/// An upload that the platform no longer has is made again.
pub fn expired_if_gone<T>(result: Result<T, Failure>) -> Result<T, Failure> {
    call::unless_gone(result)?.ok_or_else(attachment::upload_expired)
}

pub fn unfetched() -> Failure {
    let cause = "The platform could not fetch the media. It must be able to reach Crier's public URL.";
    Failure::new(Class::Transient, Failure::UPLOAD_EXPIRED, cause)
}

/// The header lists, for each business, the minutes until each of its limits is lifted.
fn regained_at(answer: &Answer) -> Option<Time> {
    let usage: Value = serde_json::from_str(answer.reply.header("x-business-use-case-usage")?).ok()?;
    let limits = usage.as_object()?.values().filter_map(Value::as_array).flatten();
    let minutes =
        limits.filter_map(|limit| limit["estimated_time_to_regain_access"].as_f64()).fold(0.0, f64::max);
    call::in_seconds(minutes * 60.0).filter(|_| minutes > 0.0)
}
