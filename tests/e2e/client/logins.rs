use crier_tests::{Api, Dev, Fields, Member, PASSWORD, Reply, Shell, World, eventually};
use reqwest::Method;
use serde_json::json;

#[tokio::test]
async fn a_code_is_approved_or_denied_once_and_speaks_the_rfc() {
    let world = World::start().await;
    let (owner, guest) = (world.member("owner").await, Api::new(&world.crier.url, ""));
    let strict = world.serve_with(&[("CRIER_ROLES", "api"), ("CRIER_CONFIRMATION_LASTS", "1ms")]).await;
    let form = async |path: &str, fields: &[(&str, &str)]| {
        Reply::to(guest.request(Method::POST, path).form(fields)).await
    };
    let begin = async || {
        form("/v1/auth/device", &[("client_id", "x"), ("name", "<b>Laptop"), ("scope", "live")]).await.ok()
    };
    let (denied, approved) = (begin().await, begin().await);
    let poll = async |code: &str| {
        let grant = ("grant_type", "urn:ietf:params:oauth:grant-type:device_code");
        form("/v1/auth/device/token", &[grant, ("device_code", code)]).await
    };
    let (secret, typed) =
        (approved.text("device_code"), approved.text("user_code").to_lowercase().replace('-', " "));
    let approval = [("code", typed.as_str()), ("org", &world.org)];

    assert_eq!(poll(secret).await.refused(400, "authorization_pending")["error"], "authorization_pending");
    owner.post("/device", &[("code", "BBBB-BBBB")]).await.shows(422, "mistyped");
    let page = owner.post("/device", &approval).await;
    page.shows(200, "its posts reach real accounts");
    assert!(page.text().contains("Laptop") && !page.text().contains("<b>Laptop"));
    owner.at(&strict.url).post("/device/approve", &approval).await.shows(403, "confirm_password");
    owner.post("/device/deny", &[("code", denied.text("user_code"))]).await.location();
    poll(denied.text("device_code")).await.refused(400, "access_denied");
    poll(secret).await.refused(400, "authorization_pending");

    owner.post("/device/approve", &approval).await.location();
    owner.post("/device/approve", &approval).await.shows(422, "used");
    let cli = guest.with_key(poll(secret).await.ok().text("access_token"));
    poll(secret).await.refused(400, "expired_token");
    let me = cli.at(&strict.url).get("/v1/me").await.ok();
    assert!(me["livemode"] == true && me["role"] == "owner" && me["api_key"].is_null());

    let inbox =
        cli.wait_for("/v1/notifications?unread=true", |list| list["data"][0]["type"] == "cli_sign_in").await;
    let read = cli.post(format!("/v1/notifications/{}/read", inbox.text("/data/0/id")), json!({})).await.ok();
    assert_eq!(read["read"], true);
    cli.post("/v1/notifications/read_all", json!({})).await.ok();
    assert!(cli.list("/v1/notifications?unread=true").await.is_empty());
}

