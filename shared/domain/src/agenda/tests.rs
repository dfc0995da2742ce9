mod orgs;
mod readings;

use std::collections::{BTreeSet, HashMap};

use proptest::prelude::*;

use super::board::load::{MAX_STARTING, MAX_STARTING_BESIDE_OTHERS, STARTS_WITHIN};
use super::outbox::{DEAD_AFTER, FAILING_IN_FLIGHT, LOOK_AHEAD, MAX_IN_FLIGHT, PROBE_EVERY};
use super::*;
use crate::attempt::{Class, Failure, Landed};
use crate::channels::{ChannelEvent, Link};
use crate::events::EventRef;
use crate::ids::{BrandId, ChannelId, CommandId, EndpointId, OrgId, PostId, TypedId};
use crate::posts::tests::{START, at, revision};
use crate::posts::{PublishPolicy, Start, new_post_id};
use crate::record::{Draft, Origin, subject};
use crate::time::{DAY, HOUR, MINUTE};
use crate::webhooks::{DeliveriesEvent, EndpointEvent, Filter, Outcome};
use crate::{Mode, Platform};

/// A log in memory, with the Agenda that issues and one that only folds along.
#[derive(Default)]
struct Install {
    log: Vec<Record>,
    latest: HashMap<String, usize>,
    agenda: Agenda,
    standby: Agenda,
    policy: Policy,
    now: Time,
    org: OrgId,
}

impl Install {
    fn new() -> Self {
        Self { now: START, org: OrgId::generate(), ..Self::default() }
    }

    fn state<A: Aggregate>(&self, org: OrgId, id: A::Id) -> A {
        self.latest
            .get(&subject::<A>(org, id))
            .map(|place| self.log[*place].state().unwrap())
            .unwrap_or_default()
    }

    fn append<A: Aggregate>(&mut self, org: OrgId, id: A::Id, decide: impl FnOnce(&A) -> Vec<A::Event>) {
        let mut state = self.state::<A>(org, id);
        let events = decide(&state);
        events.iter().for_each(|event| state.evolve(event, self.now));
        let (command, origin) = (CommandId::generate(), &Origin::default());
        let draft = Draft {
            org,
            id,
            events: &events,
            state: &state,
            version: 1,
            previous: 0,
            anchor: 0,
            command,
            time: self.now,
            origin,
        };
        let record =
            Record::decode(self.log.len() as u64 + 1, &subject::<A>(org, id), draft.encode()).unwrap();
        self.agenda.apply(&record).unwrap();
        self.standby.apply(&record).unwrap();
        self.latest.insert(record.subject.clone(), self.log.len());
        self.log.push(record);
    }

    fn post_for(&mut self, org: OrgId, channel: ChannelId, platform: Platform, due: Time) -> PostId {
        let id = new_post_id(PostId::generate());
        let revision = revision(&[(channel, platform)], 1);
        self.append::<Post>(org, id, |_| {
            Post::create(id, Mode::Live, BrandId::default(), revision, at(due), false)
        });
        id
    }

    fn post(&mut self, channel: ChannelId, due: Time) -> PostId {
        self.post_for(self.org, channel, Platform::Discord, due)
    }

    fn jobs(&mut self) -> Vec<(PostId, Work)> {
        self.agenda.issue(self.now, &self.policy).jobs.iter().map(|job| (job.id.into(), job.work)).collect()
    }

    fn start(&mut self, id: PostId) {
        let now = self.now;
        self.append::<Post>(self.org, id, |post| {
            post.start(id.target(1), Start::Attempt, now, PublishPolicy::default())
        });
    }

    fn finish(&mut self, id: PostId, failure: Option<Class>) {
        let (now, policy) = (self.now, PublishPolicy::default());
        self.append::<Post>(self.org, id, |post| match failure {
            None => post.land(id.target(1), 1, 0, &Landed::default(), now, policy),
            Some(class) => post.fail(id.target(1), 1, &Failure::new(class, "cause", ""), now, 0.0, policy),
        });
    }

    fn restart(&mut self) {
        self.agenda = postcard::from_bytes(&postcard::to_stdvec(&self.agenda).unwrap()).unwrap();
    }

