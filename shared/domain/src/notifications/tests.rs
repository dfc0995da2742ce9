use jiff::tz::TimeZone;
use proptest::prelude::*;

use super::*;
use crate::time::{HOUR, MINUTE};

fn apply(queue: &mut MailQueue, events: Vec<MailEvent>, now: Time) {
    events.iter().for_each(|event| queue.evolve(event, now));
}

fn add(queue: &mut MailQueue, topic: Topic, at: Time, digest_at: Option<Time>) {
    let news = News { topic, org: OrgId::default(), source: 1, at };
    apply(queue, MailQueue::queue(UserId::default(), news, digest_at), at);
}

/// What a worker would try to send at `now`.
fn try_sending(queue: &mut MailQueue, outcome: Outcome, now: Time) -> Option<Batch> {
    let claim = Some(queue.claim(now)).filter(|claim| !claim.is_empty())?;
    apply(queue, claim, now);
    assert_eq!(queue.claim(now), [], "a second worker gets nothing");
    let batch = queue.claimed()?.clone();
    let report = queue.report(&batch, outcome, now);
    apply(queue, report, now);
    Some(batch)
}

#[test]
fn a_failed_email_is_tried_six_more_times_and_a_refused_one_never() {
    let (mut queue, mut now, mut waits) = (MailQueue::default(), Time::default(), vec![]);
    add(&mut queue, Topic::ApprovalRequested, now, None);
    while let Some(due) = try_sending(&mut queue, Outcome::Failed, now).and(queue.due_at()) {
        waits.push(due.since(now).as_secs() / 60);
        now = due;
    }
    assert_eq!(waits, [1, 5, 30, 120, 360, 720]);

    add(&mut queue, Topic::ApprovalRequested, now, None);
    assert!(try_sending(&mut queue, Outcome::Dropped, now).is_some());
    assert_eq!(queue.due_at(), None);
}

#[test]
fn a_digest_waits_for_its_morning_and_holds_back_nothing_else() {
    let (mut queue, now) = (MailQueue::default(), Time::default());
    for _ in 0..25 {
        add(&mut queue, Topic::TargetFailed, now, Some(now + HOUR));
    }
    add(&mut queue, Topic::ApprovalRequested, now, None);

    assert_eq!(try_sending(&mut queue, Outcome::Sent, now).unwrap().listed.len(), 1);
    assert_eq!(try_sending(&mut queue, Outcome::Sent, now), None);
    let digest = try_sending(&mut queue, Outcome::Sent, now + HOUR).unwrap();
    assert_eq!((digest.listed.len(), digest.unlisted), (20, 5));
}

#[test]
fn the_digest_is_at_eight_by_the_local_clock_when_it_changes_too() {
    let zone = TimeZone::get("America/New_York").unwrap();
    let after = |now: &str| next_digest_at(now.parse().unwrap(), &zone).to_string();

    assert_eq!(after("2027-03-13T12:59:00Z"), "2027-03-13T13:00:00Z");
    assert_eq!(after("2027-03-13T13:00:00Z"), "2027-03-14T12:00:00Z");
}

#[test]
fn a_flood_from_an_org_does_not_hold_back_news_of_the_account() {
    let (mut queue, now) = (MailQueue::default(), Time::default());
    for _ in 0..40 {
        add(&mut queue, Topic::ApprovalRequested, now, None);
        try_sending(&mut queue, Outcome::Sent, now);
    }
    add(&mut queue, Topic::PasswordChanged, now, None);

    assert_eq!(try_sending(&mut queue, Outcome::Sent, now).unwrap().listed[0].topic, Topic::PasswordChanged);
}

#[test]
fn a_channel_is_news_once_a_day() {
    let (mut reminder, now) = (Reminder::default(), Time::default());
    assert!(reminder.is_due(now));
    reminder.evolve(&ReminderEvent::Given, now);
    assert!(!reminder.is_due(now + (DAY - MINUTE)) && reminder.is_due(now + DAY));
}

/// People's events and states as they are in installations' logs. They must stay readable.
#[test]
fn stored_events_and_states_read_and_write_as_they_always_have() {
    fn check<A: Aggregate>(samples: &serde_json::Value) {
        let (sample, mut state) = (&samples[A::KIND], A::default());
        let events: Vec<A::Event> = serde_json::from_value(sample["events"].clone()).unwrap();
        events.iter().for_each(|event| state.evolve(event, Time::default()));
        assert_eq!(serde_json::json!({"events": events, "state": state}), *sample, "{}", A::KIND);
    }
    let samples = serde_json::from_str(include_str!("stored.json")).unwrap();
    check::<crate::users::User>(&samples);
    check::<Member>(&samples);
    check::<crate::members::Owners>(&samples);
    check::<crate::invitations::Invitation>(&samples);
    check::<Preferences>(&samples);
    check::<Notice>(&samples);
    check::<Reminder>(&samples);
    check::<Inbox>(&samples);
    check::<MailQueue>(&samples);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn no_hour_has_over_thirty_emails_and_no_news_is_left_out(
        arrivals in prop::collection::vec((0u32..120, any::<bool>()), 1..150),
    ) {
        let (mut queue, mut now, mut sent, mut told) = (MailQueue::default(), Time::default(), vec![], 0);
        let mut arriving = arrivals.iter();
        loop {
            match (arriving.next(), queue.due_at()) {
                (Some(&(gap, own)), _) => {
                    now = now + Duration::from_secs(gap.into());
                    add(&mut queue, if own { Topic::MfaOff } else { Topic::TargetFailed }, now, None);
                }
                (None, Some(due)) => now = now.max(due),
                (None, None) => break,
            }
            while let Some(batch) = try_sending(&mut queue, Outcome::Sent, now) {
                told += batch.listed.len() + batch.unlisted as usize;
                sent.push(now);
            }
        }
        prop_assert_eq!(told, arrivals.len());
        prop_assert!(sent.windows(31).all(|run| run[30].since(run[0]) >= HOUR));
    }
}
