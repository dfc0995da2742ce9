use crier_tests::{Member, PASSWORD, World, eventually};

use super::{enrol, is_signed_in};

#[tokio::test]
async fn a_session_works_on_any_replica_without_postgres_until_it_is_ended() {
    let mut world = World::start().await;
    let (member, stranger) = (world.member("viewer").await, world.member("editor").await);
    let replica = world.serve("api").await;
    world.postgres.stop().await.unwrap();
    let second = member.entering(&member.at(&replica.url).try_password(PASSWORD).await).await;
    let page = member.get("/account").await;
    let revoke = format!("/account/sessions/{}", page.text().rsplit("/account/sessions/").next().unwrap());
    let revoke = revoke.split('"').next().unwrap();

    assert_eq!(stranger.post(revoke, &[]).await.status, 404);
    assert!(is_signed_in(&second).await);
    assert_eq!(member.post(revoke, &[]).await.location(), "/account");
    assert!(!is_signed_in(&second.at(&replica.url)).await && is_signed_in(&member.at(&replica.url)).await);

    for csrf in ["", &stranger.csrf] {
        Member { csrf: csrf.into(), ..member.clone() }
            .post("/sign-out", &[])
            .await
            .shows(403, "earlier session");
    }
    assert_eq!(member.post("/sign-out", &[]).await.location(), "/sign-in");
    assert!(!is_signed_in(&member).await);
}

#[tokio::test]
async fn behind_https_the_cookie_is_bound_to_the_host_and_sign_in_leads_only_to_this_site() {
    let world = World::with(&[("CRIER_PUBLIC_URL", "https://crier.example")]).await;
    let member = world.member("viewer").await;
    let guest = Member::signed_out(&member.url, "");
    let form = [("email", member.email.as_str()), ("password", PASSWORD)];

    let reply = guest.post("/sign-in?next=//elsewhere.example", &form).await;

    let cookie = reply.header("set-cookie").unwrap();
    assert!(cookie.starts_with("__Host-crier_session="), "{cookie}");
    assert!(cookie.ends_with("; HttpOnly; SameSite=Lax; Secure; Path=/; Max-Age=2592000"), "{cookie}");
    assert_eq!(reply.location(), "/");
    assert_eq!(guest.post(guest.get("/account").await.location(), &form).await.location(), "/account");
    assert!(!is_signed_in(&Member { cookie: member.cookie.replace("__Host-", ""), ..member }).await);
}

#[tokio::test]
async fn a_sensitive_act_waits_for_the_password_and_then_goes_on_with_what_was_typed() {
    let world = World::with(&[("CRIER_CONFIRMATION_LASTS", "2s")]).await;
    let (owner, act) = (world.member("owner").await, world.base("test") + "/sso/domains");
    eventually("the sign-in is no longer recent", async || {
        owner.get("/account/passkeys/new").await.status == 403
    })
    .await;

    let asked = owner.post(&act, &[("domain", "example.com")]).await;
    asked.shows(403, "name=\"domain\" value=\"example.com\"");
    let confirm = format!("/confirm{}", asked.between("action=\"/confirm", "\"").replace("&#38;", "&"));
    owner.post(&confirm, &[("confirm_password", "a guess")]).await.shows(422, "That is not your password");
    assert_eq!(owner.post(&act, &[("domain", "example.com")]).await.status, 403);

    eventually("the act follows a confirmation", async || {
        let confirmed = owner.post(&confirm, &[("confirm_password", PASSWORD)]).await;
        assert_eq!((confirmed.status, confirmed.location()), (307, act.as_str()));
        owner.post(&act, &[("domain", "example.com")]).await.status == 303
    })
    .await;
}

#[tokio::test]
async fn erasing_a_user_ends_their_session_and_destroys_their_credentials() {
    let world = World::start().await;
    let member = world.member("viewer").await;
    enrol(&member).await;
    let client = async_nats::connect(world.nats.url()).await.unwrap();
    let vault = async_nats::jetstream::new(client).get_stream("VAULT").await.unwrap();
    let is_kept =
        async || vault.get_last_raw_message_by_subject("crier.vault.*.record.credentials.*").await.is_ok();
    assert!(is_kept().await);

    world.run(&["admin", "users", "erase", &member.email, "--yes"]).await.ok();

    assert!(!is_signed_in(&member).await);
    assert_eq!(member.try_password(PASSWORD).await.status, 422);
    eventually("the vault has forgotten them", async || !is_kept().await).await;
}
