//! What one endpoint is owed, and how hard to try given how it has been answering.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::pass::Pass;
use super::{Issued, REISSUE_AFTER};
use crate::events::EventRef;
use crate::ids::{EndpointId, OrgId};
use crate::record::Position;
use crate::webhooks::{DeliveryPolicy, Filter, Floors, Outcome};
use crate::{Mode, Record, Time};

pub(super) const MAX_IN_FLIGHT: usize = 128;
/// After this many failures in a row, an endpoint gets only a few calls at a time.
const FAILING_AFTER: u32 = 16;
pub(super) const FAILING_IN_FLIGHT: usize = 4;
/// After this many, it is taken for dead: its cursor waits, and it gets one call now and then.
pub(super) const DEAD_AFTER: u32 = 1024;
pub(super) const PROBE_EVERY: Duration = Duration::from_secs(30);
/// How many events a cursor keeps in memory, for an endpoint that is healthy and for one that is not.
pub(super) const LOOK_AHEAD: (usize, usize) = (65_536, 2048);
/// With this many deliveries waiting for a retry, new events wait too.
const MAX_RETRIES: usize = 100_000;
const GONE: u16 = 410;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WebhookJob {
    Deliver(Delivery),
    /// `version` is the endpoint's when this was decided, so that it cannot undo a later enabling.
    Disable {
        org: OrgId,
        endpoint: EndpointId,
        version: u64,
        reason: String,
    },
}

impl WebhookJob {
    pub const QUEUE: &'static str = "webhooks";
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Delivery {
    pub org: OrgId,
    pub endpoint: EndpointId,
    pub event: EventRef,
    pub round: u32,
    pub floors: Floors,
    /// How far the scheduler had folded. The worker must know the endpoint at least that well.
    pub as_of: Position,
}

/// A request for the org's records from a position on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Read {
    pub org: OrgId,
    pub from: Position,
    pub(super) endpoint: EndpointId,
    /// The position of the request for the replay that wants them, if it is not the live cursor.
    replay: Option<Position>,
}

#[derive(Serialize, Deserialize)]
struct Replay {
    /// The position of the request, where it ends.
    until: Position,
    filter: Filter,
    pass: Pass,
}

#[derive(Default, Serialize, Deserialize)]
struct Health {
    failures: u32,
    /// The first and last of the unbroken failures.
    failing: Option<(Time, Time)>,
    gone: bool,
}

/// Deliveries that wait for another call, with the round that is next.
#[derive(Default, Serialize, Deserialize)]
struct Retries {
    rounds: BTreeMap<EventRef, (Time, u32)>,
    by_time: BTreeSet<(Time, EventRef)>,
}

