use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::agenda::outbox::{DEAD_AFTER, FAILING_IN_FLIGHT, LOOK_AHEAD, MAX_IN_FLIGHT, PROBE_EVERY};
use crate::events::EventRef;
use crate::ids::EndpointId;
use crate::webhooks::{DeliveriesEvent, EndpointEvent, Filter, Outcome};

impl Install {
    pub(super) fn endpoint(&mut self) -> EndpointId {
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

    pub(super) fn webhook_jobs(&mut self) -> Vec<WebhookJob> {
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
