mod orgs;
mod readings;
mod webhooks;

use std::collections::HashMap;

use super::board::load::{
    EXPECTED_FOR, MAX_STARTING, MAX_STARTING_BESIDE_OTHERS, MAX_STARTING_WHEN_SHARED, STARTS_WITHIN,
};
use super::*;
use crate::attempt::{Class, Failure, Landed};
use crate::channels::{ChannelEvent, Link};
use crate::ids::{BrandId, ChannelId, CommandId, OrgId, PostId, TypedId};
use crate::posts::tests::{START, at, revision};
use crate::posts::{PublishPolicy, Start, new_post_id};
use crate::record::{Draft, Origin, subject};
use crate::time::{DAY, HOUR, MINUTE};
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

    /// Each post has a channel of its own, so that none waits for another.
    fn backlog(&mut self, posts: usize, due: Time) {
        for _ in 0..posts {
            self.post(ChannelId::generate(), due);
        }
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
    install.backlog(3 * MAX_STARTING, START);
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
    assert_eq!(install.jobs().len(), MAX_STARTING_WHEN_SHARED);
}

#[test]
fn a_backlog_whose_attempts_start_slowly_still_gives_way() {
    let mut install = Install::new();
    install.backlog(2 * MAX_STARTING, START);
    let first = install.jobs();
    install.post_for(OrgId::generate(), ChannelId::generate(), Platform::Discord, START);
    assert_eq!(install.jobs().len(), 1);

    for (id, _) in &first[..10] {
        install.now = install.now + STARTS_WITHIN / 2;
        install.start(*id);
        assert_eq!(install.jobs(), []);
    }
}

#[test]
fn a_backlog_leaves_room_for_an_org_that_has_lately_published() {
    for (later, limit) in [(EXPECTED_FOR / 2, MAX_STARTING_WHEN_SHARED), (EXPECTED_FOR, MAX_STARTING)] {
        let mut install = Install::new();
        let other = install.post(ChannelId::generate(), START);
        assert_eq!(install.jobs().len(), 1);
        install.start(other);
        install.finish(other, None);

        install.org = OrgId::generate();
        install.now = START + later;
        install.backlog(2 * MAX_STARTING, START + later);
        assert_eq!(install.jobs().len(), limit);
    }
}

#[test]
fn a_backlog_gives_more_way_to_another_org_than_to_its_own_other_platform() {
    for (is_own, limit) in [(true, MAX_STARTING_WHEN_SHARED), (false, MAX_STARTING_BESIDE_OTHERS)] {
        let mut install = Install::new();
        let org = if is_own { install.org } else { OrgId::generate() };
        install.post_for(org, ChannelId::generate(), Platform::Telegram, START);
        install.backlog(MAX_STARTING, START);
        assert_eq!(install.jobs().len(), 1 + limit);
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
