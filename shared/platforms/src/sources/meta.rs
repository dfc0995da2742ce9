//! Ads on Facebook and Instagram, by the Marketing API's insights.

use async_trait::async_trait;
use crier_domain::Refusal;
use crier_domain::attempt::Failure;
use crier_domain::days::{Day, Days};
use crier_domain::sources::{AdRow, Ads, Link};
use crier_net::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use super::replies::{self, MAX_PAGE_BYTES, MAX_PAGES, figure, unreadable};
use super::{Connecting, Field, Found, Reader, Reading};
use crate::meta::graph::{FACEBOOK, Graph};
use crate::settings::unverified;
use crate::{Access, Credentials};

/// A long report is refused as too much data.
const DAYS_AT_ONCE: usize = 8;
const INSIGHTS: &str = "campaign_id,campaign_name,account_currency,spend,impressions,clicks,results";

const FIELDS: &[Field] = &[
    Field::new("account_id", "Ad account id", "The number that Meta's Ads Manager shows beside its name."),
    Field::new("access_token", "Access token", "A system user's, which does not expire, with `ads_read`.")
        .secret(),
    Field::API_URL,
];

pub struct Meta;

#[derive(Deserialize)]
struct Account {
    #[serde(default)]
    name: String,
    currency: String,
    timezone_name: String,
}

/// A count of nothing may be left out.
#[derive(Deserialize)]
struct Insight {
    date_start: String,
    campaign_id: String,
    campaign_name: String,
    account_currency: String,
    spend: String,
    impressions: Option<Value>,
    clicks: Option<Value>,
    #[serde(default)]
    results: Value,
}

#[async_trait]
impl Reader<Ads> for Meta {
    fn title(&self) -> &'static str {
        "Meta Ads"
    }

    fn fields(&self) -> &'static [Field] {
        FIELDS
    }

    async fn connect(&self, net: &Client, request: &Connecting<'_>) -> Result<(Link, Credentials), Refusal> {
        let mut settings = replies::settings(request.settings, FIELDS)?;
        let id = settings.text("account_id").and_then(|typed| {
            let number = typed.to_lowercase().trim_start_matches("act_").to_owned();
            let fits = (1..=32).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit());
            if fits {
                Some(format!("act_{number}"))
            } else {
                settings.refuse("account_id", "must be a number")
            }
        });
        let grant = settings.grant(net).await;
        let (id, grant) = settings.finish(id.zip(grant))?;

        let credentials = Credentials::default().with(grant);
        let link = account(&Access::to_connect(net, &credentials), &id).await;
        Ok((link.map_err(|failure| unverified(failure, "access_token"))?, credentials))
    }

    async fn read(&self, access: &Access<'_>, reading: &Reading<'_>) -> Result<Found<AdRow>, Failure> {
        let mut rows = Vec::new();
        for days in reading.days.runs_of(DAYS_AT_ONCE) {
            rows.extend(insights(access, reading.link, days).await?);
        }
        Ok(rows.into())
    }
}

async fn account(access: &Access<'_>, id: &str) -> Result<Link, Failure> {
    let fields = [("fields", "name,currency,timezone_name")];
    let Account { name, currency, timezone_name } = Graph::new(access, FACEBOOK)?.get(&[id], &fields).await?;
    replies::ad_account(id, &name, &currency, &timezone_name)
}

async fn insights(access: &Access<'_>, link: &Link, days: Days) -> Result<Vec<(Day, AdRow)>, Failure> {
    let (graph, range) = (Graph::new(access, FACEBOOK)?, json!(days).to_string());
    let (mut after, mut rows) = (None::<String>, Vec::new());
    for _ in 0..MAX_PAGES {
        let mut query = vec![("level", "campaign"), ("fields", INSIGHTS), ("time_increment", "1")];
        query.extend([("limit", "500"), ("time_range", range.as_str())]);
        let edge = [&*link.external_id, "insights"];
        let page = graph.page::<Insight>(&edge, &query, after.as_deref(), MAX_PAGE_BYTES).await?;
        let (has_next, next) = (page.has_next(), page.cursor());
        for insight in page.data {
            rows.push(insight.into_row(link)?);
        }
        replies::check_rows(rows.len())?;
        if !has_next {
            return Ok(rows);
        }
        after = Some(next.filter(|next| Some(next) != after.as_ref()).ok_or_else(replies::partial)?);
    }
    Err(replies::too_many_rows())
}

impl Insight {
    fn into_row(self, link: &Link) -> Result<(Day, AdRow), Failure> {
        let currency = link.currency.filter(|currency| currency.code() == self.account_currency);
        let count = |value: Option<&Value>, what| value.map_or(Ok(0), |value| figure(value, what));
        let row = AdRow {
            spend: currency
                .and_then(|it| it.minor_of_decimal(&self.spend))
                .ok_or_else(|| unreadable("spend"))?,
            impressions: count(self.impressions.as_ref(), "impressions")?,
            clicks: count(self.clicks.as_ref(), "clicks")?,
            results: count(self.results.pointer("/0/values/0/value"), "results")?,
            campaign: self.campaign_id,
            name: self.campaign_name,
        };
        Ok((self.date_start.parse().map_err(|_| unreadable("date"))?, row))
    }
}
