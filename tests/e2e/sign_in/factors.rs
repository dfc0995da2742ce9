use crier_tests::{Member, PASSWORD, Reply, World};
use futures::future::join_all;

use super::{code, enrol, is_signed_in};

/// A browser that has given the password.
async fn halfway(member: &Member) -> Member {
    let reply = member.try_password(PASSWORD).await;
    assert_eq!((reply.location(), reply.cookie("crier_session")), ("/sign-in/code", None));
    Member { cookie: reply.cookie("crier_pending").unwrap(), ..member.clone() }
}

async fn answer(browser: &Member, code: &str) -> Reply {
    browser.post("/sign-in/code", &[("code", code)]).await
}

#[tokio::test]
async fn each_code_signs_in_once_even_when_sent_to_two_replicas_at_once() {
    let world = World::start().await;
    let (member, replica) = (world.member("viewer").await, world.serve("api").await);
    let (key, recovery) = enrol(&member).await;
    assert_eq!(recovery.len(), 10);

    for code in [code(&key, 1), recovery[0].to_uppercase()] {
        let browsers = [halfway(&member).await, halfway(&member).await.at(&replica.url)];
        assert!(!is_signed_in(&browsers[0]).await);

        let mut replies = join_all(browsers.iter().map(|browser| answer(browser, &code))).await;

        replies.sort_by_key(|reply| reply.status);
        member.entering(&replies[0]).await;
        replies[1].shows(422, "has been used already");
    }
    member.get("/account").await.shows(200, "9 of 10 left");
    assert_eq!(answer(&Member::signed_out(&member.url, ""), &recovery[1]).await.location(), "/sign-in");

    member.post("/account/recovery-codes", &[]).await.shows(200, "no longer work");
    assert_eq!(answer(&halfway(&member).await, &recovery[1]).await.status, 422);
}

#[tokio::test]
async fn the_right_password_does_not_buy_more_guesses_at_the_code() {
    let world = World::start().await;
    let member = world.member("viewer").await;
    let (key, _) = enrol(&member).await;
    let mut browser = halfway(&member).await;

    for _ in 0..2 {
        browser = halfway(&member).await;
        for _ in 0..5 {
            assert_eq!(answer(&browser, "not a code").await.status, 422);
        }
    }

    answer(&browser, &code(&key, 1)).await.shows(429, "too many wrong tries");
}

#[tokio::test]
async fn an_org_that_requires_a_second_factor_is_closed_to_members_without_one() {
    let world = World::start().await;
    let (owner, viewer, base) =
        (world.member("owner").await, world.member("viewer").await, world.base("test"));
    enrol(&owner).await;
    owner.post(format!("{base}/settings"), &[("name", "Acme"), ("require_mfa", "on")]).await.location();

    viewer.get(&base).await.shows(403, "needs a second factor");
    viewer.get("/").await.shows(200, "No organization yet");
    enrol(&viewer).await;
    assert_eq!(viewer.get(&base).await.status, 200);
    viewer.post("/account/authenticator/remove", &[]).await.location();
    assert_eq!(viewer.get(&base).await.status, 403);

    world.run(&["admin", "users", "reset-mfa", &owner.email]).await.ok();
    assert!(!is_signed_in(&owner).await);
    assert_eq!(owner.try_password(PASSWORD).await.location(), "/");
}
