//! A quiet org beside a busy one. It posts at a steady pace, and times each post to its `post.published` webhook.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use futures::future::try_join_all;
use tokio::time::{Instant, interval_at};

use crate::load::Door;
use crate::report::percentiles;
use crate::rig::{Rig, TEXT};
use crate::sink::{Sink, marker};

const EACH_EVERY: Duration = Duration::from_secs(1);

pub struct Neighbour {
    door: Door,
    brand: String,
    channels: Vec<String>,
    sink: Sink,
}

impl Neighbour {
    pub async fn move_in(rig: &Rig) -> Result<Self> {
        Self::with_authors(rig, 50).await
    }

    /// Each has a channel and a connection, so that no post waits for one of the org's own.
    pub async fn with_authors(rig: &Rig, authors: u32) -> Result<Self> {
        let (org, sink) = (rig.world.other_org().await, Sink::webhooks()?);
        let api = &org.test;
        api.subscribe(&sink.url, &["post.published"]).await;
        let mut channels = Vec::new();
        for _ in 0..authors {
            channels.push(api.sandbox(&org.brand, "mastodon").await);
        }
        Ok(Self { door: rig.posts(api)?, brand: org.brand, channels, sink })
    }

    /// The median and 99th percentile of its posts while `busy` runs, in milliseconds.
    pub async fn latency_during<T>(&self, busy: impl Future<Output = Result<T>>) -> Result<([f64; 2], T)> {
        let (began, sent, is_over) = ((Instant::now(), SystemTime::now()), Cell::new(0), Cell::new(false));
        let authors = self.channels.len() as u32;
        let author = async |(channel, number): (&String, u32)| -> Result<()> {
            let mut connection = self.door.connect().await?;
            let mut pace = interval_at(began.0 + EACH_EVERY * (number + 1) / authors, EACH_EVERY);
            loop {
                // Timed from when it should have been sent, so that a stall counts for every post that it held up.
                let marker = marker(began.1 + (pace.tick().await - began.0));
                if is_over.get() && sent.get() > 0 {
                    return Ok(());
                }
                let brand = &self.brand;
                let post = format!(
                    r#"{{"brand":"{brand}","channels":["{channel}"],"content":{{"body":"{TEXT} {marker}"}}}}"#
                );
                self.door.post(&mut connection, &post).await?;
                sent.set(sent.get() + 1);
            }
        };
        let busy = async { busy.await.inspect(|_| is_over.set(true)) };
        let (value, _) = tokio::try_join!(busy, try_join_all(self.channels.iter().zip(0..).map(author)))?;
        Ok((percentiles(self.sink.drain(sent.get()).await?.waits_ms), value))
    }
}
