//! The real projections, on a real Postgres that is away while a seed runs.
//!
//! Afterwards the tables catch up with many seeds' logs, in batches that each seed cuts. Then Postgres is lost, the
//! logs are replayed at one go, and every list must answer as before.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::sync::Arc;

use anyhow::{Result, ensure};
use crier_domain::ids::{EndpointId, OrgId, PostId, Uuid};
use crier_domain::paging::{MAX_LIMIT, Page, Paging};
use crier_domain::posts::Post;
use crier_domain::refusal::Kind;
use crier_domain::webhooks::Endpoint;
use crier_domain::{Mode, Record, TypedId};
use crier_engines::Postgres;
use crier_projections::{Changes, PostFilter, Projections, Scratch, Search, StatsFilter, Tenant, Writer};

use crate::check::{Breach, Promise};
use crate::world::{Run, Sabotage, World};

const PAGE: Paging = Paging { limit: MAX_LIMIT, cursor: None };

/// One seed's log, and what it came to.
pub struct History {
    /// As a projector took them while it caught up.
    batches: Vec<Vec<Arc<Record>>>,
    skips_last: bool,
    orgs: BTreeSet<OrgId>,
    /// Oldest first.
    posts: Vec<(OrgId, PostId, Post)>,
    endpoints: Vec<(Tenant, EndpointId)>,
}

impl History {
    pub fn of(world: &World) -> Self {
        // The relay's org is the same in every seed, and they share the tables.
        let salt: Uuid = world.dice.id();
        let own = |org: OrgId| OrgId::from(Uuid::from_u128(org.uuid().as_u128() ^ salt.as_u128()));
        let (mut batches, mut orgs) = (vec![Vec::new()], BTreeSet::new());
        for stored in world.log.messages.borrow().iter() {
            let mut record = stored.record.clone();
            record.org = own(record.org);
            orgs.insert(record.org);
            if world.dice.chance(0.1) {
                batches.push(Vec::new());
            }
            batches.last_mut().expect("there is one from the start").push(Arc::new(record));
        }
        let (posts, endpoints) =
            (world.log.all::<Post>().into_iter(), world.log.all::<Endpoint>().into_iter());
        Self {
            batches,
            skips_last: world.options.sabotage == Some(Sabotage::SkipMessage),
            orgs,
            posts: posts.map(|post| (own(post.org), post.id, post.state)).collect(),
            endpoints: endpoints
                .map(|found| (Tenant { org: own(found.org), mode: found.state.mode }, found.id))
                .collect(),
        }
    }

    async fn catch_up(&self, writer: &mut Writer) -> Result<()> {
        for (batch, left) in self.batches.iter().zip((0..self.batches.len()).rev()) {
            let skipped = usize::from(self.skips_last && left == 0);
            commit(writer, &batch[..batch.len().saturating_sub(skipped)]).await?;
        }
        Ok(())
    }

    async fn answers(&self, db: &Projections) -> Result<Answers> {
        let (mut answers, all) = (Answers::default(), &Search::default());
        for &org in &self.orgs {
            for tenant in [Mode::Test, Mode::Live].map(|mode| Tenant { org, mode }) {
                let listed = db.posts(tenant, &PostFilter::default(), PAGE).await?;
                let logged =
                    self.posts.iter().rev().filter(|(of, _, post)| *of == org && post.mode == tenant.mode);
                answers.misstates_posts |= !listed
                    .items
                    .iter()
                    .map(|row| (row.id, &row.post))
                    .eq(logged.map(|(_, id, post)| (*id, post)));
                for target in listed.items.iter().flat_map(|row| &row.post.targets) {
                    answers.add(
                        "attempts",
                        Page { items: db.attempts(tenant, target.id).await?, has_more: false },
                    );
                }
                answers.add("posts", listed);
                answers.add("events", db.events(tenant, &[], all, PAGE).await?);
                answers.add("audit entries", db.audit(tenant, all, PAGE).await?);
            }
            answers.add("publications", db.relay_stats(org, &StatsFilter::default(), PAGE).await?);
        }
        for &(tenant, endpoint) in &self.endpoints {
            answers.add("deliveries", db.deliveries(tenant, endpoint, None, all, PAGE).await?);
        }
        Ok(answers)
    }
}

#[derive(Default)]
struct Answers {
    /// The name of each row's list, and the row.
    rows: Vec<(&'static str, String)>,
    misstates_posts: bool,
}

impl Answers {
    fn add(&mut self, list: &'static str, page: Page<impl Debug>) {
        self.rows.extend(page.items.iter().map(|row| (list, format!("{row:?}"))));
    }

    fn differences_from(&self, before: &Self) -> impl Iterator<Item = String> {
        let places = 0..self.rows.len().max(before.rows.len());
        let mut pairs = places.map(|place| (before.rows.get(place), self.rows.get(place)));
        let changed = pairs.find(|(before, after)| before != after);
        let changed = changed.map(|(before, after)| format!("{before:?} became {after:?} in a replay"));
        let misstated = self.misstates_posts || before.misstates_posts;
        changed
            .into_iter()
            .chain(misstated.then(|| "a list has other posts than its org and mode have".into()))
    }
}

async fn commit(writer: &mut Writer, records: &[Arc<Record>]) -> Result<()> {
    let mut changes = Changes::default();
    records.iter().try_for_each(|record| changes.add(Ok(record.clone())))?;
    Ok(writer.commit(changes, writer.position() + records.len() as u64).await?)
}

/// As `crier replay` does it.
async fn replay(db: &Projections, records: &[Arc<Record>]) -> Result<Writer> {
    let mut writer = db.writer(Uuid::nil()).await?;
    ensure!(writer.try_open(Scratch::Next, 0).await?, "another writer has the tables");
    commit(&mut writer, records).await?;
    writer.complete(drop).await?;
    let fence = writer.fence().await?;
    writer.install(fence).await?;
    Ok(writer)
}

/// Adds what it finds to the runs that kept their history.
#[tokio::main(flavor = "current_thread")]
pub async fn check<'a>(runs: impl Iterator<Item = &'a mut Run>) -> Result<()> {
    let (histories, mut runs): (Vec<_>, Vec<_>) =
        runs.filter_map(|run| Some((run.history.take()?, run))).unzip();
    if histories.is_empty() {
        return Ok(());
    }
    let mut postgres = Postgres::throwaway().await?;
    let db = Projections::new(&postgres.url())?;
    let breach = |what| Breach { promise: Promise::PostgresIsDisposable, what };

    let (mut writer, mut before) = (replay(&db, &[]).await?, Vec::new());
    for (history, run) in histories.iter().zip(&mut runs) {
        if let Err(error) = history.catch_up(&mut writer).await {
            run.breaches.push(breach(format!("the projector stopped: {error}")));
        }
        before.push(history.answers(&db).await?);
    }

    postgres.kill().await?;
    let refusal = db.reach(Uuid::nil(), 0).await.err();
    ensure!(refusal.is_some_and(|refusal| refusal.kind == Kind::Unavailable), "a list did not answer 503");
    postgres.wipe().await?;
    replay(&db, &Vec::from_iter(histories.iter().flat_map(|history| history.batches.concat()))).await?;

    for ((history, run), before) in histories.iter().zip(runs).zip(before) {
        run.breaches.extend(history.answers(&db).await?.differences_from(&before).map(breach));
        before.rows.iter().for_each(|(list, _)| *run.seen.entry(format!("listed: {list}")).or_default() += 1);
    }
    Ok(())
}