    fn endpoint(&mut self) -> EndpointId {
        let id = EndpointId::generate();
        let Endpoint { url, host, description, secret, .. } = Endpoint::default();
        let filter = Filter::everything();
        self.change(id, EndpointEvent::Created { mode: Mode::Live, url, host, description, filter, secret });
        id
    }

    fn change(&mut self, endpoint: EndpointId, event: EndpointEvent) {
        self.append::<Endpoint>(self.org, endpoint, |_| vec![event]);
    }

    /// Appends public events, and gives where they are.
    fn news(&mut self, count: usize) -> Vec<EventRef> {
        let mut events = Vec::new();
        while events.len() < count {
            let connected = ChannelEvent::Connected {
                mode: Mode::Live,
                brand: BrandId::default(),
                platform: Platform::X,
                name: None,
                link: Link::default(),
            };
            let burst = (count - events.len()).min(50);
            self.append::<Channel>(self.org, ChannelId::generate(), |_| vec![connected; burst]);
            events.extend(self.log.last().unwrap().public_events().map(|event| event.at));
        }
        events
    }

    fn webhook_jobs(&mut self) -> Vec<WebhookJob> {
        let mut issued = self.agenda.issue(self.now, &self.policy);
        for read in &issued.reads {
            let page = self.log.iter().skip(read.from as usize - 1).take(20);
            self.agenda.fill(read, page.clone(), read.from + page.count() as u64);
        }
        if !issued.reads.is_empty() {
            issued.webhooks.extend(self.webhook_jobs());
        }
        issued.webhooks
    }

    fn deliveries(&mut self) -> Vec<Delivery> {
        let delivery = |job| if let WebhookJob::Deliver(delivery) = job { Some(delivery) } else { None };
        self.webhook_jobs().into_iter().filter_map(delivery).collect()
    }

    /// Records one round of calls, and gives the events that were accepted.
    fn answer(&mut self, deliveries: &[Delivery], accepts: impl Fn(EventRef) -> bool) -> Vec<EventRef> {
        let outcome = |delivery: &Delivery| {
            let failed = !accepts(delivery.event);
            let next_attempt_at =
                self.policy.deliveries.next_attempt(delivery.round, None, self.now, 0.0).filter(|_| failed);
            let Delivery { event, round, .. } = *delivery;
            Outcome {
                event,
                round,
                started_at: self.now,
                error: failed.then(String::new),
                next_attempt_at,
                ..Outcome::default()
            }
        };
        let outcomes = deliveries.iter().map(outcome).collect();
        if let Some(last) = deliveries.last() {
            self.append::<Deliveries>(self.org, last.endpoint, |_| {
                vec![DeliveriesEvent::Attempted { outcomes, floors: last.floors }]
            });
        }
        deliveries.iter().map(|delivery| delivery.event).filter(|event| accepts(*event)).collect()
    }

    /// Answers calls until none is due, and gives the events that were accepted.
    fn drain(&mut self, accepts: impl Fn(EventRef) -> bool) -> Vec<EventRef> {
        let mut accepted = Vec::new();
        loop {
            let deliveries = self.deliveries();
            if deliveries.is_empty() {
                accepted.sort();
                return accepted;
            }
            accepted.extend(self.answer(&deliveries, &accepts));
        }
    }
}

#[test]
fn a_pause_holds_back_its_platform_alone_and_keeps_the_order() {
    use crate::pause::INSTALL;
    let (mut install, channel) = (Install::new(), ChannelId::generate());
    let [first, second, _] = [(); 3].map(|()| install.post(channel, START));
    assert_eq!(install.jobs(), [(first, Work::Publish(1))]);
    install.start(first);

    install.append::<Publishing>(INSTALL.0, INSTALL.1, |state| {
        state.pause(Some("discord"), Default::default(), None)
    });
    install.finish(first, None);
    let other = install.post_for(install.org, ChannelId::generate(), Platform::X, START);
    assert_eq!(install.jobs(), [(other, Work::Publish(1))]);
    install.start(other);
    assert_eq!(install.jobs(), []);
    install.restart();
    assert_eq!(install.jobs(), []);

    install.append::<Publishing>(INSTALL.0, INSTALL.1, |state| state.resume(Some("discord")));
    assert_eq!(install.jobs(), [(second, Work::Publish(1))]);
}

