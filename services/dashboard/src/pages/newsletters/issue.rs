//! An issue's page, and its buttons.

use crier_app::newsletters::{DeliveryView, NewsletterView, ScheduleRequest, SettleRequest, TestRequest};
use crier_app::posts::ReviewRequest;
use crier_domain::newsletters::{DeliveryStatus, NewsletterStatus, Recall};

use super::{frame, share, standing};
use crate::pages::prelude::*;
use crate::times::{from_input, to_input};
use crate::words::count;

pub fn add(routes: &mut Routes) {
    (routes.org().get("/newsletters/{id}", page).get("/newsletters/{id}/preview", preview))
        .post("/newsletters/{id}/test", test)
        .post("/newsletters/{id}/schedule", schedule)
        .post("/newsletters/{id}/unschedule", |v: Visit, form: Form| recall(v, form, Recall::Unschedule))
        .post("/newsletters/{id}/cancel", |v: Visit, form: Form| recall(v, form, Recall::Cancel))
        .post("/newsletters/{id}/approve", approve)
        .post("/newsletters/{id}/reject", reject)
        .post("/newsletters/{id}/retry", retry)
        .post("/newsletters/{id}/mark_sent", mark_sent);
}

#[derive(Template)]
#[template(path = "newsletters/issue.html")]
struct Details<'a> {
    v: &'a Visit,
    form: &'a Form,
    issue: NewsletterView,
    /// The text part.
    plain: String,
    zone: String,
    lacks_postal_address: bool,
}

impl Details<'_> {
    fn address(&self, path: &str) -> String {
        format!("{}/newsletters/{}{path}", self.v.base(), self.issue.id)
    }

    fn is_draft(&self) -> bool {
        self.issue.status == NewsletterStatus::Draft
    }

    fn can_be_moved(&self) -> bool {
        matches!(self.issue.status, NewsletterStatus::Scheduled | NewsletterStatus::PendingApproval)
    }

    /// Whether it is about to change by itself.
    fn is_busy(&self) -> bool {
        let soon = Time::now() + crier_domain::time::HOUR;
        let is_under_way = |delivery: &DeliveryView| {
            delivery.withdrawing
                || matches!(delivery.status, DeliveryStatus::Queued | DeliveryStatus::HandedOff)
        };
        self.issue
            .deliveries
            .iter()
            .any(|one| is_under_way(one) && one.next_attempt_at.is_none_or(|at| at < soon))
    }

    fn is_due(&self) -> bool {
        self.issue.send_at.is_some_and(|at| at <= Time::now())
    }

    fn audiences(&self) -> String {
        let audiences = self.issue.deliveries.iter().flat_map(|delivery| &delivery.audiences);
        audiences.map(|audience| audience.name.as_str()).collect::<Vec<_>>().join(", ")
    }

    fn accounts(&self) -> Vec<(String, String)> {
        self.issue
            .deliveries
            .iter()
            .map(|one| (one.account.to_string(), one.sender.from_email.clone()))
            .collect()
    }
}

async fn render(v: &Visit, mut form: Form) -> Result {
    let issue = v.app.newsletter(&v.caller, v.id()?).await?;
    // Pictures need the vault, and the rest of the page does not.
    let plain =
        v.app.newsletter_preview(&v.caller, issue.id).await.map(|preview| preview.text).unwrap_or_default();
    let brand = v.app.brand(&v.caller, &issue.brand.to_string()).await?;
    issue.send_at.iter().for_each(|at| form.add("send_at", to_input(*at, &v.zone(Some(issue.brand)))));
    let (zone, lacks_postal_address) = (brand.settings.timezone, brand.email_theme.postal_address.is_empty());
    show_form(&form, Details { v, form: &form, issue, plain, zone, lacks_postal_address })
}

async fn page(v: Visit) -> Result {
    render(&v, Form::default()).await
}

async fn preview(v: Visit) -> Result {
    frame::email(&v, v.app.newsletter_preview(&v.caller, v.id()?).await?)
}

/// Returns to the issue's page, with the notice or with what went wrong.
async fn conclude(v: &Visit, form: Form, done: crier_app::Result<impl AsRef<str>>) -> Result {
    match done {
        Ok(notice) => Ok(v.redirect(format_args!("/newsletters/{}", v.param("id")), notice.as_ref())),
        Err(refusal) => render(v, form.refused(refusal)?).await,
    }
}

async fn test(v: Visit, form: Form) -> Result {
    let to = form
        .get("to")
        .split([',', ';', ' ', '\n'])
        .filter(|address| !address.is_empty())
        .map(String::from)
        .collect();
    let sent =
        v.app.test_newsletter(&v.caller, v.id()?, TestRequest { to, account: form.parse("account")? }).await;
    let notice = sent.map(|sent| match v.is_live() {
        true => format!("The test is on its way to {}.", count(sent.object.recipients, "recipient")),
        false => "The sandbox took the test. It mails nobody.".into(),
    });
    conclude(&v, form, notice).await
}

async fn schedule(v: Visit, form: Form) -> Result {
    v.caller.require(Scope::NewslettersWrite)?;
    let issue = v.app.newsletter(&v.caller, v.id()?).await?;
    let scheduled = async {
        let send_at = match form.get("send_at") {
            "now" => "now".into(),
            typed => from_input("send_at", typed, &v.zone(Some(issue.brand)))?.to_string(),
        };
        let request = ScheduleRequest { send_at, revision: form.parse("revision")? };
        Ok::<_, Refusal>(match v.app.schedule_newsletter(&v.caller, issue.id, request).await?.object.status {
            NewsletterStatus::PendingApproval => "The newsletter waits for approval.",
            _ if form.has("send_at", "now") => "The newsletter is on its way.",
            _ => "The newsletter is scheduled.",
        })
    };
    let notice = scheduled.await;
    conclude(&v, form, notice).await
}

async fn recall(v: Visit, form: Form, recall: Recall) -> Result {
    let notice =
        v.app.recall_newsletter(&v.caller, v.id()?, recall).await.map(|issue| match issue.object.status {
            NewsletterStatus::Draft => "The newsletter is a draft again.",
            NewsletterStatus::Canceled => "The newsletter is canceled.",
            // The page says how far it has come.
            _ => "",
        });
    conclude(&v, form, notice).await
}

fn review(form: &Form) -> crier_app::Result<ReviewRequest> {
    Ok(ReviewRequest { revision: form.parse("revision")?, note: form.filled("note") })
}

async fn approve(v: Visit, form: Form) -> Result {
    let done = v.app.approve_newsletter(&v.caller, v.id()?, review(&form)?).await;
    conclude(&v, form, done.map(|_| "The newsletter is approved.")).await
}

async fn reject(v: Visit, form: Form) -> Result {
    let done = v.app.reject_newsletter(&v.caller, v.id()?, review(&form)?).await;
    conclude(&v, form, done.map(|_| "The newsletter is rejected, and is a draft again.")).await
}

async fn retry(v: Visit, form: Form) -> Result {
    let done =
        v.app.retry_newsletter(&v.caller, v.id()?, SettleRequest { delivery: form.parse("delivery")? }).await;
    conclude(&v, form, done.map(|_| "Crier is trying again.")).await
}

async fn mark_sent(v: Visit, form: Form) -> Result {
    let done = v
        .app
        .mark_newsletter_sent(&v.caller, v.id()?, SettleRequest { delivery: form.parse("delivery")? })
        .await;
    conclude(&v, form, done.map(|_| "Marked as sent.")).await
}
