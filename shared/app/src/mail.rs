//! Plain-text email, by SMTP.

use std::time::Duration;

use crier_domain::Refusal;
use crier_domain::ids::Uuid;
use crier_domain::users::Email;
use lettre::message::Mailbox;
use lettre::message::header::{ContentType, HeaderName, HeaderValue};
use lettre::{AsyncSmtpTransport, AsyncTransport, Message, Tokio1Executor};
use url::Url;

use crate::{App, Result};

/// For the whole exchange with the server.
const TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const REFUSED: &str = "mail_refused";

/// The SMTP server. It is the operator's choice, so any address is allowed.
#[derive(Clone)]
pub struct Smtp(AsyncSmtpTransport<Tokio1Executor>);

impl std::str::FromStr for Smtp {
    type Err = &'static str;

    /// Errors never quote the URL, which may hold a password.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let unreadable = "write smtps://USER:PASSWORD@HOST, or smtp:// for STARTTLS, with any @ : / # of the \
                          password percent-encoded";
        let mut url = Url::parse(text.trim()).map_err(|_| unreadable)?;
        let is_local = matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        // The library's own default is no TLS, which would send a password in the clear.
        match url.query() {
            Some("tls=none") => url.set_query(None),
            None if url.scheme() == "smtp" && !is_local => url.set_query(Some("tls=required")),
            _ => {}
        }
        Ok(Self(
            AsyncSmtpTransport::<Tokio1Executor>::from_url(url.as_str()).map_err(|_| unreadable)?.build(),
        ))
    }
}

#[derive(Clone)]
pub struct Sender(Mailbox);

impl std::str::FromStr for Sender {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim()
            .parse()
            .map(Self)
            .map_err(|_| "write an address, or a name and one: Crier <crier@example.com>")
    }
}

#[derive(Clone)]
pub struct MailSettings {
    pub smtp: Smtp,
    pub from: Sender,
}

pub(crate) struct Letter<'a> {
    /// The same for each try, so that a receiver can drop a second copy.
    pub id: Uuid,
    pub to: &'a Email,
    pub subject: &'a str,
    pub text: &'a str,
    /// Where a POST stops such mail, as in RFC 8058.
    pub unsubscribe: Option<&'a str>,
}

impl Letter<'_> {
    fn write(&self, Sender(from): &Sender) -> Option<Message> {
        let header = |name, value: &str| HeaderValue::new(HeaderName::new_from_ascii_str(name), value.into());
        let mut message = Message::builder()
            .from(from.clone())
            .to(Mailbox::new(None, self.to.as_str().parse().ok()?))
            .subject(self.subject.replace(char::is_control, " "))
            .message_id(Some(format!("<{}@{}>", self.id.simple(), from.email.domain())))
            .header(lettre::message::header::MIME_VERSION_1_0)
            .header(ContentType::TEXT_PLAIN)
            .raw_header(header("Auto-Submitted", "auto-generated"));
        if let Some(link) = self.unsubscribe {
            message = message
                .raw_header(header("List-Unsubscribe", &format!("<{link}>")))
                .raw_header(header("List-Unsubscribe-Post", "List-Unsubscribe=One-Click"));
        }
        message.body(self.text.to_owned()).ok()
    }
}

impl App {
    pub fn can_mail(&self) -> bool {
        self.settings.mail.is_some()
    }

    /// Sends now, and tries once. This is for mail with a secret link, which must not be stored.
    pub async fn send_mail(&self, to: &Email, subject: &str, text: &str) -> Result<()> {
        self.post_letter(Letter { id: Uuid::now_v7(), to, subject, text, unsubscribe: None }).await
    }

    pub(crate) async fn post_letter(&self, letter: Letter<'_>) -> Result<()> {
        let unavailable = |cause| Refusal::unavailable("mail_unavailable", cause);
        let refused = || Refusal::invalid(REFUSED, "email", "The mail server refused the message.");
        let MailSettings { smtp, from } =
            self.settings.mail.as_ref().ok_or_else(|| unavailable("This install has no mail server."))?;
        match tokio::time::timeout(TIMEOUT, smtp.0.send(letter.write(from).ok_or_else(refused)?)).await {
            Ok(Ok(_)) => return Ok(()),
            Ok(Err(error)) => match error.status() {
                // The server's words often quote the address.
                Some(status) => {
                    tracing::warn!(%status, "the mail server did not take a message");
                    if error.is_permanent() {
                        return Err(refused());
                    }
                }
                None => tracing::warn!(%error, "cannot reach the mail server"),
            },
            Err(_) => tracing::warn!("the mail server did not answer in time"),
        }
        Err(unavailable("The mail server cannot be reached. Try again later."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subject_cannot_add_a_header() {
        let (to, subject) = (&Email::parse("ada@example.com").unwrap(), "Café\r\nBcc: eve@example.com");
        let letter = Letter { id: Uuid::nil(), to, subject, text: "Hello", unsubscribe: None };

        let message = letter.write(&"Crier <crier@example.com>".parse().unwrap()).unwrap();

        assert_eq!(message.envelope().to().len(), 1);
        assert!(!String::from_utf8(message.formatted()).unwrap().contains("\nBcc"));
    }
}
