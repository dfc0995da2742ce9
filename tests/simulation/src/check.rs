//! Compares the log with what truly happened outside, once nothing more will. It asks no decider for the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crier_domain::agenda::{Agenda, Issued};
use crier_domain::events::EventRef;
use crier_domain::posts::{self, Post, PostEvent, Removal, Target, TargetStatus};
use crier_domain::relay::key_use::{KeyUse, KeyUseEvent};
use crier_domain::relay::publication::{Publication, Status};
use crier_domain::relay::submission::{Stage, Submission};
use crier_domain::time::HOUR;
use crier_domain::webhooks::{Deliveries, DeliveriesEvent, Endpoint, EndpointEvent};
use crier_domain::{Aggregate, Time, TypedId, View};

use crate::log::{Loaded, Stored};
use crate::scheduler::HORIZON;
use crate::secrets;
use crate::timeline::START;
use crate::world::{STORM, World};

/// Longer than the longest back-off, and much shorter than the day after which a stuck post would expire.
const TIME_TO_RECOVER: Duration = HOUR.saturating_mul(2);
/// How long an org may wait for anything while only its neighbour is in trouble.
const PROMPTLY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Promise {
    NothingLost,
    NothingTwice,
    /// What the log says is published is there, and what it says failed or was deleted is not.
    TrueRecord,
    /// Nothing goes out early, unapproved or after it was canceled.
    OnlyAsAsked,
    ReplayAgrees,
    PostgresIsDisposable,
    NobodyWaits,
    NothingCrosses,
    NoSecret,
    AllWorkEnds,
}

#[derive(Debug, PartialEq)]
pub struct Breach {
    pub promise: Promise,
    pub what: String,
}

pub fn at_the_end(world: &World, replays: bool) {
    let messages = world.log.messages.borrow();
    let log: Vec<&Stored> = messages.iter().map(|stored| &**stored).collect();
    if log.last().is_some_and(|last| last.at > START + STORM + TIME_TO_RECOVER) {
        world.breach(Promise::AllWorkEnds, "work was left waiting for hours after the last fault".into());
    }
    if let Some(work) = open_work(&world.schedulers.left_over()) {
        world.breach(Promise::AllWorkEnds, format!("the scheduler fell asleep with {work}"));
    }
    for post in world.log.all::<Post>() {
        post.state.targets.iter().for_each(|target| check_target(world, &post.state, target));
    }
    log.iter().for_each(|stored| check_start(world, stored));
    world.log.all::<Endpoint>().iter().for_each(|endpoint| check_webhooks(world, &log, endpoint));
    check_relay(world, &log);
    secrets::check(world, &log);
    if replays {
        check_replay(world, &log);
    }
}

fn open_work(Issued { jobs, webhooks, .. }: &Issued) -> Option<String> {
    (!jobs.is_empty() || !webhooks.is_empty()).then(|| format!("{jobs:?} and {webhooks:?} to do"))
}

fn check_target(world: &World, post: &Post, target: &Target) {
    let (id, status, recorded) = (target.id, target.status, target.landed.len());
    let is_removing = matches!(target.removal, Some(Removal::Pending { .. }));
    if is_removing || matches!(status, TargetStatus::Held | TargetStatus::Queued | TargetStatus::Publishing) {
        world.breach(Promise::NothingLost, format!("{id} was left {}", target.shown_status()));
    }
    for index in 0..target.parts {
        let part = world.platforms.part(id, index);
        let (times, is_live) = (part.times_posted, !part.live.is_empty());
        if times > 1 + part.blind_retries {
            world.breach(
                Promise::NothingTwice,
                format!("part {index} of {id} is on its platform {times} times"),
            );
        }
        if times == 0 && (index < recorded || status == TargetStatus::Published) {
            world.breach(
                Promise::NothingLost,
                format!("part {index} of {id} is on record, and was never posted"),
            );
        }
        if times > 0 && index > 0 && world.platforms.part(id, index - 1).times_posted == 0 {
            world.breach(Promise::OnlyAsAsked, format!("part {index} of {id} replies to nothing"));
        }
        let is_on_record = index < recorded || status == TargetStatus::Published;
        let is_in_doubt = index == recorded && target.doubt.is_some();
        let may_be_there = match target.removal {
            Some(Removal::Failed) => true,
            _ => !post.deletion_requested && (is_on_record || is_in_doubt),
        };
        if is_live && !may_be_there && !part.arrived_late && part.blind_retries == 0 {
            let shown = target.shown_status();
            world.breach(
                Promise::TrueRecord,
                format!("part {index} of {id} is live, and the log says {shown}"),
            );
        }
    }
    if status == TargetStatus::Failed && target.doubt.is_some() {
        world.breach(Promise::TrueRecord, format!("{id} may be live, and is called failed"));
    }
}

