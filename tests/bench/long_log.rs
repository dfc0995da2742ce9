//! A log with very many published posts. It is written once, and every run starts a NATS on it.

use std::time::Duration;

use anyhow::{Result, ensure};
use crier_domain::attempt::Landed;
use crier_domain::ids::{BrandId, ChannelId, CommandId, KeyId, OrgId, PostId, RequestId};
use crier_domain::posts::{
    Content, Post, PostEvent, PublishPolicy, Revision, Schedule, Start, Text, Timing, new_post_id,
};
use crier_domain::record::{Draft, Origin, Position, subject};
use crier_domain::{Actor, Aggregate, Mode, Platform, Time, TypedId};
use crier_engines::{Nats, NatsOptions, Postgres};
use crier_tests::{Api, Settings, World};
use tempfile::TempDir;

use crate::Plan;
use crate::rig::TEXT;

/// How many posts are open at once, so that each one's messages lie apart as they do under load.
const ROUND: u32 = 64;

pub struct LongLog {
    /// A caller of the org, which has one sandbox channel.
    pub test: Api,
    pub brand: String,
    settings: Settings,
    data: TempDir,
}

/// Engines for one run. Postgres is empty.
pub struct Engines {
    pub settings: Settings,
    _running: (Nats, Postgres, TempDir),
}

impl LongLog {
    pub async fn of(plan: &Plan) -> Result<&Self> {
        ensure!(!plan.cluster, "its log is written for one server, so it cannot run with --cluster");
        plan.long_log.get_or_try_init(|| Self::write(plan.posts)).await
    }

    async fn write(posts: u32) -> Result<Self> {
        eprintln!("writing a log of {posts} posts");
        let data = TempDir::with_prefix("crier-")?;
        let nats = Nats::start(data.path(), NatsOptions { lazy_sync: true, ..Default::default() }).await?;
        let mut world =
            World::on(nats, Postgres::throwaway().await?, &[("CRIER_NATS_MONITOR_URL", "")]).await;
        let channel = world.test.sandbox(&world.brand, "mastodon").await.parse()?;
        world.crier.kill().await;

        let mut writer = Writer {
            jetstream: async_nats::jetstream::new(async_nats::connect(world.nats.url()).await?),
            end: world.log_end().await,
            org: world.org.parse()?,
            brand: world.brand.parse()?,
            author: Actor::Key(KeyId::generate()),
            channel,
        };
        for first in (0..posts).step_by(ROUND as usize) {
            writer.publish(first..posts.min(first + ROUND)).await?;
        }
        world.nats.stop().await?;
        Ok(Self { test: world.test, brand: world.brand, settings: world.settings, data })
    }

    pub async fn start(&self, plan: &Plan) -> Result<Engines> {
        let scratch = TempDir::with_prefix_in("crier-", &plan.postgres_in)?;
        let nats = Nats::start(self.data.path(), NatsOptions::default()).await?;
        let postgres = Postgres::start(&scratch.path().join("postgres")).await?;
        let mut settings = self.settings.clone();
        settings.insert("CRIER_NATS_URL".into(), nats.url());
        settings.insert("CRIER_NATS_MONITOR_URL".into(), nats.monitor_url());
        settings.insert("CRIER_DATABASE_URL".into(), postgres.url());
        settings.extend(plan.settings.iter().cloned());
        Ok(Engines { settings, _running: (nats, postgres, scratch) })
    }
}

/// Appends what Crier would, from the same deciders, at many times the pace of its API.
struct Writer {
    jetstream: async_nats::jetstream::Context,
    end: Position,
    org: OrgId,
    brand: BrandId,
    author: Actor,
    channel: ChannelId,
}

impl Writer {
    async fn publish(&mut self, numbers: std::ops::Range<u32>) -> Result<()> {
        let mut posts: Vec<_> =
            numbers.map(|number| (number, new_post_id(PostId::generate()), Post::default())).collect();
        let (time, anchors, count) = (Time::now(), self.end + 1, posts.len() as u64);
        let mut acks = Vec::new();
        for version in 1..=3 {
            for ((number, id, post), anchor) in posts.iter_mut().zip(anchors..) {
                let events = self.decide(version, *number, *id, post, time);
                events.iter().for_each(|event| post.evolve(event, time));
                self.end += 1;
                let (origin, previous, anchor) = match version {
                    1 => (
                        Origin {
                            actor: self.author,
                            request: Some(RequestId::generate()),
                            ..Origin::default()
                        },
                        0,
                        0,
                    ),
                    _ => (Origin::default(), self.end - count, anchor),
                };
                let (org, id, command) = (self.org, *id, CommandId::generate());
                let draft = Draft {
                    org,
                    id,
                    events: &events,
                    state: &*post,
                    version,
                    previous,
                    anchor,
                    command,
                    time,
                    origin: &origin,
                };
                acks.push((
                    self.end,
                    self.jetstream.publish(subject::<Post>(org, id), draft.encode()).await?,
                ));
            }
        }
        for (position, ack) in acks {
            ensure!(
                tokio::time::timeout(Duration::from_secs(60), ack).await??.sequence == position,
                "something else wrote to the log"
            );
        }
        Ok(())
    }

    fn decide(&self, version: u64, number: u32, id: PostId, post: &Post, now: Time) -> Vec<PostEvent> {
        let (target, policy) = (id.target(1), PublishPolicy::default());
        match version {
            1 => {
                let body = format!("{TEXT} #{number}");
                let content = Some(Content { body: Some(body.clone()), ..Content::default() });
                let mut text = Text { content, ..Text::default() };
                text.add_target("Sandbox", &[body]);
                let channels = vec![(self.channel, Platform::Mastodon)];
                let revision = Revision { author: self.author, channels, text, needs_approval: false };
                let timing = Timing::Fixed(Schedule { at: now, by: None, slot: false });
                Post::create(id, Mode::Test, self.brand, revision, timing, false)
            }
            2 => post.start(target, Start::Attempt, now, policy),
            _ => {
                let permalink = Some(format!("https://mastodon.test/@bench/{number}"));
                post.land(
                    target,
                    1,
                    0,
                    &Landed { id: number.to_string(), reference: None, permalink },
                    now,
                    policy,
                )
            }
        }
    }
}
