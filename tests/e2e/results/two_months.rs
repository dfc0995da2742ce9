//! A brand's September and October, lived through on a clock that skips ahead.

use std::collections::{BTreeMap, HashMap};

use crier_tests::browser::Browser;

use super::*;
use crate::clock::{skip_to, world_at};

const SEPTEMBER: &str = "2026-09";
const OCTOBER: &str = "2026-10";
const NETWORKS: [&str; 4] = ["x", "bluesky", "mastodon", "discord"];
const COUNTS: [&str; 5] = ["likes", "reposts", "replies", "quotes", "views"];

/// When Crier runs, which month that is in Berlin, how many posts go out, and how many fail on one network.
/// The clocks go back on 25 October.
const DAYS_AT_WORK: [(&str, &str, usize, usize); 7] = [
    ("2026-09-02T09:00:00Z", SEPTEMBER, 2, 1),
    ("2026-09-30T21:20:00Z", SEPTEMBER, 1, 0),
    ("2026-09-30T22:00:00Z", OCTOBER, 2, 0),
    ("2026-10-14T12:00:00Z", OCTOBER, 3, 2),
    ("2026-10-31T22:20:00Z", OCTOBER, 1, 0),
    ("2026-10-31T23:00:00Z", "2026-11", 1, 1),
    ("2026-11-20T12:00:00Z", "2026-11", 0, 0),
];
const TEXTS: [&str; 3] = [
    "Anvil 2.5 is out: builds start 40% sooner, and the cache now survives a restart.",
    "How we cut our test suite from 19 minutes to 4, without deleting a single test.",
    "Office hours are on Thursday. Bring your slowest build and we'll profile it live.",
];

/// Each figure of the report by its JSON pointer, and then by month.
#[derive(Default)]
struct Expected(BTreeMap<String, HashMap<String, u64>>);

impl Expected {
    fn add(&mut self, figure: impl Into<String>, month: &str, count: &Value) {
        *self.0.entry(figure.into()).or_default().entry(month[..7].into()).or_default() +=
            count.as_u64().unwrap_or(0);
    }

    fn of(&self, figure: &str, month: &str) -> u64 {
        self.0[figure].get(month).copied().unwrap_or(0)
    }
}

/// Each source's rows for each day, as last read.
async fn last_rows(world: &World, ty: &str) -> Vec<(String, String, Value)> {
    let days = logged(world, ty).await.into_iter();
    let last: HashMap<_, _> =
        days.map(|day| ((day.text("source").to_owned(), day.text("day").to_owned()), day)).collect();
    let rows = |((source, day), read): ((String, String), Value)| {
        read.list("rows").iter().map(|row| (source.clone(), day.clone(), row.clone())).collect::<Vec<_>>()
    };
    last.into_iter().flat_map(rows).collect()
}

/// Adds up what the log holds, with none of Crier's own sums.
async fn add_readings(expected: &mut Expected, world: &World, months: &HashMap<String, &str>, euros: &str) {
    let rounds = logged(world, "readings.taken").await;
    let outcomes = rounds.iter().flat_map(|round| round.list("outcomes"));
    let latest: HashMap<_, _> =
        outcomes.map(|outcome| (outcome.text("target"), &outcome["counts"])).collect();
    for (target, counts) in latest {
        COUNTS
            .iter()
            .for_each(|name| expected.add(format!("/engagement/{name}"), months[target], &counts[name]));
        COUNTS[..4].iter().for_each(|name| expected.add("/engagement/total", months[target], &counts[name]));
    }
    let readings = logged(world, "newsletter.results_read").await;
    let latest: HashMap<_, _> =
        readings.iter().map(|read| (read.text("delivery"), &read["results"])).collect();
    for (delivery, results) in latest {
        for name in ["delivered", "clicks", "unsubscribes"] {
            expected.add(format!("/newsletters/{name}"), months[delivery], &results[name]);
        }
    }
    for (_, day, row) in last_rows(world, "analytics_day.read").await {
        let figures: &[&str] = match (row["goal"].is_string(), &row["tags"]) {
            (false, tags) if *tags == json!({}) => &["/web/visitors", "/web/untagged"],
            (false, _) => &["/web/visitors"],
            (true, tags) if tags["medium"] == "paid" => &["/web/signups", "paid signups"],
            (true, _) => &["/web/signups"],
        };
        figures.iter().for_each(|figure| expected.add(*figure, &day, &row["visitors"]));
    }
    let euros = crier_domain::ids::split(euros.rsplit('/').next().unwrap()).unwrap().1.to_string();
    for (source, day, row) in last_rows(world, "ad_day.read").await {
        for name in ["spend", "impressions", "clicks"] {
            expected.add(format!("/ads/{}/{name}", usize::from(source != euros)), &day, &row[name]);
        }
    }
}