fn check_start(world: &World, stored: &Stored) {
    let (Some(post), [PostEvent::AttemptStarted { target, .. }]) =
        (stored.state::<Post>(), stored.events::<Post>())
    else {
        return;
    };
    let due = post.timing.time().unwrap_or(Time::from_millis(i64::MAX));
    if post.stage != posts::Stage::Released || post.deletion_requested || stored.at + world.weather.skew < due
    {
        world.breach(Promise::OnlyAsAsked, format!("{target} began while it was held, deleted or not due"));
    }
    if has_noisy_neighbour(world, stored) && stored.at > due + PROMPTLY {
        world.breach(Promise::NobodyWaits, format!("{target} began {:?} late", stored.at.since(due)));
    }
}

fn has_noisy_neighbour(world: &World, stored: &Stored) -> bool {
    world.platforms.stuck_org.get().is_some_and(|stuck| stuck != stored.record.org)
}

/// Each event that the endpoint wanted when it happened, or in a replay, must reach it or run out of retries.
fn check_webhooks(world: &World, log: &[&Stored], Loaded { org, id, .. }: &Loaded<Endpoint>) {
    let (mut endpoint, mut owed, mut ever_owed) = (None, BTreeSet::new(), BTreeSet::new());
    let wanted = |endpoint: &Endpoint, stored: &Stored| -> Vec<EventRef> {
        let is_own = stored.record.org == *org && stored.record.mode.is_none_or(|mode| mode == endpoint.mode);
        let events = stored.record.public_events().filter(|event| is_own && endpoint.filter.takes(event.ty));
        events.map(|event| event.at).collect()
    };
    for (place, stored) in log.iter().enumerate() {
        let is_its_own = stored.record.id == id.uuid();
        endpoint = stored.state::<Endpoint>().filter(|_| is_its_own).or(endpoint);
        let Some(endpoint) = endpoint.filter(|endpoint| endpoint.is_active()) else {
            owed.clear();
            continue;
        };
        let is_replay =
            is_its_own && matches!(stored.events::<Endpoint>(), [EndpointEvent::ReplayRequested { .. }]);
        for event in
            log[if is_replay { 0 } else { place }..=place].iter().flat_map(|stored| wanted(endpoint, stored))
        {
            owed.insert(event);
            ever_owed.insert(event);
        }
        if let ([EndpointEvent::ResendRequested { event, .. }], true) =
            (stored.events::<Endpoint>(), is_its_own)
        {
            owed.insert(*event);
        }
        let ([DeliveriesEvent::Attempted { outcomes, .. }], true) =
            (stored.events::<Deliveries>(), is_its_own)
        else {
            continue;
        };
        for outcome in outcomes {
            if !ever_owed.contains(&outcome.event) {
                world.breach(Promise::NothingCrosses, format!("{id} was sent {:?} unasked", outcome.event));
            }
            if outcome.next_attempt_at.is_none() {
                owed.remove(&outcome.event);
            }
            let waited = stored.at.since(world.log.at(outcome.event.position).at);
            if has_noisy_neighbour(world, stored) && waited > PROMPTLY {
                world.breach(Promise::NobodyWaits, format!("{id} waited {waited:?} for an event"));
            }
        }
    }
    if !owed.is_empty() {
        world.breach(Promise::NothingLost, format!("{id} never got {owed:?}"));
    }
}

