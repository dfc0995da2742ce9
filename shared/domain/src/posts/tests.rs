use std::time::Duration;

use proptest::prelude::*;

use super::*;
use crate::attempt::{Class, Failure, Landed};
use crate::ids::{BrandId, ChannelId, KeyId, PostId, TargetId, TypedId};
use crate::time::{DAY, HOUR, MINUTE};
use crate::{Actor, Aggregate, Mode, Platform, Refusal, Time};

mod permalinks;
mod uploads;

const POLICY: PublishPolicy =
    PublishPolicy { attempt_timeout: Duration::from_secs(90), first_retry: Duration::from_secs(30) };
const FINISHED: Uploads = Uploads::Finished { bytes_along: 0 };
pub const START: Time = Time::from_millis(1_800_000_000_000);

pub fn revision(channels: &[(ChannelId, Platform)], parts: usize) -> Revision {
    let mut text = Text::default();
    for _ in channels {
        text.add_target("a channel", &vec!["text".into(); parts]);
    }
    Revision { author: Actor::Key(KeyId::generate()), channels: channels.into(), text, needs_approval: false }
}

pub fn at(at: Time) -> Timing {
    Timing::Fixed(Schedule { at, by: None, slot: false })
}

/// A post, its clock, and everything that has happened to it.
struct Story {
    id: PostId,
    post: Post,
    now: Time,
    events: Vec<PostEvent>,
}

impl Story {
    fn of(revision: Revision, timing: Timing, draft: bool) -> Self {
        let id = new_post_id(PostId::generate());
        let mut story = Self { id, post: Post::default(), now: START, events: vec![] };
        story.apply(Post::create(id, Mode::Live, BrandId::generate(), revision, timing, draft));
        story
    }

    fn on(platforms: &[Platform], parts: usize) -> Self {
        let channels: Vec<_> = platforms.iter().map(|platform| (ChannelId::generate(), *platform)).collect();
        Self::of(revision(&channels, parts), at(START), false)
    }

    fn awaiting_approval() -> Self {
        let revision =
            Revision { needs_approval: true, ..revision(&[(ChannelId::generate(), Platform::X)], 1) };
        Self::of(revision, at(START), false)
    }

    fn apply(&mut self, events: Vec<PostEvent>) -> bool {
        events.iter().for_each(|event| self.post.evolve(event, self.now));
        let changed = !events.is_empty();
        self.events.extend(events);
        changed
    }

    fn ask(
        &mut self,
        decide: impl FnOnce(&Post, Time) -> Result<Vec<PostEvent>, Refusal>,
    ) -> Result<(), &'static str> {
        self.apply(decide(&self.post, self.now).map_err(|refusal| refusal.code())?);
        Ok(())
    }

    fn first(&self) -> &Target {
        &self.post.targets[0]
    }

    fn id(&self, place: usize) -> TargetId {
        self.post.targets[place].id
    }

    /// Waits until the target is due, and starts it.
    fn start(&mut self, place: usize) -> bool {
        let target = &self.post.targets[place];
        self.now = target.due_at.filter(|_| target.is_waiting()).unwrap_or(self.now).max(self.now);
        self.apply(self.post.start(self.id(place), Start::Attempt, self.now, POLICY))
    }

    fn land(&mut self, place: usize, attempt: u32, index: usize) {
        let landed = Landed { id: index.to_string(), ..Landed::default() };
        self.apply(self.post.land(self.id(place), attempt, index, &landed, self.now, POLICY));
    }

    fn fail(&mut self, place: usize, class: Class) {
        let attempt = self.post.targets[place].attempts;
        self.apply(self.post.fail(
            self.id(place),
            attempt,
            &Failure::new(class, "cause", "why"),
            self.now,
            0.0,
            POLICY,
        ));
    }

    fn lose_worker(&mut self) {
        self.now = self.now + MINUTE * 2;
        self.apply(self.post.declare_lost(self.id(0), self.now, 0.0, POLICY));
    }

    fn not_found(&mut self) {
        self.apply(self.post.not_found(self.id(0), self.first().attempts, self.now));
    }

    fn wait(&self) -> Duration {
        self.first().due_at.unwrap().since(self.now)
    }
}

