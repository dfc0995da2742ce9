//! Passwords: signing in and confirming with one, and getting a first or a new one.

use std::time::Duration;

use crier_app::{Person, Result};
use crier_domain::ids::{OrgId, RequestId, UserId};
use crier_domain::notifications::Topic;
use crier_domain::record::Origin;
use crier_domain::refusal::Kind;
use crier_domain::time::{HOUR, MINUTE};
use crier_domain::users::Email;
use crier_domain::{Refusal, Time};
use serde::{Deserialize, Serialize};

use crate::bucket::contended;
use crate::credentials::{Credentials, Proven};
use crate::hashing::Verdict;
use crate::lockout::Charge;
use crate::{Session, SignIn, Token, Visitor};

const RESET_LIFETIME: Duration = MINUTE.saturating_mul(30);
const RESETS_AN_HOUR: usize = 3;

/// How far a password has taken someone.
pub enum Progress {
    /// With the session's token.
    SignedIn(Token),
    /// With the token that the second step takes.
    NeedsSecondFactor(Token),
}

#[derive(Serialize, Deserialize)]
struct Reset {
    proven: Proven,
    was_mailed: bool,
}

fn reset_ended() -> Refusal {
    let cause = "This link has been used, or is over 30 minutes old. Ask for a new one.";
    Refusal::new(Kind::NotFound, "reset_ended", cause)
}

impl SignIn {
    /// `None` if the password is wrong. With no user it does the same work, so its time tells nothing.
    async fn judge(
        &self,
        email: &Email,
        user: Option<UserId>,
        password: &str,
    ) -> Result<Option<(Proven, Credentials, Charge)>> {
        let user = user.unwrap_or_default();
        let turn = self.hashing.turn().await?;
        let (charge, credentials) = tokio::try_join!(self.charge(email), self.credentials(user))?;
        let Verdict::Right(stronger) = turn.verify(password, credentials.password.clone()).await? else {
            return Ok(None);
        };
        if stronger.is_some() {
            let upgrade = |now: &mut Credentials| {
                if now.password == credentials.password {
                    now.password.clone_from(&stronger);
                }
                Ok(())
            };
            self.change_credentials(user, upgrade).await?;
        }
        Ok(Some((Proven { user, generation: credentials.generation }, credentials, charge)))
    }

    pub async fn with_password(&self, visitor: &Visitor, email: &str, password: &str) -> Result<Progress> {
        self.addresses.count(visitor.address)?;
        let email = Email::parse(email)?;
        let user = self.app.find_user(email.as_str()).await?;
        let Some((proven, credentials, charge)) = self.judge(&email, user, password).await? else {
            return Err(Refusal::new(
                Kind::Invalid,
                "wrong_credentials",
                "The email or the password is wrong.",
            ));
        };
        if credentials.has_second_factor() {
            self.refund(charge).await?;
            return self.await_second_factor(proven).await.map(Progress::NeedsSecondFactor);
        }
        self.forget_failures(&email).await?;
        self.start_session(visitor, proven, None).await.map(Progress::SignedIn)
    }

    async fn check_own_password(
        &self,
        visitor: &Visitor,
        session: &Session,
        field: &str,
        password: &str,
    ) -> Result<()> {
        session.person.require_full_account()?;
        self.addresses.count(visitor.address)?;
        let judged = self.judge(&session.user.email, Some(session.user.id), password).await?;
        let wrong = || Refusal::invalid("wrong_password", field, "That is not your password.");
        self.refund(judged.ok_or_else(wrong)?.2).await
    }

    /// Allows sensitive acts for a while.
    pub async fn confirm_with_password(
        &self,
        visitor: &Visitor,
        session: &Session,
        password: &str,
    ) -> Result<()> {
        self.check_own_password(visitor, session, "confirm_password", password).await?;
        self.mark_confirmed(session).await
    }

    /// Ends every session, and returns a new one in place of this.
    pub async fn change_password(
        &self,
        visitor: &Visitor,
        session: &Session,
        current: &str,
        new: &str,
    ) -> Result<Token> {
        self.check_own_password(visitor, session, "current_password", current).await?;
        let proven = self.replace_password(session.user.id, new, |_| Ok(())).await?;
        self.start_session(visitor, proven, None).await
    }

    /// `prepare` may refuse, or change more in the same write.
    pub(crate) async fn replace_password(
        &self,
        user: UserId,
        password: &str,
        prepare: impl Fn(&mut Credentials) -> Result<()>,
    ) -> Result<Proven> {
        let hash = self.hashing.hash(password).await?;
        let replace = |credentials: &mut Credentials| {
            prepare(credentials)?;
            let had_one = credentials.password.is_some();
            credentials.set_password(&hash);
            Ok((credentials.generation, had_one))
        };
        let (generation, had_one) = self.change_credentials(user, replace).await?;
        if had_one {
            self.tell(user, Topic::PasswordChanged).await;
        }
        Ok(Proven { user, generation })
    }