fn check_relay(world: &World, log: &[&Stored]) {
    let (sent, messages) = (world.relay.sent.borrow(), world.relay.messages.borrow());
    let mut by_payload = BTreeMap::<_, usize>::new();
    sent.iter().for_each(|sent| *by_payload.entry(sent.message.payload).or_default() += 1);
    for (payload, times) in by_payload.iter().filter(|(_, times)| **times > 1) {
        world.breach(Promise::NothingTwice, format!("the payload {payload} was relayed {times} times"));
    }
    let key_events = log.iter().flat_map(|stored| stored.events::<KeyUse>());
    if by_payload.len() > 1 + key_events.filter(|event| **event == KeyUseEvent::Lost).count() {
        world.breach(Promise::NothingTwice, "a key sent a second payload, with no attempt in doubt".into());
    }

    let untrue = |what| world.breach(Promise::TrueRecord, what);
    for Loaded { id, state, .. } in world.log.all::<Submission>() {
        let Stage::Finished(outcome) = &state.stage else {
            world.breach(Promise::NothingLost, format!("{id} was left {:?}", state.stage));
            continue;
        };
        if outcome.status == Status::Published && !by_payload.contains_key(&messages[&id].payload) {
            world.breach(Promise::NothingLost, format!("{id} is called published, and was never sent"));
        }
        if outcome.sent_nothing() && sent.iter().any(|sent| sent.submission == id) {
            untrue(format!("{id} was sent, and is called failed"));
        }
    }
    let publications = world.log.all::<Publication>();
    for sent in sent.iter() {
        match publications.iter().find(|found| found.id == sent.attempt).map(|found| found.state.status) {
            Some(Status::Published) if !world.relay.erased_keys.borrow().contains(&sent.message.key) => {
                untrue(format!("{} was published, and its key was never erased", sent.attempt));
            }
            Some(Status::Published | Status::Unknown) => {}
            status => untrue(format!("{} was sent, and its record is {status:?}", sent.attempt)),
        }
    }
    for published in publications.iter().filter(|found| found.state.status == Status::Published) {
        if !sent.iter().any(|sent| sent.attempt == published.id) {
            untrue(format!("{} is on record, and was never sent", published.id));
        }
    }
}

/// The stored events alone give each post's stored state, and an Agenda that folds the whole log has nothing to do.
fn check_replay(world: &World, log: &[&Stored]) {
    let (mut agenda, mut posts) = (Agenda::default(), BTreeMap::<_, Post>::new());
    for stored @ Stored { record, .. } in log {
        agenda.apply(record).expect("the Agenda can read it");
        if let Some(state) = stored.state::<Post>() {
            let post = posts.entry(record.id).or_default();
            record.events::<Post>().iter().flatten().for_each(|event| post.evolve(event, record.time));
            if post != state || record.state::<Post>().as_ref() != Ok(state) {
                world.breach(
                    Promise::ReplayAgrees,
                    format!("message {} reads as another state", record.position),
                );
            }
        }
    }
    loop {
        let issued = agenda.issue(START + HORIZON, &world.schedulers.policy);
        if let Some(work) = open_work(&issued) {
            return world.breach(Promise::ReplayAgrees, format!("a replay of the log finds {work}"));
        }
        if issued.reads.is_empty() {
            return;
        }
        for read in issued.reads {
            let records = log[read.from as usize - 1..].iter().map(|stored| &stored.record);
            agenda.fill(&read, records.filter(|record| record.org == read.org), world.log.end() + 1);
        }
    }
}
