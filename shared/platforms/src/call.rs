//! What all connectors share: making a request before the deadline, and classing what comes back.

use std::time::Duration;

use crier_domain::Time;
use crier_domain::attempt::{Class, Failure, Landed};
use crier_domain::time::DAY;
use crier_net::{Cause, NetError, Reply, Request, Url};
use serde::de::DeserializeOwned;

use crate::{Access, Profile};

/// A request started with less time than this would most likely be cut off, leaving its outcome unknown.
const LEAST_TIME_LEFT: Duration = Duration::from_millis(200);
/// The code of a failure that says that there is no such thing.
pub const NOT_ON_PLATFORM: &str = "not_on_platform";
const MAX_ID_BYTES: usize = 200;
const MAX_LINK_BYTES: usize = 300;
const MAX_NAME_CHARACTERS: usize = 100;

/// What a request does, which decides what it means to get no clear answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Effect {
    /// A read, or a write that does no harm when done twice.
    Repeatable,
    /// It makes a post public.
    Publishes,
}

impl Effect {
    pub fn unclear(self, code: &'static str, message: impl AsRef<str>) -> Failure {
        let class = if self == Self::Publishes { Class::Uncertain } else { Class::Transient };
        Failure::new(class, code, message)
    }

    fn of_error(self, error: &NetError) -> Failure {
        match &error.cause {
            Cause::Refused(refused) => Failure::new(Class::Transient, refused.code(), refused.to_string()),
            _ if error.may_have_arrived() => self.unclear(error.code(), error.to_string()),
            _ => Failure::new(Class::Transient, error.code(), error.to_string()),
        }
    }
}

impl Access<'_> {
    pub(crate) async fn call(&self, request: Request<'_>, effect: Effect) -> Result<Answer, Failure> {
        let left = self.deadline.since(Time::now());
        if left < LEAST_TIME_LEFT {
            let message = "The attempt ran out of time before the request was sent.";
            return Err(Failure::new(Class::Transient, "attempt_timed_out", message));
        }
        let reply = request.timeout(left).send().await.map_err(|error| effect.of_error(&error))?;
        Ok(Answer { reply, effect })
    }
}

pub struct Answer {
    pub reply: Reply,
    effect: Effect,
}

impl Answer {
    pub fn status(&self) -> u16 {
        self.reply.status.as_u16()
    }

    pub fn is_success(&self) -> bool {
        self.reply.status.is_success()
    }

    /// Reads the body of a success.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T, Failure> {
        serde_json::from_slice(&self.reply.body).map_err(|_| {
            let message = format!("The platform answered {}, but not in its usual form.", self.status());
            self.effect.unclear("reply_unreadable", message)
        })
    }

    /// Reads the body of an error, which a proxy may have replaced with a page.
    pub fn complaint<T: DeserializeOwned + Default>(&self) -> T {
        serde_json::from_slice(&self.reply.body).unwrap_or_default()
    }

    /// Classes an error by its status, and [quotes](Failure::quote) the platform's reason.
    pub fn failure(&self, said: &str, secrets: &[&str]) -> Failure {
        let status = self.status();
        let message = Failure::quote(status, said, secrets);
        match status {
            401 => Failure::new(Class::AuthRevoked, "auth_revoked", message),
            // The server gave up before it had the whole request.
            408 => Failure::new(Class::Transient, "timeout", message),
            429 => Failure::new(Class::RateLimited, "rate_limited", message).retry_at(self.retry_after()),
            400..500 => Failure::new(Class::Rejected, "rejected", message),
            500.. => self.effect.unclear("platform_error", message),
            _ if self.effect == Effect::Publishes => {
                Failure::new(Class::Unknown, "unexpected_reply", message)
            }
            _ => Failure::new(Class::Transient, "unexpected_reply", message),
        }
    }

    fn retry_after(&self) -> Option<Time> {
        let value = self.reply.header("retry-after")?;
        value.parse().ok().and_then(in_seconds).or_else(|| http_date(value).map(within_a_day))
    }
}

fn http_date(text: &str) -> Option<Time> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(text).ok().map(Time::from)
}

pub fn in_seconds(seconds: f64) -> Option<Time> {
    Some(within_a_day(Time::now() + Duration::try_from_secs_f64(seconds).ok()?))
}

/// No platform's limit has a longer window, and a server's mistake must not silence a channel for good.
pub fn within_a_day(time: Time) -> Time {
    time.min(Time::now() + DAY)
}