fn verdict(revision: Option<u32>) -> Verdict {
    Verdict { reviewer: Actor::Key(KeyId::generate()), revision, note: None }
}

#[test]
fn an_attempt_lost_while_it_uploads_leaves_no_doubt_and_keeps_its_handles() {
    let mut story = Story::on(&[Platform::Mastodon], 1);
    let id = story.id(0);
    story.start(0);
    story.apply(story.post.report_uploads(id, 1, Uploads::Started, story.now, POLICY));
    story.apply(story.post.upload_landed(id, 1, 0, "handle"));

    story.lose_worker();
    assert_eq!((story.first().doubt, &story.first().uploads[..]), (None, &["handle".to_owned()][..]));
    assert_eq!(
        story.post.report_uploads(id, 1, FINISHED, story.now, POLICY),
        [],
        "the late worker may not post"
    );

    story.start(0);
    story.apply(story.post.report_uploads(id, 2, Uploads::Started, story.now, POLICY));
    story.apply(story.post.report_uploads(id, 2, FINISHED, story.now, POLICY));
    story.lose_worker();
    assert!(story.first().doubt.is_some());
}

#[test]
fn a_repeated_job_starts_one_attempt() {
    let mut story = Story::on(&[Platform::Telegram], 1);

    assert!(story.start(0));
    assert!(!story.start(0));
}

#[test]
fn a_post_that_may_be_live_waits_for_a_person_where_the_platform_cannot_be_asked() {
    let mut story = Story::on(&[Platform::Telegram], 1);
    story.start(0);

    story.lose_worker();

    assert_eq!(story.first().status, TargetStatus::NeedsAttention);
    assert!(!story.start(0));
}

#[test]
fn not_found_permits_a_resend_only_where_the_client_names_the_post() {
    for (platform, status) in
        [(Platform::Bluesky, TargetStatus::Publishing), (Platform::Mastodon, TargetStatus::NeedsAttention)]
    {
        let mut story = Story::on(&[platform], 1);
        story.start(0);
        story.fail(0, Class::Uncertain);
        story.start(0);

        story.not_found();

        assert_eq!(story.first().status, status, "{platform}");
    }
}

#[test]
fn a_late_success_is_recorded_and_cancels_the_retry() {
    let mut story = Story::on(&[Platform::Bluesky], 1);
    story.start(0);
    story.lose_worker();

    story.land(0, 1, 0);

    assert_eq!(story.post.status(), PostStatus::Published);
    assert!(!story.start(0));
}

#[test]
fn a_thread_resumes_at_the_part_that_failed() {
    let mut story = Story::on(&[Platform::Discord], 3);
    story.start(0);
    story.land(0, 1, 0);
    story.fail(0, Class::Transient);

    story.start(0);

    assert_eq!((story.first().landed.len(), story.first().attempts), (1, 2));
}

#[test]
fn waits_double_up_to_half_an_hour() {
    let mut story = Story::on(&[Platform::Discord], 1);

    let waits = [(); 8].map(|()| {
        story.start(0);
        story.fail(0, Class::Transient);
        story.wait().as_secs()
    });

    assert_eq!(waits, [30, 60, 120, 240, 480, 960, 1800, 1800]);
}

#[test]
fn a_retry_that_would_land_after_the_deadline_fails_at_once() {
    let timing =
        Timing::Fixed(Schedule { at: START, by: Some(START + Duration::from_secs(20)), slot: false });
    let mut story = Story::of(revision(&[(ChannelId::generate(), Platform::X)], 1), timing, false);
    story.start(0);

    story.fail(0, Class::RateLimited);

    assert_eq!(story.first().error.as_ref().unwrap().code, "expired");
    assert_eq!(story.events.last(), Some(&PostEvent::Failed));
    assert_eq!(story.first().throttled_until, Some(START + POLICY.first_retry));
}

