//! What people can ask of an issue: edit, schedule, review, take back and settle it.

use super::change::Change;
use super::event::{NewDelivery, NewsletterEvent};
use super::state::{Delivery, DeliveryStatus, Newsletter, NewsletterStatus, Recall};
use super::{NewsletterDeliveryId, Text};
use crate::aggregate::Decision;
use crate::posts::{Stage, Verdict, check_revision};
use crate::time::{BadTime, DAY, MINUTE};
use crate::{Actor, Problems, Refusal, Time};

const MAX_TESTS: u32 = 100;

/// Reads `now`, or a time from 2 minutes to a year ahead. Providers keep whole seconds.
pub fn send_time(typed: &str, now: Time) -> Result<Time, Refusal> {
    let whole = |time: Time| Time::from_millis(time.seconds() * 1000);
    let refuse = |code, cause: &str| Err(Refusal::invalid(code, "send_at", cause));
    match typed.trim() {
        "" => refuse("required", "Give `send_at`: a time, or `now`."),
        word if word.eq_ignore_ascii_case("now") => Ok(whole(now)),
        time => match time.parse::<Time>().map_err(|error: BadTime| error.at("send_at"))? {
            at if at < now + MINUTE * 2 => refuse(
                "time_too_soon",
                "The time must be at least 2 minutes ahead. To send at once, say `now`.",
            ),
            at if at > now + DAY * 366 => refuse("time_too_far", "The time is more than a year ahead."),
            at => Ok(whole(at)),
        },
    }
}

impl Newsletter {
    fn refuse(&self, code: &'static str, rule: &str) -> Refusal {
        Refusal::conflict(code, format!("The newsletter is {}. {rule}", self.status()))
    }

    pub fn check_draft(&self) -> Result<(), Refusal> {
        if self.is_draft() {
            return Ok(());
        }
        Err(self.refuse(
            "newsletter_not_draft",
            "Only a draft can be edited. One that has not gone out can be unscheduled.",
        ))
    }

    pub fn check_revision(&self, seen: u32) -> Result<(), Refusal> {
        check_revision("newsletter", self.revision, seen)
    }

    pub fn edit(&self, editor: Actor, deliveries: Vec<NewDelivery>, text: Text) -> Decision<Self> {
        self.check_draft()?;
        Ok(vec![NewsletterEvent::Edited { editor, deliveries, text: text.into() }])
    }

    /// Tests skip approval, so there is a limit to how many people they can reach.
    pub fn test(&self, recipients: usize) -> Decision<Self> {
        if self.tests_sent >= MAX_TESTS {
            let cause = format!("A newsletter can be tested at most {MAX_TESTS} times.");
            return Err(Refusal::forbidden("limit_reached", cause));
        }
        Ok(vec![NewsletterEvent::Tested { recipients }])
    }

    /// `text` is the draft's, with its brand's look and its senders as they are now.
    pub fn submit(&self, send_at: Time, text: Text, needs_approval: bool) -> Decision<Self> {
        self.check_draft()?;
        let mut problems = Problems::default();
        if text.look.theme.postal_address.is_empty() {
            let cause = "Bulk email must show a postal address. Add one to the brand's email theme.";
            problems.add("postal_address_required", "brand", cause);
        }
        if text.mailings.is_empty() {
            problems.add("no_accounts", "deliveries", "The newsletter has no mail account to be sent from.");
        }
        for (place, mailing) in text.mailings.iter().enumerate() {
            if mailing.audiences.is_empty() {
                let cause = format!("Choose an audience for {}.", mailing.sender.from_email);
                problems.add("no_audiences", format!("deliveries[{place}].audiences"), cause);
            }
        }
        problems.finish()?;
        let next =
            if needs_approval { NewsletterEvent::ApprovalRequested } else { NewsletterEvent::Scheduled };
        Ok(vec![NewsletterEvent::Submitted { send_at, text: text.into() }, next])
    }

    /// Its approval stands.
    pub fn reschedule(&self, send_at: Time, now: Time) -> Decision<Self> {
        self.check_not_withdrawing()?;
        if !matches!(self.status(), NewsletterStatus::Scheduled | NewsletterStatus::PendingApproval) {
            return Err(self.refuse("newsletter_closed", "It can no longer be moved."));
        }
        if self.send_at == Some(send_at) {
            return Ok(vec![]);
        }
        if self.deliveries.iter().any(|delivery| delivery.earliest().is_some_and(|at| at <= now + MINUTE)) {
            let cause = "The provider is about to send the newsletter, so it can no longer be moved.";
            return Err(Refusal::conflict("newsletter_closed", cause));
        }
        Ok(vec![NewsletterEvent::Rescheduled { send_at }])
    }

