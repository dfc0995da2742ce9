//! Load that does not wait for answers. It shares the machine with Crier, so each row reports how much it did offer.

use std::cell::RefCell;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use crier_domain::ids::PostId;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::time::{MissedTickBehavior, interval};

use super::Row;
use crate::Plan;
use crate::load::{BATCH, Door, batch_of};
use crate::report::{Figure, percentiles};
use crate::rig::Rig;
use crate::sink::{Response, Sink};
use crate::wire::Connection;

pub const SINGLY: Row = Row {
    name: "overload",
    work: "ten times the posts that Crier can take, one to a request",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan, 1)),
};

pub const IN_BATCHES: Row = Row {
    name: "overload-batches",
    work: "ten times the posts that Crier can take, a hundred to a request",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan, BATCH)),
};

/// One more than the goal, since some requests are not sent.
const TIMES: f64 = 11.0;
/// Twelve times as many as Crier lets one org have in hand. A request that finds them all busy is not sent.
const CONNECTIONS: usize = 6144;

#[derive(Default)]
struct Answers {
    accepted: HashSet<PostId>,
    accepted_ms: Vec<f64>,
    refused_ms: Vec<f64>,
}

fn posts_in(body: &[u8]) -> impl Iterator<Item = PostId> {
    let id =
        |at: usize| str::from_utf8(body[at + 1..].split(|byte| *byte == b'"').next()?).ok()?.parse().ok();
    memchr::memmem::find_iter(body, "\"post_0").filter_map(id)
}

async fn run(plan: &Plan, per_request: usize) -> Result<Vec<Figure>> {
    let (rig, announced) = (Rig::start(plan, &[]).await?, Arc::<Mutex<HashSet<PostId>>>::default());
    let heard = announced.clone();
    let sink = Sink::start(Duration::ZERO, move |call| {
        let is_new = posts_in(call.body).next().is_some_and(|post| heard.lock().insert(post));
        Response { body: String::new(), counts: is_new }
    })?;
    let (api, channel) = (&rig.world.test, rig.sandbox_channels(1).await.remove(0));
    api.subscribe(&sink.url, &["post.created"]).await;
    let tomorrow = format!(r#","publish_at":"{}""#, Timestamp::now() + SignedDuration::from_hours(24));
    let post = rig.post_to(&channel, "", &tomorrow);

    let capacity = rig.posts(api)?.throughput(plan, &sink, |_, _| post.clone()).await?;
    let (door, body) = match per_request {
        1 => (rig.posts(api)?, post),
        _ => (rig.batches(api)?, batch_of(std::iter::repeat_n(post, per_request))),
    };
    let (answers, seconds) = offer(plan, &door, &body, capacity * TIMES / per_request as f64).await?;
    let Answers { accepted, accepted_ms, refused_ms } = answers;
    ensure!(!accepted.is_empty(), "no post was accepted");

    // A post whose request timed out may be announced too, so counting the calls is not enough.
    let unannounced = || accepted.difference(&announced.lock()).count();
    while let missing @ 1.. = unannounced() {
        sink.drain(missing).await.context("posts were acknowledged, and their webhooks never came")?;
    }

    let offered =
        ((accepted_ms.len() + refused_ms.len()) * per_request) as f64 / plan.duration().as_secs_f64();
    let mut figures = vec![
        Figure::new("a second that it can take", capacity),
        Figure::new("times that offered", offered / capacity),
        Figure::new("a second accepted, of which none lost", accepted.len() as f64 / seconds),
        Figure::new("ms p99 to a 2xx", percentiles(accepted_ms)[1]),
    ];
    if !refused_ms.is_empty() {
        let [p50, p99] = percentiles(refused_ms);
        figures.extend([Figure::new("ms p50 to a 429 or 503", p50), Figure::new("ms p99 to one", p99)]);
    }
    rig.finish(figures)
}

/// Sends `rate` requests a second for the plan's time. Gives the answers, and the seconds until the last.
async fn offer(plan: &Plan, door: &Door, body: &str, rate: f64) -> Result<(Answers, f64)> {
    let answers = RefCell::new(Answers::default());
    let send = async |mut connection: Connection| -> Result<Connection> {
        let sent = Instant::now();
        let reply = door.ask(&mut connection, body).await?;
        let (mut answers, took) = (answers.borrow_mut(), sent.elapsed().as_secs_f64() * 1e3);
        match reply.second_word() {
            "200" | "201" => {
                answers.accepted.extend(posts_in(reply.body));
                answers.accepted_ms.push(took);
            }
            "429" | "503" => answers.refused_ms.push(took),
            status => bail!("the server answered {status}: {}", String::from_utf8_lossy(reply.body)),
        }
        Ok(connection)
    };

    let (mut idle, mut open) = (Vec::new(), FuturesUnordered::new());
    for _ in 0..CONNECTIONS {
        idle.push(door.connect().await?);
    }
    let (began, mut due_so_far) = (Instant::now(), 0);
    let mut pace = interval(Duration::from_millis(1));
    pace.set_missed_tick_behavior(MissedTickBehavior::Skip);
    while began.elapsed() < plan.duration() {
        tokio::select! {
            Some(connection) = open.next() => idle.push(connection?),
            _ = pace.tick() => {
                let due = (began.elapsed().as_secs_f64() * rate) as usize;
                let now = (due - std::mem::replace(&mut due_so_far, due)).min(idle.len());
                open.extend(idle.drain(idle.len() - now..).map(&send));
            }
        }
    }
    while open.next().await.transpose()?.is_some() {}
    Ok((answers.take(), began.elapsed().as_secs_f64()))
}