#[tokio::test]
async fn a_token_follows_the_role_the_org_s_rules_and_the_password() {
    let world = World::start().await;
    let (org, other) = (&world.org, world.other_org().await);
    let (owner, editor) = tokio::join!(world.member("owner"), world.member("editor"));
    let (boss, cli) = (owner.cli(org, "live").await, editor.cli(org, "live").await);
    let member = format!("/v1/members/{}", cli.get("/v1/me").await.ok().text("/user/id"));
    let template = |key: &str| json!({"brand": world.brand, "key": key, "body": "Hi"});

    cli.post("/v1/templates", template("one")).await.ok();
    cli.get("/v1/invitations").await.refused(403, "missing_role");
    cli.post("/v1/org", json!({"name": "Mine"})).await.refused(403, "missing_role");
    boss.post(&member, json!({"role": "viewer"})).await.ok();
    cli.post("/v1/templates", template("two")).await.refused(403, "missing_role");
    assert_eq!(cli.get(&member).await.ok()["role"], "viewer");
    boss.post(&member, json!({"role": "owner"})).await.refused(403, "reauthentication_required");
    let key = boss.post("/v1/api_keys", json!({"name": "Forever"})).await;
    assert!(key.refused(403, "reauthentication_required").text("detail").contains("in the dashboard"));
    boss.get("/v1/operator/orgs").await.refused(401, "invalid_api_key");

    let abroad = cli.with_header("crier-org", &other.id);
    abroad.get("/v1/brands").await.refused(404, "not_found");
    world.test.with_header("crier-org", &other.id).get("/v1/brands").await.refused(404, "not_found");
    editor.post(world.invitation(&other.id, &editor.email, "admin").await, &[]).await.location();
    assert_eq!(abroad.list("/v1/brands").await[0].id(), other.brand);
    abroad
        .get(format!("/v1/members/{}", boss.get("/v1/me").await.ok().text("/user/id")))
        .await
        .refused(404, "not_found");

    crate::sign_in::enrol(&owner).await;
    boss.post("/v1/org", json!({"require_mfa": true})).await.ok();
    cli.get("/v1/brands").await.refused(403, "mfa_required");
    assert_eq!(abroad.get("/v1/me").await.ok().list("memberships").len(), 1);

    let changed = [("current_password", PASSWORD), ("password", "another long password")];
    editor.post("/account/password", &changed).await.location();
    abroad.get("/v1/me").await.refused(401, "login_ended");
    let id = owner.get("/account").await.between("/account/logins/", "/revoke");
    owner.post(format!("/account/logins/{id}/revoke"), &[]).await.location();
    boss.get("/v1/me").await.refused(401, "login_ended");
}

#[tokio::test]
async fn a_test_token_does_not_lead_to_live_mode() {
    let world = World::start().await;
    let owner = world.member("owner").await;
    let (test, live) = (owner.cli(&world.org, "test").await, owner.cli(&world.org, "live").await);
    world.member("viewer").await;
    let is_of_org = |notice: &serde_json::Value| notice["org"].is_string();
    let inbox = live.wait_for("/v1/notifications", |list| list.list("data").iter().any(is_of_org)).await;
    let notice = inbox.list("data").iter().find(|notice| is_of_org(notice)).unwrap().id();
    let member = format!("/v1/members/{}", test.list("/v1/members?role=viewer").await[0].id());

    assert!(!test.list("/v1/notifications").await.iter().any(is_of_org));
    test.post(format!("/v1/notifications/{notice}/read"), json!({})).await.refused(404, "not_found");
    test.post("/v1/notifications/read_all", json!({})).await.ok();
    assert!(live.list("/v1/notifications?unread=true").await.iter().any(is_of_org));
    for reply in [
        test.post("/v1/invitations", json!({"email": "new@example.com", "role": "admin"})).await,
        test.post(&member, json!({"role": "admin"})).await,
        test.post("/v1/org", json!({"name": "Mine"})).await,
        test.delete(&member).await,
    ] {
        reply.refused(403, "live_login_required");
    }
}