fn check(report: &Value, expected: &Expected) {
    assert_eq!(report["period"], json!({"since": "2026-10-01", "until": "2026-10-31"}));
    assert_eq!((&report["settling"], report.list("notices")), (&json!(false), &[][..]));
    for figure in expected.0.keys().filter(|figure| figure.starts_with('/')) {
        let [value, previous] = [OCTOBER, SEPTEMBER].map(|month| expected.of(figure, month));
        assert!(value > 0 && previous > 0, "{figure} is empty");
        assert_eq!(report.pointer(figure), Some(&json!({"value": value, "previous": previous})), "{figure}");
    }
    let sum = |list: &str, field: &str| -> u64 {
        report.list(list).iter().filter_map(|row| row.pointer(field)?.as_u64()).sum()
    };
    for (list, field, figure) in [
        ("/publishing/by_network", "/published/value", "/publishing/published"),
        ("/publishing/by_network", "/failed/value", "/publishing/failed"),
        ("/publishing/series", "/value", "/publishing/published"),
        ("/engagement/top_posts", "/total", "/engagement/total"),
        ("/engagement/by_channel", "/total", "/engagement/total"),
        ("/web/series", "/value", "/web/visitors"),
        ("/ads/0/campaigns", "/spend", "/ads/0/spend"),
        ("/ads/1/series", "/value", "/ads/1/spend"),
        ("/ads", "/signups/value", "paid signups"),
        ("/newsletters/top_issues", "/clicks", "/newsletters/clicks"),
    ] {
        assert_eq!(sum(list, field), expected.of(figure, OCTOBER), "{list}");
    }
    assert_eq!(sum("/web/series", "/previous"), expected.of("/web/visitors", SEPTEMBER));
    let [spend, clicks] = ["/ads/0/spend", "/ads/0/clicks"].map(|figure| expected.of(figure, OCTOBER) as f64);
    assert_eq!(report["ads"][0]["cost_per_click"]["value"], (spend / clicks).round() as u64);
    assert_eq!([report.text("/ads/0/currency"), report.text("/ads/1/currency")], ["EUR", "JPY"]);
    assert!(TEXTS.contains(&report.text("/web/top_posts/0/label")));
}

