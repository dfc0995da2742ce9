//! Second factors: the second step of signing in, and setting up an authenticator app.

use std::time::Duration;

use crier_app::Result;
use crier_domain::notifications::Topic;
use crier_domain::time::MINUTE;
use crier_domain::{Refusal, Time};
use qrcode::QrCode;
use qrcode::render::svg;

use crate::credentials::{Credentials, Proven};
use crate::sessions::signed_out;
use crate::totp::{Authenticator, RecoveryCodes};
use crate::{NamedPasskey, Session, SignIn, Token, Visitor};

/// For the second step, and for the first code of a new app.
const TIME_TO_ANSWER: Duration = MINUTE.saturating_mul(10);

/// What can finish a sign-in, beside a recovery code.
pub struct Factors {
    pub has_authenticator: bool,
    pub has_passkey: bool,
}

/// How an account can sign in.
pub struct Methods {
    pub has_authenticator: bool,
    pub passkeys: Vec<NamedPasskey>,
    pub recovery_codes_left: usize,
}

/// What an authenticator app is given.
pub struct Enrolment {
    /// An SVG document.
    pub qr_code: String,
    /// The same, for typing.
    pub key: String,
}

impl Session {
    pub(crate) fn check_may_alter_methods(&self) -> Result<()> {
        self.person.require_full_account()?;
        self.person.require_recent_authentication()
    }

    fn enrolment_key(&self) -> String {
        format!("enrolment.{}", self.id)
    }
}

impl Credentials {
    /// Call it before adding a factor. The first comes with recovery codes.
    pub fn codes_for_new_factor(&mut self) -> Vec<String> {
        if self.has_second_factor() { Vec::new() } else { self.recovery_codes.renew(rand::random()) }
    }

    /// Call it after removing a factor.
    pub fn drop_idle_codes(&mut self) {
        if !self.has_second_factor() {
            self.recovery_codes = RecoveryCodes::default();
        }
    }
}

fn wrong_code() -> Refusal {
    Refusal::invalid("wrong_code", "code", "That code is wrong, or has been used already.")
}

impl SignIn {
    pub(crate) async fn await_second_factor(&self, proven: Proven) -> Result<Token> {
        let token = Token::generate();
        self.bucket.put(&token.key("pending"), &proven, TIME_TO_ANSWER).await?;
        Ok(token)
    }

    async fn pending(&self, token: &Token) -> Result<(Proven, Credentials)> {
        let proven: Proven = self.bucket.get(&token.key("pending")).await?.ok_or_else(signed_out)?;
        let credentials = self.credentials(proven.user).await?;
        if credentials.generation == proven.generation {
            Ok((proven, credentials))
        } else {
            Err(signed_out())
        }
    }

    pub async fn factors(&self, pending: &Token) -> Result<Factors> {
        let (_, credentials) = self.pending(pending).await?;
        Ok(Factors {
            has_authenticator: credentials.authenticator.is_some(),
            has_passkey: !credentials.passkeys.is_empty(),
        })
    }

    /// Finishes a sign-in with an app's code or a recovery code.
    pub async fn with_code(&self, visitor: &Visitor, pending: &Token, code: &str) -> Result<Token> {
        self.addresses.count(visitor.address)?;
        let (proven, _) = self.pending(pending).await?;
        let email = self.app.user(proven.user).await?.email;
        self.charge(&email).await?;
        let spend = |credentials: &mut Credentials| {
            let is_from_app =
                credentials.authenticator.as_mut().is_some_and(|app| app.accept(code, Time::now()));
            if is_from_app || credentials.recovery_codes.accept(code) { Ok(()) } else { Err(wrong_code()) }
        };
        self.change_credentials(proven.user, spend).await?;
        self.bucket.remove(&pending.key("pending")).await?;
        self.forget_failures(&email).await?;
        self.start_session(visitor, proven, None).await
    }

    pub async fn methods(&self, session: &Session) -> Result<Methods> {
        session.person.require_full_account()?;
        let credentials = self.credentials(session.user.id).await?;
        Ok(Methods {
            has_authenticator: credentials.authenticator.is_some(),
            recovery_codes_left: credentials.recovery_codes.left(),
            passkeys: credentials.passkeys,
        })
    }

    pub async fn begin_enrolment(&self, session: &Session) -> Result<()> {
        session.check_may_alter_methods()?;
        self.bucket.put(&session.enrolment_key(), &Authenticator::new(rand::random()), TIME_TO_ANSWER).await
    }

    async fn enrolling(&self, session: &Session) -> Result<Authenticator> {
        session.person.require_full_account()?;
        self.bucket.get(&session.enrolment_key()).await?.ok_or_else(|| {
            Refusal::conflict("enrolment_ended", "This set-up has ended. Start it again from your account.")
        })
    }

    pub async fn enrolment(&self, session: &Session) -> Result<Enrolment> {
        let app = self.enrolling(session).await?;
        let url = app.url(session.user.email.as_str()).map_err(Refusal::internal)?;
        let qr_code = QrCode::new(url).map_err(Refusal::internal)?.render::<svg::Color>().build();
        Ok(Enrolment { qr_code, key: app.key() })
    }

    /// The app replaces any earlier one. Returns recovery codes, if it is the account's first factor.
    pub async fn finish_enrolment(&self, session: &Session, code: &str) -> Result<Vec<String>> {
        let mut app = self.enrolling(session).await?;
        if !app.accept(code, Time::now()) {
            return Err(wrong_code());
        }
        let add = |credentials: &mut Credentials| {
            let codes = credentials.codes_for_new_factor();
            credentials.authenticator = Some(app.clone());
            Ok(codes)
        };
        let codes = self.change_credentials(session.user.id, add).await?;
        self.bucket.remove(&session.enrolment_key()).await?;
        Ok(codes)
    }

    pub async fn remove_authenticator(&self, session: &Session) -> Result<()> {
        session.check_may_alter_methods()?;
        let remove = |credentials: &mut Credentials| {
            let none = || Refusal::conflict("no_authenticator", "This account has no authenticator app.");
            credentials.authenticator.take().ok_or_else(none)?;
            credentials.drop_idle_codes();
            Ok(())
        };
        self.change_credentials(session.user.id, remove).await?;
        self.tell(session.user.id, Topic::MfaOff).await;
        Ok(())
    }

    pub async fn renew_recovery_codes(&self, session: &Session) -> Result<Vec<String>> {
        session.check_may_alter_methods()?;
        let renew = |credentials: &mut Credentials| match credentials.has_second_factor() {
            true => Ok(credentials.recovery_codes.renew(rand::random())),
            false => {
                Err(Refusal::conflict("no_second_factor", "Add an authenticator app or a passkey first."))
            }
        };
        self.change_credentials(session.user.id, renew).await
    }
}
