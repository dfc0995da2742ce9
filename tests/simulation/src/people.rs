//! What orgs and the operator ask for, each at a random moment, and what they do when Crier needs them. Whatever
//! they hold up, they let go again.

use std::rc::Rc;
use std::time::Duration;

use crier_domain::aggregate::Decision;
use crier_domain::channels::{Channel, ChannelEvent, Link};
use crier_domain::ids::{BrandId, ChannelId, EndpointId, OrgId, PostId, TargetId};
use crier_domain::orgs::{Org, OrgEvent, OrgStatus};
use crier_domain::pause::{INSTALL, Publishing};
use crier_domain::posts::{Post, PostEvent, Revision, Schedule, Text, Timing, Verdict, new_post_id};
use crier_domain::webhooks::{Deliveries, DeliveriesEvent, Endpoint, EndpointEvent, Filter, delivery_id};
use crier_domain::{Actor, Aggregate, Mode, Platform, Time};

use crate::log::Stored;
use crate::timeline::START;
use crate::world::{Process, World};

/// One for each way of settling a lost reply.
const PLATFORMS: [Platform; 4] =
    [Platform::Bluesky, Platform::Threads, Platform::Mastodon, Platform::Telegram];
const FILTERS: [&str; 4] = ["post.created", "post.published", "post_target.*", "*"];
/// By then an org has its channels and endpoints.
const SET_UP: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Tenant {
    org: OrgId,
    mode: Mode,
    channels: Vec<(ChannelId, Platform)>,
}

pub fn begin(world: &Rc<World>) {
    let (person, dice) = (world.process(false), &world.dice);
    let mode = || if dice.chance(0.7) { Mode::Live } else { Mode::Test };
    let first = Tenant::new(&person, dice.id(), mode(), None);
    if world.weather.noisy_neighbour {
        // More channels on the one platform than it may have calls open.
        let stuck = Tenant::new(&person, dice.id(), first.mode, Some((first.channels[0].1, 4)));
        world.platforms.stuck_org.set(Some(stuck.org));
        stuck.subscribe(&person);
        stuck.post(&person, stuck.channels.clone());
        first.subscribe(&person);
        return first.post(&person, first.channels.clone());
    }

    if dice.chance(0.35) {
        first.subscribe(&person);
    }
    for _ in 0..dice.pick(&[1, 1, 2]) {
        first.post(&person, first.some_channels(&person));
    }
    if dice.chance(0.1) {
        let other = Tenant::new(&person, dice.pick(&[first.org, dice.id()]), mode(), None);
        other.subscribe(&person);
        other.post(&person, other.some_channels(&person));
    }
    if dice.chance(0.2) {
        first.hold_up(&person);
    }
}

impl Process {
    fn some_time(&self) -> Duration {
        SET_UP + if self.dice.chance(0.5) { self.dice.seconds(0..20) } else { self.dice.seconds(0..240) }
    }

    /// Makes these changes to one aggregate in turn, each after its wait.
    fn change<A: Aggregate<Event: Clone>>(&self, org: OrgId, id: A::Id, changes: Vec<(Duration, A::Event)>) {
        self.spawn(Duration::ZERO, async move |person| {
            for (wait, event) in changes {
                person.timeline.sleep(wait).await;
                person.report(org, id, |_: &A, _| vec![event.clone()]).await;
            }
        });
    }

    /// A request that may well be refused.
    fn ask(
        &self,
        after: Duration,
        org: OrgId,
        id: PostId,
        decide: impl Fn(&Post, Time) -> Decision<Post> + 'static,
    ) {
        self.spawn(after, async move |person| {
            person.report(org, id, |post: &Post, now| decide(post, now).unwrap_or_default()).await;
        });
    }
}

