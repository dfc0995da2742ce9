//! Sending what waits in a user's queue.

use crier_domain::agenda::Job;
use crier_domain::ids::UserId;
use crier_domain::notifications::{Batch, Delivery, MailQueue, MailQueueId, News, NoticeId, Outcome};
use crier_domain::users::home;
use crier_domain::{Time, TypedId};
use crier_log::Loaded;

use super::{Subscription, preferences};
use crate::mail::{Letter, REFUSED};
use crate::{App, Result};

impl App {
    pub(crate) async fn send_queued_mail(&self, job: Job) -> Result<()> {
        let id = MailQueueId::from(job.id);
        let claim = move |queue: &Loaded<MailQueue>, now: Time| {
            let events = queue.state.claim(job.time(now));
            let is_claimed = !events.is_empty();
            Ok((events, is_claimed))
        };
        let (queue, is_claimed) = self.log.execute(home(), id, claim).await?;
        let Some(batch) = queue.state.claimed().filter(|_| is_claimed).cloned() else { return Ok(()) };
        let outcome = match self.mail_batch(queue.state.user, &batch).await {
            Ok(outcome) => outcome,
            Err(refusal) if refusal.code() == REFUSED => Outcome::Dropped,
            Err(error) => {
                tracing::warn!(%error, user = %queue.state.user, "a notification could not be mailed");
                Outcome::Failed
            }
        };
        self.report(home(), id, move |queue: &MailQueue, now| queue.report(&batch, outcome, now))
            .await
            .map(drop)
    }

    /// The news that the user still wants and may still see, each with its org's name.
    fn still_wanted(&self, user: UserId, batch: &Batch) -> Vec<(News, Option<String>)> {
        let (memberships, directory) = (self.memberships(user), self.directory.read());
        let wanted = batch.listed.iter().filter_map(|&news| {
            if news.org == home() {
                return Some((news, None));
            }
            let name = &memberships.iter().find(|membership| membership.org == news.org)?.name;
            let choice = preferences::of(&directory, news.org, user).of(news.topic);
            (choice.email != Delivery::Never).then(|| (news, Some(name.replace(char::is_control, " "))))
        });
        wanted.collect()
    }

    async fn mail_batch(&self, user: UserId, batch: &Batch) -> Result<Outcome> {
        self.directory.fresh().await?;
        let wanted = self.still_wanted(user, batch);
        let (Some(reader), Some(&(first, _))) = (self.known_user(user).await?, wanted.first()) else {
            return Ok(Outcome::Dropped);
        };
        let (mut subject, mut text) = (String::new(), String::new());
        for (news, org) in &wanted {
            let words = self.words(*news).await?;
            subject = org.as_ref().map_or(words.title.clone(), |org| format!("[{org}] {}", words.title));
            text += &format!("{subject}\n{}\n{}\n\n", words.detail, self.settings.link(words.path));
        }
        if batch.unlisted > 0 {
            text += &format!("And {} more: {}\n\n", batch.unlisted, self.settings.link("/notifications"));
        }
        if let count @ 2.. = wanted.len() as u64 + batch.unlisted {
            subject = format!("{count} notifications from Crier");
        }
        let mut unsubscribe = None;
        if first.org != home() {
            let only = Some((first.org, first.topic));
            let only = only.filter(|only| wanted.iter().all(|(news, _)| (news.org, news.topic) == *only));
            let link = self.unsubscribe_link(Subscription { user, only }).await?;
            text += &format!("-- \nStop emails like this one: {link}\n");
            unsubscribe = Some(link);
        }
        let id = NoticeId::derive(&[user.uuid().as_bytes(), format!("{batch:?}").as_bytes()]).uuid();
        let (to, unsubscribe) = (&reader.email, unsubscribe.as_deref());
        self.post_letter(Letter { id, to, subject: &subject, text: &text, unsubscribe }).await?;
        Ok(Outcome::Sent)
    }
}
