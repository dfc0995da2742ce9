//! How much is open for each org and platform, and whether more may start.

use std::collections::HashMap;
use std::hash::Hash;
use std::time::Duration;

use super::QueueId;
use crate::Time;
use crate::agenda::Pool;
use crate::ids::OrgId;

const MAX_BACKGROUND_CALLS: usize = 64;
/// How many of a queue's posts may be between their job and their attempt. Those wait in Crier's own
/// queues, where everyone else's work would stand behind them.
pub(in crate::agenda) const MAX_STARTING: usize = 192;
/// The same beside another of its org's queues, or while another org is expected.
pub(in crate::agenda) const MAX_STARTING_WHEN_SHARED: usize = 32;
/// An org that has started a post is expected to start another for this long.
pub(in crate::agenda) const EXPECTED_FOR: Duration = Duration::from_secs(60);
/// The limit beside another org's posts. It leaves the processor and the disk some slack for that org's posts.
pub(in crate::agenda) const MAX_STARTING_BESIDE_OTHERS: usize = 10;
/// If none of them has started in this time, their worker may be gone, and the rest need not wait.
pub(in crate::agenda) const STARTS_WITHIN: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(super) struct Load {
    by_queue: HashMap<QueueId, usize>,
    by_pool: HashMap<Pool, usize>,
    by_org: HashMap<OrgId, usize>,
    /// The queues that have lately issued a post.
    starting: HashMap<QueueId, Starting>,
    /// Who started the latest post, and until when they are expected.
    latest: Option<(OrgId, Time)>,
    /// Until when the org before that one is expected.
    shared_until: Option<Time>,
}

#[derive(Default)]
struct Starting {
    count: usize,
    forgotten_at: Time,
    /// One has started since the last look at the clock, and others still wait.
    is_moving: bool,
}

impl Load {
    /// Counts calls that are issued or under way.
    pub fn add(&mut self, queue @ (org, pool): QueueId, by: isize) {
        count(&mut self.by_queue, queue, by);
        count(&mut self.by_pool, pool, by);
        count(&mut self.by_org, org, by);
    }

    pub fn begin_start(&mut self, queue @ (org, _): QueueId, now: Time) {
        if let Some((other, until)) = self.latest.replace((org, now + EXPECTED_FOR))
            && other != org
            && until > now
        {
            self.shared_until = Some(until);
        }
        let starting = self.starting.entry(queue).or_default();
        (starting.count, starting.forgotten_at) = (starting.count + 1, now + STARTS_WITHIN);
    }

    pub fn end_start(&mut self, queue: QueueId) {
        if let Some(starting) = self.starting.get_mut(&queue) {
            starting.count = starting.count.saturating_sub(1);
            starting.is_moving = starting.count > 0;
        }
    }

    pub fn forget_stalled_starts(&mut self, now: Time) {
        self.starting.retain(|_, starting| {
            if std::mem::take(&mut starting.is_moving) {
                starting.forgotten_at = now + STARTS_WITHIN;
            }
            starting.forgotten_at > now
        });
        self.shared_until.take_if(|until| *until <= now);
    }

    fn max_starting(&self) -> usize {
        let mut orgs = self.starting.keys().map(|(org, _)| org);
        let first = orgs.next();
        match self.starting.len() {
            ..2 if self.shared_until.is_none() => MAX_STARTING,
            _ if orgs.all(|org| Some(org) == first) => MAX_STARTING_WHEN_SHARED,
            _ => MAX_STARTING_BESIDE_OTHERS,
        }
    }

    /// When a queue that waits for its starts stops waiting.
    pub fn wake_at(&self) -> Option<Time> {
        let limit = self.max_starting();
        let full = self.starting.values().filter(|starting| starting.count >= limit);
        full.map(|starting| starting.forgotten_at).min()
    }

    pub fn has_room(&self, queue @ (org, pool): QueueId, max_calls: usize) -> bool {
        let limit = if pool == Pool::Background { MAX_BACKGROUND_CALLS.min(max_calls) } else { max_calls };
        let under = |count: Option<&usize>, limit| count.is_none_or(|count| *count < limit);
        under(self.starting.get(&queue).map(|starting| &starting.count), self.max_starting())
            && under(self.by_queue.get(&queue), limit / 2)
            && under(self.by_pool.get(&pool), limit)
            && (pool == Pool::Chores || under(self.by_org.get(&org), max_calls))
    }
}

fn count<K: Copy + Eq + Hash>(counts: &mut HashMap<K, usize>, key: K, by: isize) {
    match counts.get(&key).unwrap_or(&0).saturating_add_signed(by) {
        0 => counts.remove(&key),
        count => counts.insert(key, count),
    };
}
