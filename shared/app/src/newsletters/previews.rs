//! Seeing an issue before its list does: previews and test sends.

use crier_domain::keys::Scope;
use crier_domain::newsletters::{MailAccountId, Newsletter, NewsletterId, Provider, Text};
use crier_domain::templates::Definition;
use crier_domain::users::Email;
use crier_domain::{Problem, Problems, Refusal};
use crier_platforms::mail::Letter;
use data_encoding::BASE64URL_NOPAD;
use serde::{Deserialize, Serialize};
use serde_json::Map;

use super::line::Line;
use super::{NewsletterRequest, NewsletterUpdate};
use crate::{App, Caller, Result, Written};

const MAX_TEST_RECIPIENTS: usize = 5;

#[derive(Debug, Serialize, utoipa::ToSchema)]
pub struct NewsletterPreview {
    pub object: &'static str,
    pub subject: String,
    pub preview_text: String,
    /// A whole document. The provider fills in its link to unsubscribe.
    pub html: String,
    /// The plain text part.
    pub text: String,
    /// What is not shown as its author may have meant.
    pub notices: Vec<Problem>,
}

#[derive(Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
#[schema(as = NewsletterTestRequest)]
pub struct TestRequest {
    /// 1 to 5 addresses, which are not stored.
    #[schema(required)]
    pub to: Vec<String>,
    /// The default is that of the first delivery.
    pub account: Option<MailAccountId>,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = NewsletterTest)]
pub struct TestView {
    pub object: &'static str,
    pub newsletter: NewsletterId,
    pub account: MailAccountId,
    pub recipients: usize,
}

impl App {
    /// Stores nothing, and asks no provider.
    pub async fn preview_newsletter(
        &self,
        caller: &Caller,
        request: NewsletterRequest,
    ) -> Result<NewsletterPreview> {
        self.admit(caller, Scope::NewslettersWrite).await?;
        let (brand, update) = request.split();
        self.preview_words(caller, &brand, &update).await
    }

    /// What a template that is not saved makes of its first example.
    pub async fn preview_newsletter_template(
        &self,
        caller: &Caller,
        brand: &str,
        definition: Definition,
    ) -> Result<NewsletterPreview> {
        self.admit(caller, Scope::TemplatesRead).await?;
        let zone = self.find_brand(caller, brand)?.settings.zone();
        let data = definition.examples.first().cloned().unwrap_or_else(|| Map::new().into());
        let words =
            self.templates.render_newsletter(self.templates.compile(definition).await?, data, zone).await?;
        let [subject, preview_text, body] = words.map(Some);
        self.preview_words(
            caller,
            brand,
            &NewsletterUpdate { subject, preview_text, body, ..Default::default() },
        )
        .await
    }

    async fn preview_words(
        &self,
        caller: &Caller,
        brand: &str,
        update: &NewsletterUpdate,
    ) -> Result<NewsletterPreview> {
        let (brand, mut problems) = (self.find_brand(caller, brand)?, Problems::default());
        let (text, _) = self.reworded(caller, &brand, Text::default(), update, &mut problems).await?;
        problems.finish()?;
        let first = update.deliveries.iter().flatten().next().map(|delivery| delivery.account);
        let account =
            self.accounts_of(caller, brand.id).into_iter().find(|row| first.is_none_or(|id| id == row.id));
        self.preview_text(caller, NewsletterId::default(), text, account.map(|row| row.provider)).await
    }

    pub async fn newsletter_preview(&self, caller: &Caller, id: NewsletterId) -> Result<NewsletterPreview> {
        self.admit(caller, Scope::NewslettersRead).await?;
        let record = self.read::<Newsletter>(caller, id).await?;
        let issue: Newsletter = record.state()?;
        let text = self.current_text(caller.org, &issue, record.anchor).await?;
        self.preview_text(caller, id, text, issue.deliveries.first().map(|delivery| delivery.provider)).await
    }