impl Tenant {
    fn new(person: &Process, org: OrgId, mode: Mode, channels: Option<(Platform, u64)>) -> Self {
        let count = channels.map_or_else(|| person.dice.pick(&[1, 1, 2]), |(_, count)| count);
        let connect = |_| {
            let (id, platform) =
                (person.dice.id(), channels.map_or(person.dice.pick(&PLATFORMS), |(on, _)| on));
            let (brand, link) = (BrandId::default(), Link::default());
            let connected = ChannelEvent::Connected { mode, brand, platform, name: None, link };
            person.change::<Channel>(org, id, vec![(Duration::ZERO, connected)]);
            (id, platform)
        };
        Self { org, mode, channels: (0..count).map(connect).collect() }
    }

    fn some_channels(&self, person: &Process) -> Vec<(ChannelId, Platform)> {
        if person.dice.chance(0.5) { self.channels.clone() } else { vec![person.dice.pick(&self.channels)] }
    }

    fn post(&self, person: &Process, channels: Vec<(ChannelId, Platform)>) {
        let (dice, org, mode) = (&person.dice, self.org, self.mode);
        let (id, is_plain) = (new_post_id(dice.id()), person.weather.noisy_neighbour);
        let after =
            if person.platforms.stuck_org.get() == Some(org) { SET_UP } else { SET_UP + dice.seconds(0..15) };
        let timing = || {
            let at = START + after + if dice.chance(0.3) { dice.seconds(0..60) } else { Duration::ZERO };
            let by = (!is_plain && dice.chance(0.2)).then(|| at + dice.seconds(5..300));
            Timing::Fixed(Schedule { at, by, slot: false })
        };
        let revision = |channels: Vec<(ChannelId, Platform)>, needs_approval| {
            let (mut text, parts) = (Text::default(), vec!["Hello".to_owned(); dice.pick(&[1, 1, 2, 3])]);
            channels.iter().for_each(|_| _ = text.add_target("Channel", &parts));
            Revision { author: Actor::Operator, channels, text, needs_approval }
        };
        let (first, when) = (revision(channels, !is_plain && dice.chance(0.08)), timing());
        person.ask(after, org, id, move |_, _| {
            Ok(Post::create(id, mode, BrandId::default(), first.clone(), when, false))
        });

        for _ in 0..if is_plain { 0 } else { dice.pick(&[0, 0, 1, 2]) } {
            let after = after + person.some_time();
            match dice.within(0..6) {
                0 | 1 => person.ask(after, org, id, Post::cancel),
                2 | 3 => person.ask(after, org, id, Post::delete),
                4 => {
                    let timing = timing();
                    person.ask(after, org, id, move |post, _| post.reschedule(timing));
                }
                _ => {
                    let revision = revision(self.some_channels(person), false);
                    person.ask(after, org, id, move |post, _| post.edit(id, revision.clone()));
                }
            }
        }
    }

    fn subscribe(&self, person: &Process) {
        let (dice, id): (_, EndpointId) = (&person.dice, person.dice.id());
        let filter = || Filter(vec![dice.pick(&FILTERS).into()]);
        let Endpoint { url, host, description, secret, .. } = Endpoint::default();
        let created =
            EndpointEvent::Created { mode: self.mode, url, host, description, filter: filter(), secret };
        let replay = || (person.some_time(), EndpointEvent::ReplayRequested { from: 1, since: START });
        let mut changes = vec![(Duration::ZERO, created)];
        match if person.weather.noisy_neighbour { 0 } else { dice.within(0..6) } {
            1 => {
                let updated = EndpointEvent::Updated { description: String::new(), filter: filter() };
                changes.extend([(person.some_time(), updated), replay()]);
            }
            2 => changes.extend([replay(), replay()]),
            3 => {
                let disabled = EndpointEvent::Disabled { reason: String::new() };
                changes.extend([
                    (person.some_time(), disabled),
                    (dice.seconds(0..30), EndpointEvent::Enabled),
                    replay(),
                ]);
            }
            _ => {}
        }
        person.change::<Endpoint>(self.org, id, changes);
    }

