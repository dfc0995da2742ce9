//! Every class of outcome, on every platform.

use std::time::Duration;

use crier_tests::Fields;
use crier_tests::fakes::{Bluesky, Discord, Mastodon, Platform, Step, Telegram};
use jiff::Timestamp;
use serde_json::json;

use super::Connected;

/// Failures that prove that nothing was posted.
async fn clear_failures<P: Platform>() {
    let on = Connected::<P>::start().await;
    let fake = &on.fake;

    let (pause, before) = (Duration::from_secs(1), Timestamp::now());
    fake.script([Step::RateLimit(pause)]);
    let target = on.target(&on.post(&["limited"]).await, "published").await;
    assert_eq!(on.outcomes(&target).await, ["rate_limited", "published"]);
    assert!(target.text("published_at").parse::<Timestamp>().unwrap() >= before + pause);

    fake.stop_listening().await;
    let post = on.post(&["unreachable"]).await;
    let is_refused = |post: &serde_json::Value| post["targets"][0]["error"]["code"] == "connect_failed";
    on.world.live.wait_for(format!("/v1/posts/{post}"), is_refused).await;
    fake.start_listening();
    assert_eq!(on.outcomes(&on.target(&post, "published").await).await[0], "transient");

    fake.script([Step::Reject]);
    let target = on.target(&on.post(&["rejected"]).await, "failed").await;
    assert_eq!(on.outcomes(&target).await, ["rejected"]);
    assert!(target.text("/error/message").starts_with("The platform answered 4"), "{target}");

    fake.script([Step::Unauthorized]);
    let post = on.post(&["revoked"]).await;
    on.wait_for_channel("needs_reauth").await;
    on.target(&post, "queued").await;
    on.reconnect().await;
    assert_eq!(on.outcomes(&on.target(&post, "published").await).await, ["auth_revoked", "published"]);

    fake.script([Step::Pass, Step::RateLimit(Duration::ZERO), Step::Pass, Step::Reject]);
    let post = on.post(&["one", "two", "three"]).await;
    let target = on.target(&post, "failed").await;
    on.world.live.post(format!("/v1/post_targets/{}/retry", target.id()), json!({})).await.ok();
    on.target(&post, "published").await;

    assert_eq!(fake.texts(), ["limited", "unreachable", "revoked", "one", "two", "three"]);
    let thread = &fake.posts()[3..];
    for pair in thread.windows(2).filter(|_| P::PROVIDER != "discord") {
        assert_eq!(pair[1].parent.as_ref(), Some(&pair[0].id));
    }
}

#[tokio::test]
async fn bluesky_retries_clear_failures_and_resumes_a_broken_thread() {
    clear_failures::<Bluesky>().await;
}

#[tokio::test]
async fn mastodon_retries_clear_failures_and_resumes_a_broken_thread() {
    clear_failures::<Mastodon>().await;
}

#[tokio::test]
async fn discord_retries_clear_failures_and_resumes_a_broken_thread() {
    clear_failures::<Discord>().await;
}

#[tokio::test]
async fn telegram_retries_clear_failures_and_resumes_a_broken_thread() {
    clear_failures::<Telegram>().await;
}

const LOST_REPLIES: [Step; 2] = [Step::StoreThenReset, Step::StoreThenFail];
/// Answers that say nothing of a post which was in fact not stored: one uncertain, one unknown.
const LOST_REQUESTS: [Step; 2] = [Step::Status(502), Step::Status(302)];

/// A reply lost in the middle of a thread is settled by asking, and the thread goes on.
async fn lost_replies_are_found<P: Platform>(on: &Connected<P>) {
    for (round, step) in LOST_REPLIES.into_iter().enumerate() {
        on.fake.script([Step::Pass, step]);
        let middle = format!("It's <{round}> & @someone@far.test\n\nhttps://site.test/?a=1&b=2");
        let target = on.target(&on.post(&["first", &middle, "last"]).await, "published").await;

        assert_eq!(on.outcomes(&target).await, ["uncertain", "published"]);
        assert_eq!(on.fake.publishes(), 3 * (round + 1), "nothing was sent again");
        let thread = &on.fake.posts()[3 * round..];
        assert_eq!((&thread[1].text, thread[2].parent.as_ref()), (&middle, Some(&thread[1].id)));
    }
}

async fn a_person_decides<P: Platform>(on: &Connected<P>, steps: &[Step]) {
    for &step in steps {
        let before = on.fake.publishes();
        on.fake.script([Step::Pass, step]);
        let target = on.target(&on.post(&["start", "in doubt", "never sent"]).await, "needs_attention").await;

        let class = if matches!(step, Step::Status(302)) { "unknown" } else { "uncertain" };
        assert_eq!(on.outcomes(&target).await[0], class);
        assert_eq!(on.fake.publishes(), before + 2);
    }
}

#[tokio::test]
async fn bluesky_settles_every_lost_reply_by_itself() {
    let on = Connected::<Bluesky>::start().await;
    lost_replies_are_found(&on).await;

    on.fake.script(LOST_REQUESTS);
    let target = on.target(&on.post(&["again"]).await, "published").await;
    assert_eq!(on.outcomes(&target).await, ["uncertain", "unknown", "published"]);
    assert_eq!(on.fake.texts()[6..], ["again"]);
}

#[tokio::test]
async fn a_retry_of_a_post_that_bluesky_does_have_does_not_double_it() {
    let on = Connected::<Bluesky>::start().await;
    on.fake.script([Step::StoreThenReset]);
    on.fake.script_path("getRecord", [Step::Reject]);
    let post = on.post(&["once"]).await;
    let target = on.target(&post, "needs_attention").await;

    on.world.live.post(format!("/v1/post_targets/{}/retry", target.id()), json!({})).await.ok();

    on.target(&post, "published").await;
    assert_eq!((on.fake.publishes(), on.fake.texts()), (2, vec!["once".to_owned()]));
}

#[tokio::test]
async fn mastodon_finds_a_lost_reply_and_never_resends_what_it_cannot_find() {
    let on = Connected::<Mastodon>::start().await;
    on.fake.platform().honours_keys = false;
    on.fake.platform().may_read = false;
    lost_replies_are_found(&on).await;
    a_person_decides(&on, &LOST_REQUESTS).await;
}

#[tokio::test]
async fn discord_leaves_every_lost_reply_to_a_person() {
    a_person_decides(&Connected::<Discord>::start().await, &[LOST_REPLIES, LOST_REQUESTS].concat()).await;
}

#[tokio::test]
async fn telegram_leaves_every_lost_reply_to_a_person() {
    a_person_decides(&Connected::<Telegram>::start().await, &[LOST_REPLIES, LOST_REQUESTS].concat()).await;
}
