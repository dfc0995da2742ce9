//! The relay's publications, gateway clients and adapters.

use std::collections::BTreeMap;

use crier_app::relay::{RelayOverview, Tally};
use crier_domain::ids::Uuid;
use crier_domain::relay::adapter_jobs::AdapterJob;
use crier_domain::time::DAY;
use serde_json::json;

use crate::charts::{Bar, Columns, ranking};
use crate::pages::prelude::*;
use crate::words::label;

const PERIODS: [(&str, &str); 3] = [("7", "Last 7 days"), ("90", "Last 90 days"), ("365", "Last year")];
const OUTCOMES: [&str; 4] = ["published", "unknown", "failed", "rejected"];
const RANKED: usize = 10;

pub fn add(routes: &mut Routes) {
    routes.org().get("/relay", page).get("/relay.csv", csv);
}

#[derive(Template)]
#[template(path = "relay.html")]
struct Overview<'a> {
    v: &'a Visit,
    relay: RelayOverview,
}

impl Overview<'_> {
    fn total(&self, outcome: &str) -> u64 {
        self.relay.by_day.iter().filter(|tally| tally.name == outcome).map(|tally| tally.count).sum()
    }

    /// A column for each day, or for each week of a long period.
    fn columns(&self) -> Columns {
        let days = (Time::now().since(self.relay.since).as_secs() / DAY.as_secs()) as u32 + 1;
        let step = if days > 90 { 7 } else { 1 };
        let column = |offset: u32| {
            let start = self.relay.since + DAY * offset;
            let mut counts = BTreeMap::new();
            for tally in
                self.relay.by_day.iter().filter(|tally| (start..start + DAY * step).contains(&tally.day))
            {
                *counts.entry(tally.name.as_str()).or_default() += tally.count;
            }
            let counts =
                OUTCOMES.into_iter().filter_map(|outcome| Some((outcome.into(), *counts.get(outcome)?)));
            (start.timestamp().strftime("%-d %b").to_string(), counts.collect())
        };
        Columns::new(&(0..days).step_by(step as usize).map(column).collect::<Vec<_>>())
    }

    fn bars(&self, tallies: &[Tally]) -> Vec<Bar> {
        let name =
            |tally: &Tally| if tally.name.is_empty() { "Not known".into() } else { label(&tally.name) };
        ranking(tallies.iter().map(|tally| (name(tally), None, tally.count)))
            .into_iter()
            .take(RANKED)
            .collect()
    }
}

fn job_words(job: &AdapterJob) -> (String, String) {
    let name = |value: serde_json::Value| value.as_str().unwrap_or_default().to_owned();
    (label(name(json!(job.request.action))), name(json!(job.state)))
}

async fn overview(v: &Visit) -> crier_app::Result<RelayOverview> {
    v.app.relay_overview(&v.caller, v.query.parse("days")?.unwrap_or(30)).await
}

async fn page(v: Visit) -> Result {
    show(Overview { v: &v, relay: overview(&v).await? })
}

async fn csv(v: Visit) -> Result {
    let fetch = move |_| {
        let v = v.clone();
        async move { Ok(Page { items: overview(&v).await?.by_day, has_more: false }) }
    };
    let row = |tally: Tally| {
        (Uuid::nil(), [tally.day.timestamp().strftime("%F").to_string(), tally.name, tally.count.to_string()])
    };
    export::csv("publications", ["day", "outcome", "count"], fetch, row).await
}
