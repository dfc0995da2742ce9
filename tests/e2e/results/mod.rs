//! Ad accounts, analytics sources and reports.

mod joins;
mod providers;
mod sharing;
mod two_months;

use crier_domain::Time;
use crier_domain::days::Day;
use crier_tests::fakes::Fake;
use crier_tests::fakes::sources::{Fact, GOAL, Reporter, ZONE};
use crier_tests::{Api, Fields, World};
use jiff::tz::TimeZone;
use serde_json::{Value, json};

/// A failed reading is tried again within half a second, and a day lasts 24 s.
const QUICK: (&str, &str) = ("CRIER_ENGAGEMENT_SCHEDULE", "1s");

fn today() -> Day {
    Day::of(Time::now(), &TimeZone::get(ZONE).unwrap())
}

fn fact(day: Day, tags: [&str; 4], figures: [u64; 4]) -> Fact {
    Fact { day, tags: tags.map(String::from), is_goal: false, figures }
}

/// The path of the list that the fake belongs in, and the request that connects it.
fn request<R: Reporter>(brand: &str, fake: &Fake<R>) -> (&'static str, Value) {
    let (provider, settings) = (fake.provider(), fake.settings());
    if R::IS_AD_NETWORK {
        ("/v1/ad_accounts", json!({"brand": brand, "network": provider, "settings": settings}))
    } else {
        let goals = [GOAL];
        let source = json!({"brand": brand, "provider": provider, "settings": settings, "goals": goals, "timezone": ZONE});
        ("/v1/analytics_sources", source)
    }
}

/// Gives its path, once it has been read.
async fn connect(api: &Api, (list, request): (&str, Value)) -> String {
    let path = format!("{list}/{}", api.post(list, request).await.ok().id());
    api.wait_for(&path, |source| source["read_at"].is_string()).await;
    path
}

/// Has the source read until it passes a check.
async fn read_until(api: &Api, path: &str, check: impl Fn(&Value) -> bool) -> Value {
    let asked = api.post(format!("{path}/refresh"), json!({})).await;
    assert!(asked.is_ok() || asked.json["code"] == "source_needs_reauth", "{asked}");
    api.wait_for(path, check).await
}

/// Waits for a round that began after this was called. The first to end may have begun earlier.
async fn read_again(api: &Api, path: &str) -> Value {
    let mut source = api.get(path).await.ok();
    for _ in 0..2 {
        let before = source["read_at"].take();
        source = read_until(api, path, |source| source["read_at"] != before).await;
    }
    source
}

/// The data of each event of this type, such as `ad_day.read`, straight from NATS.
async fn logged(world: &World, ty: &str) -> Vec<Value> {
    let jetstream = async_nats::jetstream::new(async_nats::connect(world.nats.url()).await.unwrap());
    let (log, mut found) = (jetstream.get_stream("LOG").await.unwrap(), Vec::new());
    for position in 1..=world.log_end().await {
        let Ok(message) = log.get_raw_message(position).await else { continue };
        let events: Vec<Value> = serde_json::from_slice(&message.payload).unwrap();
        let own = events.into_iter().filter(|event| event["type"] == format!("crier.{ty}.v1"));
        found.extend(own.map(|mut event| event["data"].take()));
    }
    found
}