#[test]
fn a_target_in_doubt_that_runs_out_of_time_needs_attention() {
    let mut story = Story::on(&[Platform::Mastodon], 1);
    story.start(0);
    story.fail(0, Class::Uncertain);
    story.now = START + DAY + HOUR;

    story.apply(story.post.expire(story.now));

    assert_eq!(story.first().status, TargetStatus::NeedsAttention);
    assert!(story.first().error.as_ref().unwrap().message.contains("It may be there"));
}

#[test]
fn a_cancel_after_one_target_went_out_leaves_the_post_partially_published() {
    let mut story = Story::on(&[Platform::X, Platform::Discord], 1);
    story.start(0);
    story.land(0, 1, 0);

    assert_eq!(story.ask(Post::cancel), Ok(()));

    assert_eq!(story.events.last(), Some(&PostEvent::PartiallyPublished));
    assert_eq!(story.ask(Post::cancel), Err("nothing_to_cancel"));
}

#[test]
fn a_cancel_during_a_call_lets_it_finish_and_allows_no_other() {
    for class in [Class::Transient, Class::RateLimited, Class::AuthRevoked, Class::Uncertain] {
        let mut story = Story::on(&[Platform::Bluesky, Platform::Discord], 1);
        story.start(0);
        story.ask(Post::cancel).unwrap();

        story.fail(0, class);
        if class.may_be_live() {
            assert!(story.start(0), "it may still ask");
            story.not_found();
        }

        assert_eq!(story.events.last(), Some(&PostEvent::Canceled), "{class:?}");
        assert!(!story.start(0));
    }
}

#[test]
fn a_post_that_expired_unsent_and_was_retried_survives_an_edit_and_a_move() {
    let mut story = Story::on(&[Platform::Discord], 1);
    let (id, target) = (story.id, story.id(0));
    story.now = START + DAY;
    story.apply(story.post.expire(story.now));
    story.ask(|post, now| post.retry(target, now)).unwrap();

    let edit = revision(&[(story.first().channel, Platform::Discord)], 1);
    story.ask(|post, _| post.edit(id, edit)).unwrap();
    assert_eq!(story.post.expire(story.now), []);

    story.ask(|post, now| post.reschedule(at(now + DAY * 7))).unwrap();
    story.start(0);
    assert_eq!(story.first().status, TargetStatus::Publishing);
}

#[test]
fn an_approval_of_an_earlier_revision_is_refused() {
    let mut story = Story::awaiting_approval();
    let edit = revision(&[(story.first().channel, Platform::X)], 2);
    let (id, target) = (story.id, story.id(0));
    story.ask(|post, _| post.edit(id, edit)).unwrap();

    for stale in [None, Some(1)] {
        assert_eq!(story.ask(|post, _| post.approve(&verdict(stale), post.timing)), Err("stale_revision"));
    }
    assert!(!story.start(0));
    assert_eq!(story.ask(|post, _| post.approve(&verdict(Some(2)), post.timing)), Ok(()));
    assert!(story.start(0));
    assert_eq!((story.id(0), story.first().parts), (target, 2));
}

#[test]
fn a_key_cannot_review_its_own_post() {
    let mut story = Story::awaiting_approval();
    let own = Verdict { reviewer: story.post.author, ..verdict(None) };

    assert_eq!(story.ask(|post, _| post.approve(&own, post.timing)), Err("own_post"));
}

#[test]
fn a_post_that_expired_unapproved_cannot_be_retried_past_its_review() {
    let mut story = Story::awaiting_approval();
    story.now = START + DAY;
    story.apply(story.post.expire(story.now));

    let target = story.id(0);
    assert_eq!(story.first().status, TargetStatus::Failed);
    assert_eq!(story.ask(|post, now| post.retry(target, now)), Err("target_not_retryable"));
}