impl Retries {
    fn set(&mut self, event: EventRef, next: Option<(Time, u32)>) {
        if let Some((at, _)) = self.rounds.remove(&event) {
            self.by_time.remove(&(at, event));
        }
        if let Some(next) = next {
            self.rounds.insert(event, next);
            self.by_time.insert((next.0, event));
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outbox {
    pub org: OrgId,
    id: EndpointId,
    mode: Mode,
    version: u64,
    /// Each filter with the position from which it applied, oldest first.
    filters: Vec<(Position, Filter)>,
    live: Pass,
    replay: Option<Replay>,
    retries: Retries,
    health: Health,
    /// The latest event that it wants, until that has had a call.
    newest: Option<EventRef>,
    /// When each issued delivery counts as lost.
    #[serde(skip)]
    in_flight: BTreeMap<EventRef, Time>,
    #[serde(skip)]
    calls: usize,
    #[serde(skip)]
    quiet_until: Time,
    #[serde(skip)]
    pub wake_at: Option<Time>,
}

impl Outbox {
    pub fn new(org: OrgId, id: EndpointId, mode: Mode) -> Self {
        Self { org, id, mode, ..Self::default() }
    }

    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    pub fn reconfigure(&mut self, record: &Record, filter: &Filter) {
        self.version = record.version;
        if self.filters.last().is_none_or(|(_, last)| last != filter) {
            self.filters.push((record.position, filter.clone()));
        }
        let unread_from = self.live.unread_from().unwrap_or(record.position);
        let superseded =
            self.filters.iter().filter(|(from, _)| *from <= unread_from).count().saturating_sub(1);
        self.filters.drain(..superseded);
    }

    /// A new address deserves a fresh start.
    pub fn forget_failures(&mut self) {
        (self.health, self.quiet_until) = Default::default();
    }

    pub fn resend(&mut self, event: EventRef, now: Time) {
        self.retries.set(event, Some((now, 1)));
        self.quiet_until = Time::default();
    }

    /// A replay that is still running is taken into the new one.
    pub fn start_replay(&mut self, from: Position, until: Position, filter: &Filter) {
        let from = self.replay.as_ref().and_then(|replay| replay.pass.floor()).unwrap_or(from).min(from);
        self.replay = Some(Replay { until, filter: filter.clone(), pass: Pass::starting_at(from) });
        self.quiet_until = Time::default();
    }

    fn wanted<'a>(
        mode: Mode,
        filter: Option<&'a Filter>,
        record: &'a Record,
    ) -> impl Iterator<Item = EventRef> {
        let filter = filter.filter(|_| record.is_seen_in(mode));
        record
            .public_events()
            .filter(move |event| filter.is_some_and(|f| f.takes(event.ty)))
            .map(|event| event.at)
    }

    fn filter_at(filters: &[(Position, Filter)], position: Position) -> Option<&Filter> {
        filters.iter().rev().find(|(from, _)| *from <= position).map(|(_, filter)| filter)
    }

    /// Whether the record has anything for this endpoint.
    pub fn follow(&mut self, record: &Record) -> bool {
        let events: Vec<_> =
            Self::wanted(self.mode, Self::filter_at(&self.filters, record.position), record).collect();
        let Some(newest) = events.last() else { return false };
        self.newest = Some(*newest);
        let limit = if self.health.failures < FAILING_AFTER { LOOK_AHEAD.0 } else { LOOK_AHEAD.1 };
        self.live.follow(record.position, &events, limit);
        true
    }

    /// `folded` is the position of the last record that the Agenda has seen. Later ones come by `follow`.
    pub fn fill<'a>(
        &mut self,
        read: &Read,
        records: impl Iterator<Item = &'a Record>,
        next: Position,
        folded: Position,
    ) {
        let (pass, last, replay_filter) = match &mut self.replay {
            _ if read.replay.is_none() => (&mut self.live, folded, None),
            Some(replay) if Some(replay.until) == read.replay => {
                (&mut replay.pass, replay.until, Some(&replay.filter))
            }
            _ => return,
        };
        pass.reading = false;
        if pass.unread_from().is_some_and(|from| from >= read.from) {
            let events = records.filter(|record| record.position <= last).flat_map(|record| {
                Self::wanted(
                    self.mode,
                    replay_filter.or(Self::filter_at(&self.filters, record.position)),
                    record,
                )
            });
            pass.fill(events, Some(next).filter(|next| *next <= last));
        }
    }

    pub fn record(&mut self, outcomes: &[Outcome], floors: Floors) {
        for outcome in outcomes {
            self.in_flight.remove(&outcome.event);
            self.newest.take_if(|newest| *newest == outcome.event);
            self.live.tried(outcome.event);
            if let Some(replay) = self.replay.as_mut().filter(|replay| outcome.event.position <= replay.until)
            {
                replay.pass.tried(outcome.event);
            }
            self.retries.set(outcome.event, outcome.next_attempt_at.map(|at| (at, outcome.round + 1)));
            if outcome.error.is_none() {
                self.forget_failures();
            } else {
                let at = outcome.started_at;
                self.health.failures = self.health.failures.saturating_add(1);
                self.health.failing =
                    Some(self.health.failing.map_or((at, at), |(first, last)| (first, last.max(at))));
                self.health.gone |= outcome.response_status == Some(GONE);
            }
        }
        self.live.raise_floor(floors.live);
        if let Some((replay, (until, floor))) = self.replay.as_mut().zip(floors.replay)
            && replay.until == until
        {
            replay.pass.raise_floor(floor);
        }
        self.replay.take_if(|replay| replay.pass.floor().is_none());
    }

    fn reason_to_disable(&self, policy: &DeliveryPolicy) -> Option<String> {
        let Health { failures, failing, gone } = self.health;
        let (first, last) = failing?;
        if gone {
            return Some("It answered 410 Gone.".into());
        }
        (failures >= policy.disable_after_failures && last.since(first) >= policy.disable_after)
            .then(|| format!("It failed {failures} times in a row, from {first} on."))
    }

    /// Issues what may start, with at most `allowance` deliveries in flight, and says when to come back.
    pub fn issue(
        &mut self,
        now: Time,
        allowance: usize,
        folded: Position,
        policy: &DeliveryPolicy,
        issued: &mut Issued,
    ) -> Option<Time> {
        let (org, endpoint) = (self.org, self.id);
        self.in_flight.retain(|_, lost_at| *lost_at > now);
        if now < self.quiet_until {
            return Some(self.quiet_until);
        }
        if let Some(reason) = self.reason_to_disable(policy) {
            issued.webhooks.push(WebhookJob::Disable { org, endpoint, version: self.version, reason });
            self.quiet_until = now + REISSUE_AFTER;
            return Some(self.quiet_until);
        }

        let dead = self.health.failures >= DEAD_AFTER;
        let limit = match self.health.failures {
            ..FAILING_AFTER => allowance,
            FAILING_AFTER..DEAD_AFTER => FAILING_IN_FLIGHT,
            DEAD_AFTER.. => 1,
        };
        let replay_floor = self.replay.as_ref().and_then(|replay| Some((replay.until, replay.pass.floor()?)));
        let floors = Floors { live: self.live.floor().unwrap_or(0), replay: replay_floor };
        let lost_at = now + REISSUE_AFTER + policy.timeout + Duration::from_secs(5);
        for (event, round) in self.next_calls(now, dead, limit.saturating_sub(self.in_flight.len())) {
            self.in_flight.insert(event, lost_at);
            self.calls += 1;
            issued.webhooks.push(WebhookJob::Deliver(Delivery {
                org,
                endpoint,
                event,
                round,
                floors,
                as_of: folded,
            }));
            if dead {
                self.quiet_until = now + PROBE_EVERY;
            }
        }

        let replay = self.replay.as_mut().map(|replay| (&mut replay.pass, Some(replay.until)));
        for (pass, replay) in [(&mut self.live, None)].into_iter().chain(replay) {
            if let Some(from) =
                pass.unread_from().filter(|_| !pass.reading && pass.known() < LOOK_AHEAD.1 / 2)
            {
                pass.reading = true;
                issued.reads.push(Read { org, from, endpoint, replay });
            }
        }

        let next_retry =
            self.retries.by_time.range((now + Duration::from_millis(1), EventRef::default())..).next();
        next_retry.map(|(at, _)| *at).into_iter().chain(self.in_flight.values().min().copied()).min()
    }

    /// New events, due retries and a replay take turns, so that none of them holds up the others.
    fn next_calls(&self, now: Time, dead: bool, room: usize) -> BTreeMap<EventRef, u32> {
        let idle = |(event, _): &(EventRef, u32)| !self.in_flight.contains_key(event);
        let takes_new = self.retries.rounds.len() < MAX_RETRIES;
        // A run of events that it refuses looks like death, so it is probed with the newest one.
        let newest = self.newest.filter(|_| dead).into_iter();
        let live = newest.chain(self.live.untried()).take_while(|_| takes_new).map(|event| (event, 1));
        let replayed = self.replay.iter().flat_map(|replay| replay.pass.untried()).take_while(|_| takes_new);
        let due = self.retries.by_time.iter().take_while(|(at, _)| *at <= now);
        let mut sources: [&mut dyn Iterator<Item = (EventRef, u32)>; 3] = [
            &mut live.filter(idle),
            &mut due.map(|(_, event)| (*event, self.retries.rounds[event].1)).filter(idle),
            &mut replayed.map(|event| (event, 1)).filter(idle),
        ];
        // With room for one call at a time, the first to be asked must not always be the same.
        sources.rotate_left(self.calls % 3);
        let (mut calls, mut exhausted) = (BTreeMap::new(), 0);
        for turn in (0..sources.len()).cycle() {
            if calls.len() >= room || exhausted == sources.len() {
                break;
            }
            exhausted = sources[turn].next().map_or(exhausted + 1, |(event, round)| {
                calls.entry(event).or_insert(round);
                0
            });
        }
        calls
    }
}