#[test]
fn a_post_is_issued_at_its_time_and_again_if_no_attempt_follows() {
    let mut install = Install::new();
    let post = install.post(ChannelId::generate(), START + HOUR);

    assert_eq!(install.agenda.issue(START, &Policy::default()).wake_at, Some(START + HOUR));
    install.now = START + HOUR;
    assert_eq!(install.jobs(), [(post, Work::Publish(1))]);
    assert_eq!(install.jobs(), []);
    install.now = install.now + REISSUE_AFTER;
    assert_eq!(install.jobs(), [(post, Work::Publish(1))]);
}

#[test]
fn a_channel_takes_one_call_at_a_time_earliest_first_across_a_restart() {
    let (mut install, channel) = (Install::new(), ChannelId::generate());
    let [second, third, first] = [START, START, START - MINUTE].map(|due| install.post(channel, due));

    for post in [first, second, third] {
        assert_eq!(install.jobs(), [(post, Work::Publish(1))]);
        install.start(post);
        install.restart();
        assert_eq!(install.jobs(), []);
        install.finish(post, None);
    }
    assert_eq!(install.agenda.issue(START, &Policy::default()).wake_at, None);
}

#[test]
fn a_rate_limit_holds_the_whole_channel() {
    let (mut install, channel) = (Install::new(), ChannelId::generate());
    let [limited, next] = [(); 2].map(|()| install.post(channel, START));
    install.jobs();
    install.start(limited);

    install.finish(limited, Some(Class::RateLimited));

    assert_eq!(install.jobs(), []);
    install.now = START + PublishPolicy::default().first_retry;
    assert_eq!(install.jobs(), [(next, Work::Publish(1))]);
}

#[test]
fn an_inactive_channel_holds_its_posts_until_it_is_back_or_they_expire() {
    let (mut install, channel) = (Install::new(), ChannelId::generate());
    install.append::<Channel>(install.org, channel, |_| vec![ChannelEvent::Disabled]);
    let post = install.post(channel, START);

    assert_eq!(install.jobs(), []);
    install.now = START + DAY;
    assert_eq!(install.jobs(), [(post, Work::Expire)]);
    install.append::<Channel>(install.org, channel, |_| vec![ChannelEvent::Enabled]);
    assert_eq!(install.jobs(), [(post, Work::Publish(1))]);
}

#[test]
fn a_busy_org_on_a_stuck_platform_delays_nobody_else_and_its_lost_attempts_are_still_found() {
    let mut install = Install::new();
    install.policy.max_calls = 8;
    (0..20).for_each(|_| _ = install.post(ChannelId::generate(), START));
    let stuck = install.jobs();
    stuck.iter().for_each(|(post, _)| install.start(*post));

    let other_org = install.post_for(OrgId::generate(), ChannelId::generate(), Platform::Discord, START);
    let other_platform = install.post_for(install.org, ChannelId::generate(), Platform::Bluesky, START);

    assert_eq!(stuck.len(), 4);
    assert_eq!(install.jobs(), [(other_org, Work::Publish(1)), (other_platform, Work::Publish(1))]);
    install.now = START + MINUTE * 2;
    assert_eq!(install.jobs().iter().filter(|(_, work)| *work == Work::DeclareLost(1)).count(), 4);
}

#[test]
fn a_backlog_is_issued_as_fast_as_its_attempts_start_and_goes_on_if_their_worker_is_gone() {
    let mut install = Install::new();
    for _ in 0..3 * MAX_STARTING {
        install.post(ChannelId::generate(), START);
    }
    let first = install.jobs();
    assert_eq!(first.len(), MAX_STARTING);

    install.start(first[0].0);
    assert_eq!(install.jobs().len(), 1);

    let other = install.post_for(OrgId::generate(), ChannelId::generate(), Platform::Discord, START);
    assert_eq!(install.jobs(), [(other, Work::Publish(1))]);
    install.start(first[1].0);
    assert_eq!(install.jobs(), []);

    assert_eq!(install.agenda.issue(START, &install.policy).wake_at, Some(START + STARTS_WITHIN));
    install.now = START + STARTS_WITHIN;
    assert_eq!(install.jobs().len(), MAX_STARTING);
}

