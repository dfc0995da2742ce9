//! Lost replies that only one platform meets. The conformance suite has the rest.

use crier_tests::Fields;
use crier_tests::fakes::{Bluesky, LinkedinPages, Mastodon, Step};
use serde_json::json;

use super::Connected;

#[tokio::test]
async fn a_retry_of_a_post_that_bluesky_does_have_does_not_double_it() {
    let on = Connected::<Bluesky>::start().await;
    on.fake.script([Step::StoreThenReset]);
    on.fake.script_path("getRecord", [Step::Reject]);
    let post = on.post(&["once"]).await;
    let target = on.target(&post, "needs_attention").await;
    assert_eq!(target.text("/error/code"), "look_up_refused");
    assert_eq!(on.outcomes(&target).await, ["uncertain", "uncertain"]);

    on.world.live.post(format!("/v1/post_targets/{}/retry", target.id()), json!({})).await.ok();

    on.target(&post, "published").await;
    assert_eq!((on.fake.publishes(), on.fake.texts()), (2, vec!["once".to_owned()]));
}

#[tokio::test]
async fn mastodon_finds_a_lost_reply_on_a_server_without_keys_and_with_a_token_that_may_not_read() {
    let on = Connected::<Mastodon>::start().await;
    on.fake.platform().honours_keys = false;
    on.fake.platform().may_read = false;
    on.fake.script([Step::StoreThenReset]);

    let target = on.target(&on.post(&["once"]).await, "published").await;

    assert_eq!(on.outcomes(&target).await, ["uncertain", "published"]);
    assert_eq!(on.fake.publishes(), 1);
}

#[tokio::test]
async fn a_linkedin_page_finds_a_post_that_is_still_being_processed_but_not_one_that_failed() {
    let on = Connected::<LinkedinPages>::start().await;
    for (state, status) in [("PUBLISH_REQUESTED", "published"), ("PUBLISH_FAILED", "needs_attention")] {
        on.fake.platform().post_state = state;
        on.fake.script([Step::StoreThenReset]);

        on.target(&on.post(&[state]).await, status).await;
    }
    assert_eq!(on.fake.publishes(), 2);
}