#[tokio::test]
async fn a_person_logs_in_manages_the_org_and_logs_out() {
    let world = World::start().await;
    let (shell, other) = (Shell::default(), world.other_org().await);
    let (owner, _) = tokio::join!(world.member("owner"), world.member("viewer"));
    owner.post(world.invitation(&other.id, &owner.email, "editor").await, &[]).await.location();
    shell.fails(&["posts", "list"], 3, &["not logged in", "crier auth login"]).await;

    let said = shell.log_in(&owner, &world.org, &["--no-keychain"]).await;

    assert!(said.contains("Logged in to Acme as owner@example.com, in test mode."), "{said}");
    let stored = std::fs::metadata(shell.path(".config/crier/logins.json")).unwrap();
    assert_eq!(std::os::unix::fs::PermissionsExt::mode(&stored.permissions()) & 0o777, 0o600);
    shell.fails(&["posts", "list", "--live"], 3, &["no live login", "crier auth login --live"]).await;
    shell.fails(&["members", "invite", "new@example.com"], 3, &["add --live"]).await;
    shell.log_in(&owner, &world.org, &["--no-keychain", "--live"]).await;
    assert!(
        shell.run(&["members", "invite", "New@example.com", "--live"]).await.ok().contains("/invitations/")
    );
    assert_eq!(shell.json(&["members", "invitations"]).await[0]["role"], "editor");
    shell.run(&["members", "uninvite", "new@example.com", "--live"]).await.ok();
    assert_eq!(
        shell.json(&["members", "set-role", "viewer@example.com", "Admin", "--live"]).await["role"],
        "admin"
    );
    shell
        .fails(&["members", "set-role", "viewer@example.com", "owner", "--live"], 3, &["confirm who you are"])
        .await;
    shell.fails(&["members", "remove", "viewer@example.com", "--live"], 2, &["--yes"]).await;
    shell.run(&["members", "remove", "viewer@example.com", "--yes", "--live"]).await.ok();
    assert_eq!(shell.run(&["members", "list"]).await.ok().lines().count(), 2);
    assert_eq!(shell.json(&["org", "update", "--name", "Acme 2", "--live"]).await["name"], "Acme 2");
    shell.run(&["org", "use", "other"]).await.ok();
    assert_eq!(shell.json(&["auth", "status"]).await["role"], "editor");
    assert_eq!(shell.json(&["org", "get", "--org", "acme 2"]).await.id(), world.org);

    let token = async || world.test.with_key(shell.run(&["auth", "token"]).await.ok().trim());
    token().await.delete("/v1/auth/token").await.ok();
    shell
        .fails(&["posts", "list"], 3, &["login has ended", "a user can have 50", "Run `crier auth login`"])
        .await;
    shell.log_in(&owner, &world.org, &["--no-keychain"]).await;
    let last = token().await;
    shell.run(&["auth", "logout"]).await.ok();
    last.get("/v1/me").await.refused(401, "login_ended");
    shell.fails(&["auth", "status"], 3, &["no test login"]).await;
}

#[tokio::test]
async fn a_token_goes_to_the_keychain_or_else_to_a_private_file() {
    let Some(peer) = crier_engines::peer("keychain") else { return };
    let (world, shell) = (World::start().await, Shell::default());
    let owner = world.member("owner").await;
    let file = || std::fs::read_to_string(shell.path(".config/crier/logins.json")).unwrap();
    assert!(shell.log_in(&owner, &world.org, &[]).await.contains("There is no keychain"));
    assert!(file().contains("crier_user_test_"));

    let start = |program: &str| {
        let launch = crier_engines::Launch::new(peer.join("bin").join(program), shell.path(program));
        shell.variables.iter().fold(launch, |launch, (name, value)| launch.env(name, value))
    };
    let mut bus = start("start-bus").spawn().await.unwrap();
    bus.wait_for_output("guid=").await.unwrap();
    let mut keychain = start("start-keychain").spawn().await.unwrap();
    eventually("the keychain answers", async || {
        start("ask-keychain").spawn().await.unwrap().succeeded().await
    })
    .await;
    let said = shell.log_in(&owner, &world.org, &[]).await;

    assert!(!said.contains("There is no keychain") && !file().contains("crier_user_"), "{said}");
    assert_eq!(shell.json(&["auth", "status"]).await["role"], "owner");
    assert_eq!(owner.get("/account").await.text().matches("/account/logins/").count(), 1);
    keychain.end(crier_engines::Signal::KILL).await.unwrap();
    shell.fails(&["auth", "status"], 3, &["keychain did not give your login"]).await;
}

#[tokio::test]
async fn a_crier_dev_needs_no_login() {
    let (mut dev, shell) = (Dev::start().await, Shell::default());
    let dir = dev.dir.to_string_lossy().into_owned();

    let post = shell.json(&["post", "Hello", "--wait", "--data-dir", &dir]).await;

    assert!(post["status"] == "published" && post.list("targets").len() == 3);
    let (owner, password) =
        (Member::signed_out(&dev.crier.url, "owner@example.com"), dev.json.text("owner_password"));
    let owner = owner.entering(&owner.try_password(password).await).await;
    owner
        .post("/account/password", &[("current_password", password), ("password", PASSWORD)])
        .await
        .location();
    shell.fails(&["members", "list", "--data-dir", &dir], 3, &["Restart `crier dev`"]).await;
    dev.restart().await;
    std::os::unix::fs::symlink(&dev.dir, shell.path(".crier")).unwrap();
    assert_eq!(shell.json(&["members", "list", "--live"]).await[0]["role"], "owner");
    dev.crier.terminate().await;
    shell.fails(&["posts", "list"], 5, &["crier dev", "--data-dir"]).await;
}