    async fn preview_text(
        &self,
        caller: &Caller,
        id: NewsletterId,
        text: Text,
        provider: Option<Provider>,
    ) -> Result<NewsletterPreview> {
        let email = self.email((caller.org, id), &text, provider.unwrap_or_default(), false).await?;
        Ok(NewsletterPreview {
            object: "newsletter_preview",
            subject: text.subject,
            preview_text: text.preview_text,
            html: email.html,
            text: email.plain,
            notices: email.notices,
        })
    }

    /// With an idempotency key, one receipt goes before the call and one after it. So a repeat mails nobody,
    /// and succeeds only if the first request did.
    pub async fn test_newsletter(
        &self,
        caller: &Caller,
        id: NewsletterId,
        request: TestRequest,
    ) -> Result<Written<TestView>> {
        self.admit(caller, Scope::NewslettersWrite).await?;
        let record = self.read::<Newsletter>(caller, id).await?;
        let issue: Newsletter = record.state()?;
        let to = recipients(&request.to)?;
        let text = self.current_text(caller.org, &issue, record.anchor).await?;
        let mut ways = issue.deliveries.iter().zip(&text.mailings);
        let way =
            ways.find(|(delivery, _)| request.account.is_none_or(|account| account == delivery.account));
        let no_way = || {
            Refusal::invalid(
                "no_accounts",
                "account",
                "A test goes from one of the newsletter's mail accounts.",
            )
        };
        let (delivery, mailing) = way.ok_or_else(no_way)?;
        let email = self.email((caller.org, id), &text, delivery.provider, false).await?;
        let line = Line::for_request(self, caller.org, delivery.connection).await?;

        let mut before = caller.clone();
        if let Some(digest) = &mut before.origin.fingerprint {
            // A plain digest of the request would let the log confirm a guessed address.
            let signed = self.vault.sign(caller.org, format!("newsletter test\n{digest}").as_bytes()).await?;
            *digest = BASE64URL_NOPAD.encode(&signed);
        }
        let mut after = before.clone();
        after.idempotency_key = caller.idempotency_key.as_ref().map(|key| format!("{key}\nsent"));
        let view = TestView {
            object: "newsletter_test",
            newsletter: id,
            account: delivery.account,
            recipients: to.len(),
        };
        let counted = self.decide(&before, id, |issue: &Newsletter, _| issue.test(to.len())).await?;
        if counted.replayed {
            if self.changed_earlier(&after, id).await?.is_none() {
                let cause = "The test with this Idempotency-Key failed, or is still being sent. Use a new key to send it again.";
                return Err(Refusal::conflict("test_unconfirmed", cause));
            }
            return Ok(counted.map(|_| view));
        }

        let letter = Letter {
            sender: &mailing.sender,
            audiences: &mailing.audiences,
            subject: &format!("[Test] {}", email.subject),
            html: &email.html,
            plain: &email.plain,
        };
        line.answer(line.mailer.send_test(&line.briefly(), &letter, &to).await).await?;
        if after.idempotency_key.is_some() {
            self.decide(&after, id, |_: &Newsletter, _| Ok(Vec::new())).await?;
        }
        Ok(counted.map(|_| view))
    }
}

fn recipients(typed: &[String]) -> Result<Vec<Email>> {
    if !(1..=MAX_TEST_RECIPIENTS).contains(&typed.len()) {
        return Err(Refusal::invalid(
            "out_of_range",
            "to",
            format!("A test goes to 1 to {MAX_TEST_RECIPIENTS} addresses."),
        ));
    }
    let (mut to, mut problems) = (Vec::new(), Problems::default());
    for (place, typed) in typed.iter().enumerate() {
        let address =
            problems.keep(Email::parse(typed).map_err(|refusal| refusal.at(format!("to[{place}]"))))?;
        if let Some(address) = address.filter(|address| !to.contains(address)) {
            to.push(address);
        }
    }
    problems.finish().map(|()| to)
}