    fn check_not_withdrawing(&self) -> Result<(), Refusal> {
        if self.is_withdrawing() {
            let cause = "Crier is still taking the newsletter back from its provider. Try again shortly.";
            return Err(Refusal::conflict("newsletter_withdrawing", cause));
        }
        Ok(())
    }

    fn check_verdict(&self, verdict: &Verdict) -> Result<(), Refusal> {
        verdict.check_note()?;
        if self.stage != Stage::AwaitingApproval {
            return Err(self.refuse("newsletter_not_pending", "It awaits no review."));
        }
        if matches!(verdict.reviewer, Actor::Key(_)) && [self.author, self.editor].contains(&verdict.reviewer)
        {
            let cause = "A key cannot review a newsletter that it wrote or edited.";
            return Err(Refusal::forbidden("own_newsletter", cause));
        }
        self.check_revision(verdict.revision.unwrap_or(1))
    }

    pub fn approve(&self, verdict: &Verdict) -> Decision<Self> {
        self.check_verdict(verdict)?;
        let approved = NewsletterEvent::Approved { reviewer: verdict.reviewer, note: verdict.note.clone() };
        Ok(vec![approved, NewsletterEvent::Scheduled])
    }

    pub fn reject(&self, verdict: &Verdict) -> Decision<Self> {
        self.check_verdict(verdict)?;
        Ok(vec![NewsletterEvent::Rejected { reviewer: verdict.reviewer, note: verdict.note.clone() }])
    }

    pub fn can_be_recalled(&self, recall: Recall) -> bool {
        use NewsletterStatus::*;
        let answers = |delivery: &Delivery| delivery.answers_to(recall);
        match recall {
            Recall::Unschedule => {
                matches!(self.status(), PendingApproval | Scheduled | Failed)
                    && self.deliveries.iter().all(answers)
            }
            Recall::Cancel => self.is_draft() || self.deliveries.iter().any(answers),
        }
    }

    /// What a provider may hold stays as it is until a worker has taken it back.
    pub fn recall(&self, recall: Recall, now: Time) -> Decision<Self> {
        if !self.can_be_recalled(recall) {
            return Err(match recall {
                Recall::Unschedule => self.refuse("newsletter_not_scheduled", "It cannot be unscheduled."),
                Recall::Cancel => self.refuse("nothing_to_cancel", "None of its deliveries is waiting."),
            });
        }
        let mut change = Change::to(self, now);
        change.emit(NewsletterEvent::RecallRequested { recall });
        for delivery in self.deliveries.iter().filter(|delivery| delivery.answers_to(recall)) {
            if !delivery.in_attempt && !delivery.may_be_live() {
                change.withdrawn(delivery.id);
            }
        }
        Ok(change.finish())
    }

    /// The deliveries with one of these statuses: that one of them, or else all.
    fn chosen(
        &self,
        only: Option<NewsletterDeliveryId>,
        statuses: &[DeliveryStatus],
        rule: &str,
    ) -> Result<Vec<&Delivery>, Refusal> {
        self.check_not_withdrawing()?;
        if let Some(id) = only.filter(|id| self.delivery(*id).is_none()) {
            return Err(Refusal::not_found("delivery", id).at("delivery"));
        }
        let is_chosen =
            |one: &&Delivery| only.is_none_or(|id| id == one.id) && statuses.contains(&one.status);
        let chosen: Vec<_> = self.deliveries.iter().filter(is_chosen).collect();
        if chosen.is_empty() { Err(self.refuse("nothing_to_settle", rule)) } else { Ok(chosen) }
    }

    pub fn retry(&self, only: Option<NewsletterDeliveryId>) -> Decision<Self> {
        let statuses = [DeliveryStatus::Failed, DeliveryStatus::NeedsAttention];
        let chosen =
            self.chosen(only, &statuses, "Only a delivery that failed or needs attention can be retried.")?;
        Ok(chosen.iter().map(|delivery| NewsletterEvent::DeliveryRetried { delivery: delivery.id }).collect())
    }

    pub fn mark_sent(&self, only: Option<NewsletterDeliveryId>, now: Time) -> Decision<Self> {
        let rule = "Only a delivery that needs attention can be marked as sent.";
        let mut change = Change::to(self, now);
        let sent_at = self.send_at.unwrap_or(now).min(now);
        for delivery in self.chosen(only, &[DeliveryStatus::NeedsAttention], rule)? {
            change.emit(NewsletterEvent::DeliverySent { delivery: delivery.id, campaign: None, sent_at });
        }
        Ok(change.finish())
    }

    /// A backup does not know what its providers were told after it was taken.
    pub fn restore(&self) -> Vec<NewsletterEvent> {
        let is_in_doubt = self.deliveries.iter().any(Delivery::may_have_moved_on);
        is_in_doubt.then_some(NewsletterEvent::Restored).into_iter().collect()
    }
}
