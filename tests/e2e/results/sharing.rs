//! Share links, and the monthly email.

use crier_tests::fakes::Mastodon;
use crier_tests::fakes::sources::Plausible;
use crier_tests::mailpit::Mailpit;
use crier_tests::{Member, eventually};

use super::*;
use crate::clock::{skip_to, world_at};

fn path_of(link: &str) -> String {
    url::Url::parse(link).unwrap().path().into()
}

#[tokio::test]
async fn a_share_link_shows_one_report_to_anyone_until_it_is_revoked() {
    let world = World::start().await;
    let (api, base) = (&world.test, world.base("test"));
    connect(api, ("/v1/ad_accounts", json!({"brand": world.brand, "network": "sandbox"}))).await;
    let (admin, stranger) = (world.member("admin").await, Member::signed_out(&world.crier.url, ""));
    let (since, until) = ((today() - 9).to_string(), (today() - 3).to_string());

    let shared = admin.post(format!("{base}/reports/shares"), &[("since", &since), ("until", &until)]).await;
    let list = admin.get(shared.location()).await;
    let link = format!("/shared/{}", list.between("/shared/", "<"));

    let page = stranger.get(&link).await;
    page.shows(200, "Ads, in USD");
    assert!(!page.text().contains("href=\"/o/") && page.header("x-robots-tag") == Some("noindex"));
    let own = admin.get(format!("{base}/reports.csv?since={since}&until={until}")).await;
    assert_eq!(stranger.get(format!("{link}/report.csv")).await.text(), own.text());
    let forged = link.replace(&world.org, &world.other_org().await.id);
    for dead in [&link[..link.len() - 2], &forged, "/shared/x"] {
        stranger.get(dead).await.shows(404, "expired or been revoked");
    }
    let without_ads =
        world.key("test", "posts:read").await.get(format!("/v1/reports?since={since}")).await.ok();
    assert!(
        without_ads["ads"].is_null()
            && without_ads["settling"] == true
            && without_ads.list("notices").is_empty()
    );

    for (list, found, missed) in [
        ("reports/sharing", &*format!("q={}&status=shared", &link[link.len() - 9..]), "status=mailed"),
        ("ads/accounts", "q=+SANDBOX&status=active", "q=reddit"),
    ] {
        let export =
            async |query| admin.get(format!("{base}/{list}.csv?{query}")).await.text().lines().count();
        assert_eq!([export(found).await, export(missed).await], [2, 1], "{list}");
        let page = list.trim_end_matches("/accounts");
        admin.get(format!("{base}/{page}?{missed}")).await.shows(200, "None match.");
    }

    let revoke = format!("{base}/reports/shares/{}/revoke", list.between("/reports/shares/", "/"));
    admin.post(revoke, &[]).await.location();
    stranger.get(&link).await.shows(404, "expired or been revoked");
}

#[tokio::test]
async fn a_shared_report_shows_no_unpublished_text_and_no_zero_for_what_is_not_counted() {
    let (world, mastodon, plausible) =
        tokio::join!(World::start(), Fake::<Mastodon>::start(), Fake::<Plausible>::start());
    let (api, brand, base) = (&world.live, &*world.brand, world.base("live"));
    api.connect(brand, mastodon.provider(), mastodon.settings()).await;
    let public = api.wait_for_post(&api.announce(brand, "Anvil 2 is out").await, "published").await;
    let secret = json!({"brand": brand, "content": {"body": "We are buying Contoso"}, "draft": true});
    let secret = api.post("/v1/posts", secret).await.ok();
    // As when a reviewer tries a post's link.
    let visit = |post: &Value| fact(today() - 2, ["mastodon", "social", "", post.id()], [1; 4]);
    plausible.platform().ledger().facts = vec![visit(&public), visit(&secret)];
    let (list, mut site) = request(brand, &plausible);
    site["goals"] = json!([]);
    connect(api, (list, site)).await;
    let (since, until) = ((today() - 5).to_string(), (today() + 2).to_string());

    let report = api.get(format!("/v1/reports?since={since}&until={until}")).await.ok();

    assert_eq!(report["web"]["visitors"]["value"], 2);
    assert!(report["web"]["signups"].is_null() && report["engagement"]["views"].is_null());
    assert_eq!(report["notices"][0]["code"], "engagement_unread");
    let admin = world.member("admin").await;
    let shared = admin.post(format!("{base}/reports/shares"), &[("since", &since), ("until", &until)]).await;
    let link = format!("/shared/{}", admin.get(shared.location()).await.between("/shared/", "<"));
    for path in [format!("{link}/report.csv"), link] {
        let shown = Member::signed_out(&world.crier.url, "").get(path).await.text();
        assert!(
            shown.contains("Anvil 2 is out") && shown.contains(secret.id()) && !shown.contains("Contoso")
        );
    }
}

#[tokio::test]
async fn each_recipient_is_mailed_once_a_month_until_they_unsubscribe() {
    let (Some(peer), Some(mailpit)) = (crier_engines::peer("faketime"), Mailpit::start().await) else {
        return;
    };
    let mut world = world_at(&peer, "2026-10-20T12:00:00Z", &mailpit.settings()).await;
    let (admin, stranger) = (world.member("admin").await, Member::signed_out(&world.crier.url, ""));
    let path = format!("{}/reports/sharing", world.base("live"));
    admin.post(&path, &[("recipients", "ada@example.com, bo")]).await.shows(422, "is not an email address");
    admin.post(&path, &[("recipients", "Ada <Ada@example.com>\r\nbo@example.com;")]).await.location();
    let rests = async |world: &World, until: &str| {
        let is_resting = async || {
            logged(world, "report_mailing.rested")
                .await
                .pop()
                .is_some_and(|it| it.text("until").starts_with(until))
        };
        eventually(&format!("the mailing rests until {until}"), is_resting).await;
    };
    rests(&world, "2026-11-01T08:00:00Z").await;

    mailpit.refuse(Some(451)).await;
    skip_to(&mut world, &peer, "2026-11-01T09:00:00Z").await;
    rests(&world, "2026-11-01T09:3").await;
    mailpit.refuse(None).await;
    skip_to(&mut world, &peer, "2026-11-01T10:00:00Z").await;
    rests(&world, "2026-12-01T08:00:00Z").await;

    let mail = mailpit.wait_for("ada@example.com", "the report for October 2026").await;
    let (report, stop) = (path_of(mail.link("/shared/")), path_of(mail.link("/unsubscribe/")));
    stranger.get(&report).await.shows(200, "October 2026");
    assert!(mail.header("List-Unsubscribe").is_some_and(|link| link.contains(&stop)));
    assert!(!json!(logged(&world, "report_mailing.state").await).to_string().contains("example.com"));
    stranger.get(&stop).await.shows(200, "Stop these emails?");
    stranger.post(&stop, &[("List-Unsubscribe", "One-Click")]).await.shows(200, "You are unsubscribed");

    world.run(&["replay"]).await.ok();
    skip_to(&mut world, &peer, "2026-12-07T12:00:00Z").await;
    rests(&world, "2027-01-01T08:00:00Z").await;
    mailpit.wait_for("bo@example.com", "November 2026").await;
    assert_eq!(
        [mailpit.mail_to("ada@example.com").await.len(), mailpit.mail_to("bo@example.com").await.len()],
        [1, 2]
    );
    stranger.get(&report).await.shows(404, "expired");
}