#[test]
fn a_part_that_lands_after_the_deletion_is_deleted_too() {
    let mut story = Story::on(&[Platform::Discord], 1);
    story.start(0);
    story.lose_worker();
    story.ask(Post::delete).unwrap();
    story.apply(story.post.removed(story.id(0), 0, &Ok(()), story.now, 0.0, POLICY));
    assert_eq!(story.post.status(), PostStatus::PartiallyDeleted);

    story.land(0, 1, 0);
    story.apply(story.post.removed(story.id(0), 1, &Ok(()), story.now, 0.0, POLICY));

    assert_eq!(story.events.last(), Some(&PostEvent::Deleted));
}

#[test]
fn times_are_checked_against_the_clock() {
    let resolve =
        |at: Time, by| Wish { when: When::At(at), by }.resolve(START).map_err(|refusal| refusal.code());

    assert_eq!(resolve(START - MINUTE * 15, None).unwrap().unwrap().at, START);
    assert_eq!(resolve(START - MINUTE * 16, None), Err("time_in_past"));
    assert!(resolve(START + DAY * 366, None).is_ok());
    assert_eq!(resolve(START + DAY * 367, None), Err("time_too_far"));
    assert_eq!(resolve(START + HOUR, Some(START + HOUR)), Err("deadline_too_early"));
}

/// What one call to the platform does.
#[derive(Clone, Copy, Debug)]
enum Call {
    Succeeds,
    Fails(Class),
    ReplyLost { stored: bool },
    WorkerDies { stored: bool },
}

fn calls() -> impl Strategy<Value = Vec<Call>> {
    let definite = prop::sample::select(
        &[Class::RateLimited, Class::Transient, Class::AuthRevoked, Class::Rejected][..],
    );
    let call = prop_oneof![
        Just(Call::Succeeds),
        definite.prop_map(Call::Fails),
        any::<bool>().prop_map(|stored| Call::ReplyLost { stored }),
        any::<bool>().prop_map(|stored| Call::WorkerDies { stored }),
    ];
    prop::collection::vec(call, 0..12)
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn whatever_the_platform_does_no_part_is_stored_twice_and_the_status_is_true(
        platform in prop::sample::select(&[Platform::Bluesky, Platform::Mastodon, Platform::Telegram][..]),
        parts in 1usize..4,
        script in calls(),
    ) {
        let mut story = Story::on(&[platform], parts);
        let mut script = script.into_iter();
        let mut stored = vec![0; parts];

        while story.first().status == TargetStatus::Publishing || story.start(0) {
            let Target { attempts, ref landed, doubt, status, .. } = *story.first();
            let part = landed.len();
            match script.next().unwrap_or(Call::Succeeds) {
                _ if status != TargetStatus::Publishing => {}
                Call::Fails(class) => story.fail(0, class),
                Call::WorkerDies { stored: sent } => {
                    stored[part] += usize::from(sent && doubt.is_none());
                    story.lose_worker();
                }
                _ if doubt.is_some() && stored[part] == 0 => story.not_found(),
                _ if doubt.is_some() => story.land(0, attempts, part),
                Call::ReplyLost { stored: sent } => {
                    stored[part] += usize::from(sent);
                    story.fail(0, Class::Uncertain);
                }
                Call::Succeeds => {
                    stored[part] += 1;
                    story.land(0, attempts, part);
                }
            }
        }

        prop_assert!(stored.iter().all(|copies| *copies <= 1), "{stored:?}");
        let on_platform: usize = stored.iter().sum();
        match story.first().status {
            TargetStatus::Published => prop_assert_eq!(on_platform, parts),
            TargetStatus::Failed => prop_assert_eq!(on_platform, story.first().landed.len()),
            status => prop_assert_eq!(status, TargetStatus::NeedsAttention),
        }
    }
}
