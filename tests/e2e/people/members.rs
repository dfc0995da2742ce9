use crate::people::colleague::Colleague;
use crier_tests::{Fields, World, eventually};
use futures::future::join_all;
use serde_json::{Value, json};

async fn members(world: &World) -> Vec<(String, String)> {
    let listed = world.run(&["admin", "members", "list", "--json", "--org", &world.org]).await.json();
    let pair = |member: &Value| (member.text("email").into(), member.text("role").into());
    listed.as_array().unwrap().iter().map(pair).collect()
}

fn link_in(page: &str) -> &str {
    let link = &page[page.find("/invitations/").expect("a link")..];
    &link[..link.find('<').unwrap()]
}

#[tokio::test]
async fn an_address_has_one_user_however_it_is_typed_and_whoever_is_first() {
    let world = World::start().await;
    let typed = ["ada@example.com", " Ada@Example.com ", "ADA@EXAMPLE.COM"];

    let ran = join_all(typed.map(async |email| world.run(&["admin", "users", "create", email]).await)).await;

    assert_eq!(ran.iter().filter(|ran| ran.success).count(), 1);
    world.run(&["admin", "users", "create", "ada"]).await.refused(&["one email address"]);
    world.run(&["admin", "members", "add", "aDa@example.com", "--role", "Owner"]).await.ok();
    world.run(&["admin", "members", "remove", "ada@example.com"]).await.refused(&["last owner"]);
    world
        .run(&["admin", "users", "erase", "ada@example.com", "--yes"])
        .await
        .refused(&["last owner of Acme"]);
    assert_eq!(members(&world).await, [("ada@example.com".into(), "owner".into())]);

    let made =
        world.run(&["admin", "bootstrap", "--json", "--owner-email", "grace@example.com"]).await.json();
    let page = crier_tests::Api::new(made.text("invitation_url"), "").get("").await;
    assert!(page.status == 200 && page.text().contains("grace@example.com"), "{}", page.text());
}

#[tokio::test]
async fn of_owners_who_all_step_down_at_once_one_stays() {
    let world = World::start().await;
    let owners =
        join_all(["a", "b", "c", "d"].map(|name| Colleague::join(&world, &world.org, name, "owner"))).await;
    let step_down = async |owner: &Colleague| {
        owner
            .post(owner.page("live", &format!("/members/{}/role", owner.id)), &[("role", "admin")])
            .await
            .status
    };

    let mut statuses = join_all(owners.iter().map(step_down)).await;

    statuses.sort();
    assert_eq!(statuses, [303, 303, 303, 409]);
    assert_eq!(members(&world).await.iter().filter(|(_, role)| role == "owner").count(), 1);
}