    /// Makes the account that an invitation is for, accepts, and signs in. An account that exists is
    /// refused even if it has no password, since whoever sent the invitation has seen its link.
    pub async fn sign_up(
        &self,
        visitor: &Visitor,
        request: RequestId,
        invitation: &str,
        name: &str,
        password: &str,
    ) -> Result<(Token, OrgId)> {
        self.addresses.count(visitor.address)?;
        let email = self.app.invitation(invitation).await?.email;
        let hash = self.hashing.hash(password).await?;
        let origin = Origin { request: Some(request), ..Origin::default() };
        let user = self.app.create_user(&origin, email.as_str(), name).await?.id;
        let begin = |credentials: &mut Credentials| {
            credentials.set_password(&hash);
            credentials.is_address_unproven = true;
            Ok(Proven { user, generation: credentials.generation })
        };
        let proven = self.change_credentials(user, begin).await?;
        let org = self.app.accept_invitation(&Person { request, ..Person::new(user) }, invitation).await?;
        Ok((self.start_session(visitor, proven, None).await?, org))
    }

    pub(crate) async fn make_reset_link(&self, user: UserId, was_mailed: bool) -> Result<String> {
        let proven = Proven { user, generation: self.credentials(user).await?.generation };
        let token = Token::generate();
        self.bucket.put(&token.key("reset"), &Reset { proven, was_mailed }, RESET_LIFETIME).await?;
        Ok(self.app.settings.link(format_args!("/reset/{}", token.expose())))
    }

    /// Returns before it looks the address up, so neither its answer nor its time tells who has an account.
    pub fn mail_reset_link(&self, visitor: &Visitor, email: &str) -> Result<()> {
        self.addresses.count(visitor.address)?;
        let email = Email::parse(email)?;
        if !self.app.can_mail() {
            return Err(Refusal::conflict("mail_unavailable", "This install has no mail server."));
        }
        let (this, slot) = (self.clone(), self.mailing.clone().try_acquire_owned().map_err(|_| contended())?);
        tokio::spawn(async move {
            if let Err(error) = this.send_reset_link(&email).await {
                tracing::warn!(%error, "a reset link was not sent");
            }
            drop(slot);
        });
        Ok(())
    }

    async fn send_reset_link(&self, email: &Email) -> Result<()> {
        let Some(user) = self.app.find_user(email.as_str()).await? else { return Ok(()) };
        let count = |sent: Option<Vec<Time>>| {
            let (mut sent, now) = (sent.unwrap_or_default(), Time::now());
            sent.retain(|at| now < *at + HOUR);
            sent.push(now);
            let enough =
                || Refusal::conflict("too_many_resets", "The account has had its links for this hour.");
            (sent.len() <= RESETS_AN_HOUR).then_some(sent).ok_or_else(enough)
        };
        self.bucket.update(&format!("resets.{user}"), HOUR, count).await?;
        let text = format!(
            "Choose a new password for your Crier account here:\n\n{}\n\n\
             The link works once, for 30 minutes. If you did not ask for it, you need do nothing.\n",
            self.make_reset_link(user, true).await?
        );
        self.app.send_mail(email, "Reset your Crier password", &text).await
    }

    async fn open_reset(&self, token: &Token) -> Result<Reset> {
        let reset: Reset = self.bucket.get(&token.key("reset")).await?.ok_or_else(reset_ended)?;
        let is_unused = self.credentials(reset.proven.user).await?.generation == reset.proven.generation;
        if is_unused { Ok(reset) } else { Err(reset_ended()) }
    }

    /// Whose password the link resets. Looking does not use it up, since mail scanners open links.
    pub async fn reset_email(&self, token: &Token) -> Result<Email> {
        Ok(self.app.user(self.open_reset(token).await?.proven.user).await?.email)
    }

    /// It signs nobody in, and second factors stay.
    pub async fn reset_password(&self, token: &Token, password: &str) -> Result<()> {
        let Reset { proven, was_mailed } = self.open_reset(token).await?;
        let spend = |credentials: &mut Credentials| {
            // A factor that is left may be that of whoever made the account.
            if was_mailed && !credentials.has_second_factor() {
                credentials.is_address_unproven = false;
            }
            if credentials.generation == proven.generation { Ok(()) } else { Err(reset_ended()) }
        };
        self.replace_password(proven.user, password, spend).await.map(drop)
    }
}