    fn hold_up(&self, person: &Process) {
        let (dice, org) = (&person.dice, self.org);
        let ((channel, platform), from, length) =
            (dice.pick(&self.channels), person.some_time(), dice.seconds(0..200));
        match dice.within(0..4) {
            0 => person.change::<Channel>(org, channel, vec![(from, ChannelEvent::Deleted)]),
            1 => person.change::<Channel>(
                org,
                channel,
                vec![(from, ChannelEvent::Disabled), (length, ChannelEvent::Enabled)],
            ),
            2 => {
                let to = |status| OrgEvent::StatusChanged { status, note: None };
                person.change::<Org>(
                    org,
                    org,
                    vec![(from, to(OrgStatus::Suspended)), (length, to(OrgStatus::Active))],
                );
            }
            _ => {
                let (platform, (org, id)) = (dice.pick(&[None, Some(platform.into())]), INSTALL);
                person.spawn(from, async move |operator| {
                    operator
                        .report(org, id, |all: &Publishing, _| all.pause(platform, Actor::Operator, None))
                        .await;
                    operator.timeline.sleep(length).await;
                    operator.report(org, id, |all: &Publishing, _| all.resume(platform)).await;
                });
            }
        }
    }
}

/// Answers a message that calls for a person.
pub fn react(world: &Rc<World>, stored: &Stored) {
    let (org, id, dice) = (stored.record.org, stored.record.id, &world.dice);
    for event in stored.events::<Post>() {
        match *event {
            PostEvent::ApprovalRequested => {
                let approves = dice.chance(0.8);
                world.process(false).ask(dice.seconds(0..60), org, id.into(), move |post, _| {
                    let verdict =
                        Verdict { reviewer: Actor::System, revision: Some(post.revision), note: None };
                    if approves { post.approve(&verdict, post.timing) } else { post.reject(&verdict) }
                });
            }
            PostEvent::TargetFailed { target, .. } | PostEvent::TargetNeedsAttention { target, .. }
                if world.is_stormy() && dice.chance(0.7) =>
            {
                world
                    .process(false)
                    .spawn(dice.seconds(0..90), async move |person| settle(&person, org, target).await);
            }
            _ => {}
        }
    }
    if let [DeliveriesEvent::Attempted { outcomes, .. }] = stored.events::<Deliveries>()
        && world.is_stormy()
        && !world.weather.noisy_neighbour
        && dice.chance(0.05)
    {
        let (delivery, event) = (delivery_id(id.into(), outcomes[0].event_id), outcomes[0].event);
        let resend = EndpointEvent::ResendRequested { delivery, event };
        world.process(false).change::<Endpoint>(org, id.into(), vec![(dice.seconds(0..30), resend)]);
    }
    if stored.events::<Channel>().iter().any(|event| matches!(event, ChannelEvent::NeedsReauth { .. })) {
        let reconnected = ChannelEvent::Reconnected { link: Link::default() };
        world.process(false).change::<Channel>(org, id.into(), vec![(dice.seconds(0..120), reconnected)]);
    }
}

/// A target that failed is retried on Crier's word. For one in doubt, most people look at the platform first.
async fn settle(person: &Process, org: OrgId, id: TargetId) {
    let looks = person.dice.chance(0.9);
    let blindly_retried = person.transact(async |tx| {
        let post = tx.load::<Post>(org, id.post()).await;
        let target = post.state.target(id).ok()?;
        let (index, in_doubt) = (target.landed.len(), target.doubt.is_some());
        let part = person.platforms.part(id, index);
        let is_there = !part.live.is_empty();
        if in_doubt && looks && is_there {
            if index + 1 == target.parts {
                tx.stage(&post, post.state.mark_published(id, None, tx.now).ok()?);
            }
            return None;
        }
        tx.stage(&post, post.state.retry(id, tx.now).ok()?);
        let could_be_there =
            person.platforms.has_open_call(id) || is_there && (in_doubt || part.arrived_late);
        could_be_there.then_some(index)
    });
    if let Some(index) = blindly_retried.await.flatten() {
        person.note("a person retries what may be there");
        person.platforms.parts.borrow_mut().entry((id, index)).or_default().blind_retries += 1;
    }
}