#[tokio::test]
async fn a_report_of_two_sandbox_months_equals_totals_from_the_log_before_and_after_a_replay() {
    let Some(peer) = crier_engines::peer("faketime") else { return };
    let mut world = world_at(&peer, "2026-08-31T12:00:00Z", &[("CRIER_ENGAGEMENT_SCHEDULE", "300ms")]).await;
    let (api, brand) = (&world.test.clone(), &world.brand.clone());
    api.post(format!("/v1/brands/{brand}"), json!({"timezone": "Europe/Berlin"})).await.ok();
    let mut channels = Vec::new();
    for network in NETWORKS {
        channels.push(api.sandbox(brand, network).await);
    }
    let account = |code: &str| json!({"brand": brand, "network": "sandbox", "settings": {"currency": code}});
    let sources = [
        connect(api, ("/v1/ad_accounts", account("EUR"))).await,
        connect(api, ("/v1/ad_accounts", account("JPY"))).await,
        connect(api, ("/v1/analytics_sources", json!({"brand": brand, "provider": "sandbox"}))).await,
    ];
    let sender = api.mail_account(brand, "sandbox", json!({})).await;

    let (mut expected, mut months) = (Expected::default(), HashMap::new());
    for (time, month, posts, failures) in DAYS_AT_WORK {
        skip_to(&mut world, &peer, time).await;
        for text in &TEXTS[..posts] {
            let is_read =
                |target: &Value| target["engagement"]["state"].as_str().is_some_and(|it| it != "collecting");
            let path = format!("/v1/posts/{}", api.announce(brand, text).await);
            let post = api.wait_for(path, |post| post.list("targets").iter().all(is_read)).await;
            months.extend(post.list("targets").iter().map(|target| (target.id().to_owned(), month)));
            expected.add("/publishing/published", month, &json!(NETWORKS.len()));
        }
        if posts > 0 {
            let path = api.schedule_issue(&sender, &format!("Anvil news of {}", &time[..10]), "now").await;
            let issue = api.wait_for(path, |issue| issue["results"].is_object()).await;
            months.insert(issue.text("/deliveries/0/id").to_owned(), month);
            expected.add("/newsletters/issues", month, &json!(1));
        }
        for _ in 0..failures {
            let post = json!({
                "brand": brand, "content": {"body": "No"}, "channels": channels[..1], "metadata": {"simulate": "rejected"},
            });
            api.wait_for_post(api.post("/v1/posts", post).await.ok().id(), "failed").await;
            expected.add("/publishing/failed", month, &json!(1));
        }
    }
    for source in &sources {
        api.wait_for(source, |source| source["covered"]["until"] == "2026-11-20").await;
        read_again(api, source).await;
    }
    add_readings(&mut expected, &world, &months, &sources[0]).await;

    let report = api.get("/v1/reports").await.ok();
    check(&report, &expected);
    world.run(&["replay", "--check"]).await.ok();
    world.crier.terminate().await;
    world.postgres.wipe().await.unwrap();
    world.run(&["replay"]).await.ok();
    world.crier.restart().await;
    assert_eq!(api.wait_for(format!("/v1/reports?brand={brand}&month={OCTOBER}"), |_| true).await, report);

    let (admin, base) = (world.member("admin").await, world.base("test"));
    let [cents, before] = [OCTOBER, SEPTEMBER].map(|month| expected.of("/ads/0/spend", month) as f64 / 100.0);
    let row = format!(r#""ads","total","","spend","EUR","{cents:.2}","{before:.2}""#);
    admin.get(format!("{base}/reports.csv")).await.shows(200, &row);
    look_at(&world, &admin.cookie).await;
}

async fn look_at(world: &World, cookie: &str) {
    let Some(browser) = Browser::open(&world.crier.url) else { return };
    browser.set_cookie(cookie).await;
    for (path, name) in [
        ("/web", "web"),
        ("/ads", "ads"),
        ("/reports?since=2025-12-01", "report-year"),
        ("/reports", "report"),
    ] {
        browser.visit(world.base("test") + path).await;
        browser.audit(name).await;
    }
    browser.see("Acme, October 2026").await;
    let print = "await page.emulateMedia({media: 'print', colorScheme: 'dark'});
        const shown = await page.locator('nav, form, button, .button').filter({visible: true}).count();
        const ink = await page.evaluate(() => getComputedStyle(document.body).color);
        const folder = process.env.CRIER_SCREENSHOTS;
        await page.pdf({format: 'A4', path: folder && `${folder}/report.pdf`});
        await page.emulateMedia({media: null, colorScheme: 'light'});
        return [shown, ink === await page.evaluate(() => getComputedStyle(document.body).color)];";
    assert_eq!(browser.run(print).await, json!([0, true]), "paper gets no controls, and dark ink");

    browser.press("Share").await;
    browser.see("The new link is at the top").await;
    browser.audit("report-sharing").await;
    browser.visit(browser.text(".copyable code").await).await;
    browser.audit("report-shared").await;
}