#[tokio::test]
async fn an_invitation_ends_when_it_is_replaced_or_its_sender_may_no_longer_send_it() {
    let world = World::start().await;
    let (owner, admin) = tokio::join!(
        Colleague::join(&world, &world.org, "olive", "owner"),
        Colleague::join(&world, &world.org, "adam", "admin")
    );
    let path = admin.page("test", "/members");
    let invite = async |email, role| admin.post(&path, &[("email", email), ("role", role)]).await;
    let opens = async |link| world.test.get(link).await.status == 200;

    assert_eq!(invite("new@example.com", "owner").await.status, 403);
    assert_eq!(admin.post(format!("{path}/{}/remove", owner.id), &[]).await.status, 403);
    assert_eq!(admin.post(format!("{path}/{}/role", admin.id), &[("role", "owner")]).await.status, 403);
    assert_eq!(invite(" OLIVE@example.com", "viewer").await.status, 409);
    let mistyped = invite("new@", "viewer").await;
    assert!(mistyped.status == 422 && mistyped.text().contains(r#"aria-invalid="true" value="new@""#));

    let (first, second) =
        (invite("new@example.com", "admin").await.text(), invite("NEW@example.com", "admin").await.text());
    assert_eq!((opens(link_in(&first)).await, opens(link_in(&second)).await), (false, true));
    owner.post(format!("{path}/{}/role", admin.id), &[("role", "editor")]).await;
    assert!(!opens(link_in(&second)).await);

    let audit = world.test.list("/v1/audit_events").await;
    let did =
        |action, actor: &str| audit.iter().any(|entry| entry["action"] == action && entry["actor"] == actor);
    assert!(did("access.denied", &admin.id) && did("invitation.created", &admin.id));
    assert!(did("member.role_changed", &owner.id));
}

#[tokio::test]
async fn an_editors_post_is_held_and_a_person_may_approve_their_own() {
    let world = World::start().await;
    let channel = world.test.sandbox(&world.brand, "bluesky").await;
    let (editor, admin) = tokio::join!(
        Colleague::join(&world, &world.org, "edith", "editor"),
        Colleague::join(&world, &world.org, "adam", "admin")
    );
    let set_policy = async |policy| {
        world.test.post(format!("/v1/brands/{}", world.brand), json!({"approval_policy": policy})).await.ok()
    };
    let write = async |author: &Colleague| author.write_post("test", &world.brand, &channel, "Hello").await;

    set_policy("required_for_editors_and_keys").await;
    world.test.wait_for_post(&write(&editor).await, "pending_approval").await;
    world.test.wait_for_post(&write(&admin).await, "published").await;

    set_policy("required_for_all").await;
    let own = write(&admin).await;
    admin.post(admin.page("test", &format!("/posts/{own}/approve")), &[("revision", "1")]).await;
    assert_eq!(world.test.wait_for_post(&own, "published").await["approval"]["reviewed_by"], admin.id);
}

#[tokio::test]
async fn an_erased_user_leaves_no_name_no_access_and_a_free_address() {
    let world = World::start().await;
    let (owner, leaver) = tokio::join!(
        Colleague::join(&world, &world.org, "olive", "owner"),
        Colleague::join(&world, &world.org, "zebedee", "admin")
    );
    let renamed =
        leaver.post("/profile", &[("name", " Zebedee\nQuixote "), ("timezone", "europe/paris")]).await;
    assert_eq!(renamed.status, 303);
    let roster = owner.page("live", "/members");
    assert!(owner.get(format!("{roster}?q=quix")).await.text().contains("Zebedee Quixote"));

    let jetstream = async_nats::jetstream::new(async_nats::connect(world.nats.url()).await.unwrap());
    let mut secrets = Vec::new();
    let mut log = jetstream.get_stream("LOG").await.unwrap();
    for position in 1..=log.info().await.unwrap().state.last_sequence {
        let message = log.get_raw_message(position).await.unwrap();
        let text = String::from_utf8_lossy(&message.payload).to_lowercase();
        assert!(!text.contains("zebedee"), "{text}");
        if message.subject.ends_with(&leaver.id) && message.subject.contains(".user.") {
            secrets.extend(text.split('"').filter(|word| word.starts_with("sec_")).map(String::from));
        }
    }
    let vault = jetstream.get_stream("VAULT").await.unwrap();
    let is_kept = async |secret: &String| {
        vault.get_last_raw_message_by_subject(&format!("crier.vault.*.secret.{secret}")).await.is_ok()
    };
    assert!(is_kept(secrets.last().unwrap()).await);

    assert_eq!(leaver.post("/profile/erase", &[("email", "olive@example.com")]).await.status, 422);
    assert_eq!(leaver.post("/profile/erase", &[("email", "Zebedee@example.com ")]).await.status, 303);

    assert!(leaver.get(&roster).await.header("location").unwrap().starts_with("/sign-in"));
    assert!(!owner.get(&roster).await.text().to_lowercase().contains("zebedee"));
    eventually("the vault has forgotten them", async || {
        !join_all(secrets.iter().map(is_kept)).await.contains(&true)
    })
    .await;
    assert_ne!(Colleague::join(&world, &world.org, "zebedee", "viewer").await.id, leaver.id);
}

#[tokio::test]
async fn with_a_sign_up_page_a_person_is_sent_there_and_makes_no_org() {
    let page = "https://example.com/join?plan=free";
    let world = World::with(&[("CRIER_SIGNUP_URL", page)]).await;
    let viewer = world.member("viewer").await;

    assert_eq!(viewer.get("/orgs/new").await.location(), page);
    viewer.post("/orgs/new", &[("name", "Vera's")]).await.shows(403, page);
}

#[tokio::test]
async fn a_person_makes_an_org_cannot_lock_themselves_out_of_it_and_deletes_it() {
    let world = World::start().await;
    let viewer = Colleague::join(&world, &world.org, "vera", "viewer").await;

    let made = viewer.post("/orgs/new", &[("name", "Vera's")]).await;

    let settings = format!("{}/settings", made.header("location").unwrap());
    let refused = viewer.post(&settings, &[("name", "Ours"), ("require_mfa", "on")]).await;
    assert!(refused.status == 422 && refused.text().contains("second factor"));
    assert_eq!(viewer.post(&settings, &[("name", "Ours")]).await.status, 303);
    assert!(viewer.get("/profile").await.text().contains("Ours"));

    assert_eq!(viewer.post(format!("{settings}/delete"), &[("confirmation", "Theirs")]).await.status, 422);
    assert_eq!(viewer.post(format!("{settings}/delete"), &[("confirmation", "Ours")]).await.status, 303);
    assert_eq!(viewer.get(&settings).await.status, 404);
}
