//! Reddit Ads, by version 3 of its API.

use std::collections::HashMap;

use async_trait::async_trait;
use crier_domain::attempt::Failure;
use crier_domain::days::{Day, Days};
use crier_domain::money::Currency;
use crier_domain::sources::{AdRow, Ads, Link};
use crier_domain::time::HOUR;
use crier_domain::{Refusal, Time};
use crier_net::{Client, Url};
use jiff::tz::TimeZone;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::replies::{self, MAX_PAGE_BYTES, MAX_PAGES, figure, unreadable};
use super::{Connecting, Field, Found, Reader, Reading};
use crate::call::{self, Effect};
use crate::oauth::{ClientAuth, Grant, Provider};
use crate::settings::unverified;
use crate::{Access, Credentials};

const ACCOUNTS: &str = "https://ads-api.reddit.com/api/v3/ad_accounts";
const DAYS_AT_ONCE: usize = 16;

const OAUTH: Provider = Provider {
    authorize: "https://www.reddit.com/api/v1/authorize",
    token: "https://www.reddit.com/api/v1/access_token",
    scopes: &["adsread"],
    // Without it there is no refresh token.
    extra: &[("duration", "permanent")],
    pkce: false,
    client_auth: ClientAuth::Basic,
    console: "https://ads.reddit.com",
    ..Provider::STANDARD
};

const FIELDS: &[Field] = &[
    Field::new("account_id", "Ad account id", "As Reddit's Ads Manager shows it, such as `a2_abc123`."),
    Field::new("client_id", "App id", "Of a developer application in your Reddit business.").optional(),
    Field::new("client_secret", "App secret", "").secret().optional(),
    Field::new("refresh_token", "Refresh token", "Granted to that app, with the scope `adsread`.")
        .secret()
        .optional(),
    Field::new("access_token", "Access token", "In place of those three. It lasts a day at most.")
        .secret()
        .optional(),
    Field::API_URL,
];

pub struct Reddit;

#[derive(Deserialize)]
struct Reply<T> {
    data: T,
    #[serde(default)]
    pagination: Value,
}

#[derive(Deserialize)]
struct Account {
    #[serde(default)]
    name: String,
    currency: String,
    time_zone_id: Option<String>,
}

#[derive(Deserialize)]
struct Campaign {
    id: String,
    name: String,
}

#[derive(Deserialize)]
struct Report {
    metrics: Vec<Map<String, Value>>,
}

impl Report {
    fn rows(&self) -> usize {
        self.metrics.len()
    }
}

#[async_trait]
impl Reader<Ads> for Reddit {
    fn title(&self) -> &'static str {
        "Reddit Ads"
    }

    fn fields(&self) -> &'static [Field] {
        FIELDS
    }

    fn oauth(&self) -> Option<&'static Provider> {
        Some(&OAUTH)
    }

    async fn connect(&self, net: &Client, request: &Connecting<'_>) -> Result<(Link, Credentials), Refusal> {
        let (id, mut grant) = read_settings(net, request).await?;
        let none = Credentials::default();
        if grant.own_client.is_some() {
            let renewed = OAUTH.renew(net, None, &grant, Access::to_connect(net, &none).deadline).await;
            grant = renewed.map_err(|failure| unverified(failure, "refresh_token"))?;
        }
        let credentials = none.with(grant);
        let link = account(&Access::to_connect(net, &credentials), &id).await;
        Ok((link.map_err(|failure| unverified(failure, "account_id"))?, credentials))
    }

    async fn read(&self, access: &Access<'_>, reading: &Reading<'_>) -> Result<Found<AdRow>, Failure> {
        let (link, mut rows) = (reading.link, Vec::new());
        let currency = link.currency.ok_or_else(|| unreadable("currency"))?;
        let campaigns = pages::<Vec<Campaign>>(access, link, "campaigns", None, Vec::len).await?;
        let names: HashMap<_, _> = campaigns.into_iter().flatten().map(|it| (it.id, it.name)).collect();
        for days in reading.days.runs_of(DAYS_AT_ONCE) {
            let reports =
                pages::<Report>(access, link, "reports", Some(&query(link, days)), Report::rows).await?;
            for metrics in reports.iter().flat_map(|report| &report.metrics) {
                rows.extend(Some(row(metrics, &names, currency)?).filter(|(day, _)| days.contains(*day)));
            }
        }
        Ok(rows.into())
    }
}