#[test]
fn a_backlog_gives_more_way_to_another_org_than_to_its_own_other_platform() {
    for (is_own, limit) in [(true, MAX_STARTING / 2), (false, MAX_STARTING_BESIDE_OTHERS)] {
        let mut install = Install::new();
        let org = if is_own { install.org } else { OrgId::generate() };
        install.post_for(org, ChannelId::generate(), Platform::Telegram, START);
        for _ in 0..MAX_STARTING {
            install.post(ChannelId::generate(), START);
        }
        assert_eq!(install.jobs().len(), 1 + limit);
    }
}

#[test]
fn a_healthy_endpoint_gets_many_calls_at_once_and_a_failing_one_few() {
    let mut install = Install::new();
    install.endpoint();
    install.news(500);

    let first = install.deliveries();
    install.answer(&first, |_| false);

    assert_eq!((first.len(), install.deliveries().len()), (MAX_IN_FLIGHT, FAILING_IN_FLIGHT));
}

#[test]
fn a_dead_endpoints_backlog_costs_no_memory_and_no_appends_and_arrives_when_it_is_back() {
    let mut install = Install::new();
    install.endpoint();
    let mut events = install.news(DEAD_AFTER as usize + 200);
    install.drain(|_| false);
    events.extend(install.news(LOOK_AHEAD.1 * 2));
    let size = |install: &Install| postcard::to_stdvec(&install.agenda).unwrap().len();
    let size_before = size(&install);

    events.extend(install.news(LOOK_AHEAD.1 * 2));

    assert!(size(&install) <= size_before + 8);
    assert_eq!(install.deliveries(), []);
    install.now = install.now + PROBE_EVERY;
    assert_eq!(install.drain(|_| true), events);
}

#[test]
fn events_that_an_endpoint_refuses_do_not_hold_up_those_that_it_accepts() {
    let mut install = Install::new();
    install.endpoint();
    let events = install.news(DEAD_AFTER as usize * 4);
    let accepts = |event: EventRef| event.index == 7;

    let accepted = install.drain(accepts);

    assert_eq!(accepted, events.into_iter().filter(|event| accepts(*event)).collect::<Vec<_>>());
}

#[test]
fn an_event_matches_the_endpoint_as_it_was_even_when_it_is_read_later() {
    let mut install = Install::new();
    let endpoint = install.endpoint();
    let mut wanted = install.news(200);
    let failed = install.deliveries();
    install.answer(&failed, |_| false);
    wanted.extend(install.news(LOOK_AHEAD.1 + 500));
    let filter = |pattern: &str| EndpointEvent::Updated {
        description: String::new(),
        filter: Filter(vec![pattern.into()]),
    };

    install.change(endpoint, filter("post.*"));
    install.news(10);
    install.change(endpoint, filter("channel.*"));
    wanted.extend(install.news(10));

    install.now = install.now + MINUTE;
    assert_eq!(install.drain(|_| true), wanted);
}

#[test]
fn unbroken_failure_disables_an_endpoint_and_a_replay_brings_back_what_it_missed() {
    let mut install = Install::new();
    (install.policy.deliveries.disable_after, install.policy.deliveries.disable_after_failures) =
        (Duration::ZERO, 20);
    let endpoint = install.endpoint();
    let mut missed = install.news(20);
    let failed = install.deliveries();
    install.answer(&failed, |_| false);

    assert!(matches!(install.webhook_jobs()[..], [WebhookJob::Disable { .. }]));
    install.change(endpoint, EndpointEvent::Disabled { reason: String::new() });
    missed.extend(install.log.last().unwrap().public_events().map(|event| event.at));
    missed.extend(install.news(5));
    install.change(endpoint, EndpointEvent::Enabled);
    assert_eq!(install.deliveries(), []);
    install.change(endpoint, EndpointEvent::ReplayRequested { from: 1, since: START });
    assert_eq!(install.drain(|_| true), missed);
}

