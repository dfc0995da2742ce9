use crier_tests::browser::Browser;
use crier_tests::fakes::{Discord, Fake, Step};
use crier_tests::{World, eventually};
use futures::future::join_all;
use serde_json::json;

use super::colleague::Colleague;

#[tokio::test]
async fn an_owner_runs_their_team_in_a_browser() {
    let (world, discord) = (World::start().await, Fake::<Discord>::start().await);
    let Some(browser) = Browser::open(&world.crier.url) else { return };
    let owner = Colleague::join(&world, &world.org, "olive", "owner").await;
    let team = [("adam", "Adam Okafor", "admin"), ("edith", "Édith Marchetti-Lindqvist", "editor")];
    join_all(team.map(async |(address, name, role)| {
        Colleague::join(&world, &world.org, address, role).await.post("/profile", &[("name", name)]).await
    }))
    .await;
    world.live.connect(&world.brand, discord.provider(), discord.settings()).await;
    discord.script([Step::StoreThenReset]);
    let post =
        world.live.announce(&world.brand, "Anvil 2.4.1 fixes a crash on Windows. Please upgrade.").await;
    world.live.get(format!("/v1/posts/{post}")).await.ok();
    world.live.post("/v1/posts", json!({"brand": world.brand})).await;
    browser.set_cookie(&owner.cookie).await;

    browser.visit("/profile").await;
    browser.fill("Name", "Olive Tanaka").await;
    browser.choose("Time zone", "America/New York").await;
    browser.press("Save").await;
    browser.see("Your profile is saved.").await;
    browser.audit("profile").await;

    browser.visit(owner.page("live", "/members")).await;
    browser.fill("Email", "grace@example.com").await;
    browser.press("Invite").await;
    browser.see("Send this link to grace@example.com").await;
    browser.see("Invited").await;
    assert!(browser.text("fieldset").await.contains("Editor"));
    browser.audit("members").await;
    browser.click("li:has-text('Adam') button:text-is('Change role') >> nth=0").await;
    browser.click(":popover-open input[value=viewer]").await;
    browser.audit("members-role").await;
    browser.press("Change role").await;
    browser.see("Adam Okafor now has the role viewer.").await;

    let shows = async |path: &str, words: &str| owner.get(path).await.text().contains(words);
    eventually("it is logged", async || shows(&owner.page("live", "/requests"), "422").await).await;
    browser.visit(owner.page("live", "/requests")).await;
    browser.audit("requests").await;

    eventually("it is news", async || shows("/notifications", "Check whether").await).await;
    browser.visit("/notifications").await;
    browser.audit("notifications").await;
    browser.press("Preferences").await;
    browser.choose("Email: Someone joined", "Daily digest").await;
    browser.press("Save").await;
    browser.see("Your preferences are saved.").await;
    assert_eq!(browser.text("select[name=member_joined] option:checked").await, "Daily digest");
    browser.audit("notification-preferences").await;

    browser.visit(owner.page("live", "/settings")).await;
    browser.audit("settings").await;
}
