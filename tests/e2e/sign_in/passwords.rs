use crier_tests::mailpit::Mailpit;
use crier_tests::{Dev, Fields, Member, PASSWORD, World, eventually};
use futures::future::join_all;

use super::{enrol, is_signed_in};

const NEW: &str = "a new and longer password";

#[tokio::test]
async fn the_owner_of_crier_dev_signs_in_as_dev_json_says_however_the_address_is_typed() {
    let dev = Dev::start().await;
    let typed = format!("  {} ", dev.json.text("owner_email").to_uppercase());
    let guest = Member::signed_out(dev.json.text("url"), &typed);

    let owner = guest.entering(&guest.try_password(dev.json.text("owner_password")).await).await;

    owner.get(owner.get("/").await.location()).await.shows(200, "Demo");
}

#[tokio::test]
async fn an_unknown_account_answers_and_locks_like_a_known_one_on_every_replica() {
    let world = World::start().await;
    let (known, replica) = (world.member("viewer").await, world.serve("api").await);
    let unknown = Member::signed_out(&known.url, "nobody@example.com");
    let page = async |who: &Member| {
        let reply = who.try_password("not the password").await;
        (reply.status, reply.text().replace(&who.email, ""))
    };

    let first = page(&known).await;
    assert!(first.0 == 422 && first.1.contains("The email or the password is wrong"), "{first:?}");
    assert_eq!(page(&unknown).await, first);

    for who in [&known, &unknown] {
        let replicas = [who.clone(), who.at(&replica.url)];
        let pages = join_all(replicas.iter().cycle().take(14).map(&page)).await;
        let judged = pages.iter().filter(|(status, _)| *status == 422).count();
        // One more for each minute that a slow machine lets pass.
        assert!((9..=10).contains(&judged), "{judged} guesses were judged");
        who.try_password(PASSWORD).await.shows(429, "too many wrong tries for this account");
    }
    assert!(is_signed_in(&known).await);
}

#[tokio::test]
async fn a_complete_sign_in_resets_the_count_and_an_address_has_its_own_limit() {
    let world = World::start().await;
    let member = world.member("viewer").await;
    for _ in 0..2 {
        for _ in 0..9 {
            assert_eq!(member.try_password("not the password").await.status, 422);
        }
        assert_eq!(member.try_password(PASSWORD).await.location(), "/");
    }

    let strict = world.serve_with(&[("CRIER_ROLES", "api"), ("CRIER_SIGN_IN_LIMIT", "1")]).await;
    assert_eq!(member.at(&strict.url).try_password(PASSWORD).await.status, 303);
    Member::signed_out(&strict.url, "other@example.com")
        .try_password("x")
        .await
        .shows(429, "from your network");
}

#[tokio::test]
async fn a_new_password_ends_the_other_sessions_and_any_reset_link() {
    let world = World::start().await;
    let member = world.member("viewer").await;
    let other = member.entering(&member.try_password(PASSWORD).await).await;
    let link = world.run(&["admin", "users", "password", &member.email, "--link"]).await.ok();
    let link = link.trim().strip_prefix(&member.url).unwrap();
    other.get(link).await.shows(200, &member.email);
    let change = async |current, new| {
        member.post("/account/password", &[("current_password", current), ("password", new)]).await
    };

    change("a guess", NEW).await.shows(422, "That is not your password");
    change(PASSWORD, "too short").await.shows(422, "at least 12 characters");
    let renewed = member.entering(&change(PASSWORD, NEW).await).await;

    assert!(is_signed_in(&renewed).await && !is_signed_in(&member).await && !is_signed_in(&other).await);
    assert_eq!(
        [member.try_password(PASSWORD).await.status, member.try_password(NEW).await.status],
        [422, 303]
    );
    other.get(link).await.shows(404, "This link has been used");
    world.run(&["admin", "users", "password", &member.email]).await.refused(&["at least 12 characters"]);
}

#[tokio::test]
async fn a_reset_link_is_mailed_three_times_an_hour_works_once_and_leaves_the_second_factor() {
    let Some(mailpit) = Mailpit::start().await else { return };
    let world = World::with(&mailpit.settings()).await;
    let member = world.member("viewer").await;
    enrol(&member).await;
    let guest = Member::signed_out(&member.url, "");

    for email in ["nobody@example.com"].into_iter().chain([member.email.as_str(); 5]) {
        assert_eq!(guest.post("/reset", &[("email", email)]).await.location(), "/sign-in");
    }
    let resets = async || {
        let mut mail = mailpit.mail_to(&member.email).await;
        mail.retain(|mail| mail.subject.contains("Reset"));
        mail
    };
    let mail =
        eventually("three links come", async || Some(resets().await).filter(|mail| mail.len() >= 3)).await;
    let links: Vec<_> =
        mail.iter().map(|mail| mail.link("/reset/").strip_prefix(&member.url).unwrap()).collect();

    guest.post(links[0], &[("password", "short")]).await.shows(422, "at least 12 characters");
    let reset = guest.post(links[0], &[("password", NEW)]).await;
    assert_eq!((reset.location(), reset.cookie("crier_session")), ("/sign-in", None));
    for link in links {
        guest.post(link, &[("password", PASSWORD)]).await.shows(404, "This link has been used");
    }
    assert!(!is_signed_in(&member).await);
    assert_eq!(member.try_password(NEW).await.location(), "/sign-in/code");
    mailpit.wait_for(&member.email, "password was changed").await;
    assert_eq!((resets().await.len(), mailpit.mail_to("nobody@example.com").await.len()), (3, 0));
}

#[tokio::test]
async fn an_invitation_never_sets_the_password_of_an_account_that_exists() {
    let world = World::start().await;
    let stranger = world.member("viewer").await;
    world.run(&["admin", "users", "create", "ada@example.com"]).await.ok();
    let path = world.invitation(&world.org, "ada@example.com", "admin").await;
    let ada = Member::signed_out(&stranger.url, "ada@example.com");

    ada.post(&path, &[("password", PASSWORD)]).await.shows(409, "Sign in to accept");
    stranger.post(&path, &[]).await.shows(403, "for another email address");
    assert_eq!(ada.try_password(PASSWORD).await.status, 422);

    let link = world.run(&["admin", "users", "password", &ada.email, "--link"]).await.ok();
    ada.post(link.trim().strip_prefix(&ada.url).unwrap(), &[("password", NEW)]).await.location();
    let ada = ada.entering(&ada.try_password(NEW).await).await;
    assert_eq!(ada.post(&path, &[]).await.location(), world.base("test"));
    ada.get(&path).await.shows(404, "has been used");
}