async fn read_settings(net: &Client, request: &Connecting<'_>) -> Result<(String, Grant), Refusal> {
    let mut given = request.settings.clone();
    if given["refresh_token"].as_str().is_some_and(|token| !token.trim().is_empty()) {
        given["access_token"] = "to-be-renewed".into();
    }
    let mut settings = replies::settings(&given, FIELDS)?;
    let id = settings.text("account_id").and_then(|id| {
        let fits = id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if fits {
            Some(id)
        } else {
            settings.refuse("account_id", "is not an ad account's id, such as a2_abc123")
        }
    });
    let grant = match request.grant {
        Some(grant) => Some(grant.clone()),
        None => settings.grant(net).await,
    };
    settings.finish(id.zip(grant))
}

async fn account(access: &Access<'_>, id: &str) -> Result<Link, Failure> {
    let url = call::join(&access.credentials.grant()?.url(ACCOUNTS), [id]);
    let Account { name, currency, time_zone_id } = ask(access, url, None).await?.data;
    replies::ad_account(id, &name, &currency, time_zone_id.as_deref().unwrap_or("UTC"))
}

/// Clients disagree on the zone of the two times, and on whether the end is included. So it asks for a day
/// more on each side, which holds the days whole in any case. Times must be whole hours.
fn query(link: &Link, days: Days) -> Value {
    let hour = HOUR.as_millis() as i64;
    let next_hour = Time::from_millis((Time::now().millis() / hour + 1) * hour);
    json!({"data": {
        "breakdowns": ["DATE", "CAMPAIGN_ID"],
        "fields": ["SPEND", "IMPRESSIONS", "CLICKS", "KEY_CONVERSION_TOTAL_COUNT"],
        "starts_at": (days.since - 1).start(&TimeZone::UTC),
        "ends_at": (days.until + 2).start(&TimeZone::UTC).min(next_hour),
        "time_zone_id": link.timezone,
    }})
}

fn row(
    metrics: &Map<String, Value>,
    names: &HashMap<String, String>,
    currency: Currency,
) -> Result<(Day, AdRow), Failure> {
    let text = |name: &str| metrics.get(name).and_then(Value::as_str).ok_or_else(|| unreadable(name));
    let count = |name: &str| match metrics.get(name) {
        Some(Value::Null) => Ok(0),
        value => figure(value.unwrap_or(&Value::Null), name),
    };
    let day = text("date")?.get(..10).and_then(|day| day.parse().ok()).ok_or_else(|| unreadable("date"))?;
    let campaign = text("campaign_id")?;
    // An account that tracks no conversions has no such figure.
    let results = Some("key_conversion_total_count").filter(|name| metrics.contains_key(*name));
    let row = AdRow {
        campaign: campaign.into(),
        name: names.get(campaign).map_or(campaign, String::as_str).into(),
        spend: currency.minor_of_micros(count("spend")?),
        impressions: count("impressions")?,
        clicks: count("clicks")?,
        results: results.map_or(Ok(0), count)?,
    };
    Ok((day, row))
}

async fn pages<T: DeserializeOwned>(
    access: &Access<'_>,
    link: &Link,
    list: &str,
    body: Option<&Value>,
    rows_in: fn(&T) -> usize,
) -> Result<Vec<T>, Failure> {
    let mut url = call::join(&access.credentials.grant()?.url(ACCOUNTS), [&*link.external_id, list]);
    url.set_query(Some("page.size=1000"));
    let mut pages = Vec::new();
    while pages.len() < MAX_PAGES {
        let Reply { data, pagination } = ask::<T>(access, url.clone(), body).await?;
        pages.push(data);
        replies::check_rows(pages.iter().map(rows_in).sum())?;
        let Some(next) = pagination["next_url"].as_str().filter(|next| !next.is_empty()) else {
            return Ok(pages);
        };
        // Only its query is taken, so the token goes to no other address.
        let next = Url::parse(next).ok().filter(|next| next.query() != url.query());
        url.set_query(next.ok_or_else(replies::partial)?.query());
    }
    Err(replies::too_many_rows())
}

async fn ask<T: DeserializeOwned>(
    access: &Access<'_>,
    url: Url,
    body: Option<&Value>,
) -> Result<Reply<T>, Failure> {
    let token = &access.credentials.grant()?.access_token;
    let request = match body {
        Some(body) => access.net.post(url).json(body),
        None => access.net.get(url),
    };
    let answer = access.call(request.bearer(token).max_reply(MAX_PAGE_BYTES), Effect::Repeatable).await?;
    if answer.is_success() {
        return answer.json();
    }
    let complaint: Value = answer.complaint();
    let failure = answer.failure(complaint["error"]["message"].as_str().unwrap_or_default(), &[token]);
    // A proxy's 403 is a page, and says nothing of the token.
    Err(if answer.status() == 403 && complaint["error"].is_object() {
        call::revoked(failure)
    } else {
        failure
    })
}