#[derive(Clone, Copy, Debug)]
enum Step {
    News(usize),
    Calls { refused_one_in: u16 },
    JobsLost,
    Restart,
    Failover,
    Wait(u64),
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, ..crate::seeded() })]

    #[test]
    fn every_event_is_delivered_whatever_is_lost_on_the_way(steps in prop::collection::vec(prop_oneof![
        (1usize..300).prop_map(Step::News),
        (1u16..5).prop_map(|refused_one_in| Step::Calls { refused_one_in }),
        Just(Step::JobsLost),
        Just(Step::Restart),
        Just(Step::Failover),
        (1u64..60).prop_map(Step::Wait),
    ], 1..14)) {
        let mut install = Install::new();
        install.endpoint();
        let (mut events, mut delivered) = (BTreeSet::new(), BTreeSet::new());

        for step in steps {
            match step {
                Step::News(count) => events.extend(install.news(count)),
                Step::Calls { refused_one_in } => {
                    let deliveries = install.deliveries();
                    delivered.extend(install.answer(&deliveries, |event| event.index % refused_one_in != 0));
                }
                Step::JobsLost => _ = install.deliveries(),
                Step::Restart => install.restart(),
                Step::Failover => std::mem::swap(&mut install.agenda, &mut install.standby),
                Step::Wait(seconds) => install.now = install.now + Duration::from_secs(seconds),
            }
        }
        install.now = install.now + DAY;
        let last = install.drain(|_| true);

        prop_assert!(last.iter().all(|event| !delivered.contains(event)), "a recorded success was repeated");
        delivered.extend(last);
        prop_assert_eq!(delivered, events);
    }
}

#[test]
fn the_figures_count_what_is_open_due_and_left_to_a_person() {
    let mut install = Install::new();
    let channel = ChannelId::generate();
    let [first, _, _] = [START, START + MINUTE, START + DAY].map(|due| install.post(channel, due));
    install.now = START + MINUTE * 2;
    let now = install.now;
    let waiting = Figures { at: now, open: 3, due: 2, oldest_due: Some(START), needs_attention: 0 };
    assert_eq!(install.agenda.figures(now), waiting);
    install.jobs();
    assert_eq!(install.agenda.figures(now), waiting, "a job that no worker has taken is still due");

    install.start(first);
    let started = Figures { due: 1, oldest_due: Some(START + MINUTE), ..waiting };
    assert_eq!(install.agenda.figures(now), started);
    install.finish(first, Some(Class::Uncertain));
    let in_doubt = Figures { open: 2, needs_attention: 1, ..started };
    assert_eq!(install.agenda.figures(now), in_doubt);
    install.restart();
    assert_eq!(install.agenda.figures(now), in_doubt);
}

#[test]
fn targets_that_wait_for_a_rate_limit_are_not_counted_as_due() {
    let mut install = Install::new();
    let channel = ChannelId::generate();
    let [first, _] = [START; 2].map(|due| install.post(channel, due));
    install.start(first);
    install.finish(first, Some(Class::RateLimited));
    install.jobs();
    assert_eq!(install.agenda.figures(START), Figures { at: START, open: 2, ..Figures::default() });
}

#[test]
fn a_post_that_is_far_off_starts_on_time_after_a_restart_unless_it_is_canceled() {
    let mut install = Install::new();
    let [kept, canceled] = [ChannelId::generate(); 2].map(|channel| install.post(channel, START + DAY));
    install.restart();
    assert_eq!(install.agenda.figures(START).open, 2);
    assert_eq!(install.agenda.issue(START, &install.policy).wake_at, Some(START + DAY));

    install.append::<Post>(install.org, canceled, |post| post.cancel(START).unwrap());
    install.now = START + DAY - Duration::from_millis(1);
    assert_eq!(install.jobs(), []);
    install.now = START + DAY;

    assert_eq!(install.jobs(), [(kept, Work::Publish(1))]);
    assert_eq!(install.agenda.figures(install.now).open, 1);
}
