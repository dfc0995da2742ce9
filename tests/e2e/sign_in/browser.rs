use crier_tests::browser::Browser;
use crier_tests::mailpit::Mailpit;
use crier_tests::{PASSWORD, World, eventually};

use super::code;

async fn give_password(browser: &Browser, email: &str, password: &str) {
    browser.fill("Email", email).await;
    browser.fill("Password", password).await;
    browser.press("Sign in").await;
}

async fn sign_out(browser: &Browser) {
    browser.click("summary[aria-label='Your account']").await;
    browser.press("Sign out").await;
    browser.see("You have signed out").await;
}

#[tokio::test]
async fn someone_invited_makes_an_account_adds_an_authenticator_app_and_signs_in_with_it() {
    let world = World::start().await;
    let Some(browser) = Browser::open(&world.crier.url) else { return };

    browser.visit(world.invitation(&world.org, "ada@example.com", "editor").await).await;
    browser.fill("Your name", "Ada Lovelace").await;
    browser.fill("Password", "too short").await;
    browser.press("Create account and join").await;
    browser.see("needs at least 12 characters").await;
    browser.audit("invitation").await;
    browser.fill("Password", PASSWORD).await;
    browser.press("Create account and join").await;
    browser.see("You are now a member").await;
    assert!(world.run(&["admin", "members", "list"]).await.ok().contains("Ada Lovelace"));

    browser.visit("/account").await;
    browser.press("Set up app").await;
    let key = browser.text(".copyable code").await;
    browser.audit("authenticator").await;
    browser.fill("Code", &code(&key, 0)).await;
    browser.press("Turn on").await;
    assert_eq!(browser.text("#recovery-codes").await.lines().count(), 10);
    browser.audit("recovery-codes").await;
    sign_out(&browser).await;

    browser.audit("sign-in").await;
    give_password(&browser, "Ada@Example.com", PASSWORD).await;
    browser.see("One more step").await;
    browser.audit("second-step").await;
    browser.fill("Code", &code(&key, 1)).await;
    browser.press("Continue").await;
    browser.see("New post").await;
}

#[tokio::test]
async fn a_passkey_signs_in_alone_or_after_the_password_and_confirms_its_own_removal() {
    let mut world = World::start().await;
    let Some(browser) = Browser::open(&world.crier.url.replace("127.0.0.1", "localhost")) else { return };
    let member = world.member("editor").await;
    let plug_in = "const device = await context.newCDPSession(page);
        await device.send('WebAuthn.enable');
        const options = { protocol: 'ctap2', transport: 'internal', hasResidentKey: true,
                          hasUserVerification: true, isUserVerified: true };
        await device.send('WebAuthn.addVirtualAuthenticator', { options });
        page.on('request', (sent) => { if (sent.url().endsWith('/sign-in/passkey')) page.sent = sent.postData(); });";
    browser.run(plug_in).await;
    browser.set_cookie(&member.cookie).await;

    browser.visit("/account").await;
    browser.press("Add passkey").await;
    browser.fill("Name", "Work laptop").await;
    browser.audit("new-passkey").await;
    browser.press("Create passkey").await;
    browser.press("I have saved them").await;
    sign_out(&browser).await;

    browser.press("Sign in with a passkey").await;
    browser.see("New post").await;
    let sent = browser.run("return new URLSearchParams(page.sent).get('passkey')").await;
    member.post("/sign-in/passkey", &[("passkey", sent.as_str().unwrap())]).await.shows(409, "sent twice");
    member.post("/sign-in/passkey", &[("passkey", "{}")]).await.shows(422, "not accepted");
    sign_out(&browser).await;

    give_password(&browser, &member.email, PASSWORD).await;
    browser.press("Use a passkey").await;
    browser.see("New post").await;

    world.crier.settings.insert("CRIER_CONFIRMATION_LASTS".into(), "6s".into());
    world.crier.restart().await;
    eventually("the sign-in is no longer recent", async || {
        browser.visit("/account/passkeys/new").await == 403
    })
    .await;
    browser.audit("confirm").await;
    browser.visit("/account").await;
    browser.audit("account").await;
    browser.press("Remove").await;
    browser.press("Remove").await;
    browser.press("Confirm with a passkey").await;
    browser.see("Passkey removed").await;
    sign_out(&browser).await;

    browser.press("Sign in with a passkey").await;
    browser.see("That passkey was not accepted").await;
}

#[tokio::test]
async fn a_forgotten_password_is_reset_by_mail_without_scripts() {
    let Some(mailpit) = Mailpit::start().await else { return };
    let world = World::with(&mailpit.settings()).await;
    let url = &world.crier.url;
    let (Some(browser), Some(auditor)) = (Browser::without_scripts(url), Browser::open(url)) else { return };
    let member = world.member("editor").await;

    browser.visit("/").await;
    browser.press("Forgot your password?").await;
    browser.fill("Email", &member.email).await;
    browser.press("Send the link").await;
    let mail = mailpit.wait_for(&member.email, "Reset your Crier password").await;
    for (page, name) in [("/reset", "forgot"), (mail.link("/reset/"), "reset")] {
        auditor.visit(page).await;
        auditor.audit(name).await;
    }
    browser.visit(mail.link("/reset/")).await;
    browser.fill("New password", "a new and longer password").await;
    browser.press("Set password").await;
    give_password(&browser, &member.email, "a new and longer password").await;

    browser.see("New post").await;
}