/// Puts the later of two resets on a rate limit, and leaves any other failure as it is.
pub fn with_reset(failure: Failure, reset: Option<Time>) -> Failure {
    if failure.class != Class::RateLimited {
        return failure;
    }
    let retry_at = failure.retry_at.max(reset.map(within_a_day));
    failure.retry_at(retry_at)
}

/// `None` if the platform has no such thing.
pub fn unless_gone<T>(result: Result<T, Failure>) -> Result<Option<T>, Failure> {
    match result {
        Err(failure) if failure.code == NOT_ON_PLATFORM => Ok(None),
        result => result.map(Some),
    }
}

/// The same cause, as a reason to reconnect the channel.
pub fn revoked(failure: Failure) -> Failure {
    Failure::new(Class::AuthRevoked, "auth_revoked", failure.message)
}

/// `base` with more path segments, each of them escaped.
pub fn join<'s>(base: &Url, segments: impl IntoIterator<Item = &'s str>) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}

/// What a server says goes into the log and onto pages, so it is checked for size and shape.
pub fn landed(id: String, reference: Option<String>, permalink: Option<String>) -> Result<Landed, Failure> {
    let fits =
        |id: &String| (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_graphic());
    if !fits(&id) || !reference.iter().all(fits) {
        return Err(Failure::new(Class::Uncertain, "reply_unreadable", "The platform gave no usable id."));
    }
    Ok(Landed { id, reference, permalink: permalink.and_then(web_link) })
}

pub fn web_link(link: String) -> Option<String> {
    let url = Url::parse(&link).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    (url.as_str().len() <= MAX_LINK_BYTES).then(|| url.into())
}

pub fn is_number(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn short_name(name: &str) -> String {
    name.trim().chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARACTERS).collect()
}

impl Profile {
    pub fn bounded(self) -> Self {
        Self {
            account: short_name(&self.account),
            display_name: short_name(&self.display_name),
            handle: self.handle.as_deref().map(short_name),
            profile_url: self.profile_url.and_then(web_link),
            limits: self.limits,
        }
    }
}

#[cfg(test)]
impl Answer {
    pub fn of(status: u16, body: &serde_json::Value) -> Self {
        let (status, body) = (status.try_into().unwrap(), body.to_string().into());
        Self { reply: Reply { status, headers: Default::default(), body }, effect: Effect::Repeatable }
    }
}

#[cfg(test)]
mod tests {
    use crier_net::header::HeaderMap;

    use super::*;

    fn answer(status: u16, effect: Effect, retry_after: &str) -> Answer {
        let mut headers = HeaderMap::new();
        headers.insert("retry-after", retry_after.parse().unwrap());
        Answer { reply: Reply { status: status.try_into().unwrap(), headers, body: "<html>".into() }, effect }
    }

    #[test]
    fn only_a_request_that_publishes_can_leave_a_post_live() {
        for status in 100..600 {
            assert!(!answer(status, Effect::Repeatable, "").failure("", &[]).class.may_be_live());
            let class = answer(status, Effect::Publishes, "").failure("", &[]).class;
            assert_eq!(class.may_be_live(), !(400..500).contains(&status), "{status}");
        }
        assert_eq!(answer(200, Effect::Publishes, "").json::<u8>().unwrap_err().class, Class::Uncertain);
    }

    #[test]
    fn a_pause_is_read_as_seconds_or_a_date_and_lasts_a_day_at_most() {
        let retry_at = |header| answer(429, Effect::Publishes, header).failure("", &[]).retry_at;
        assert!(retry_at("90").unwrap() > Time::now() + Duration::from_secs(30));
        assert_eq!(retry_at("Sun, 06 Nov 1994 08:49:37 GMT"), "1994-11-06T08:49:37Z".parse().ok());
        assert!(retry_at("99999999999").unwrap() <= Time::now() + DAY);
        assert_eq!([retry_at("-1"), retry_at("NaN"), retry_at("soon")], [None; 3]);
    }

    #[test]
    fn a_secret_that_the_platform_repeats_is_left_out() {
        let failure = answer(404, Effect::Publishes, "").failure("No route /bot1:abc/send", &["1:abc", ""]);
        assert_eq!(failure.message, "The platform answered 404: No route /bot…/send");
    }

    #[test]
    fn a_server_cannot_put_a_huge_id_or_a_script_link_in_the_log() {
        assert_eq!(landed("9".repeat(201), None, None).unwrap_err().class, Class::Uncertain);
        assert!(landed("1".into(), Some("a\0".into()), None).is_err());
        for link in ["javascript:alert(1)".into(), format!("https://a.example/{}", "x".repeat(300))] {
            assert_eq!(landed("1".into(), None, Some(link)).unwrap().permalink, None);
        }
    }
}
