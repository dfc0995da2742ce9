//! The mail server for invitations, password resets and notifications.

use crier_app::mail::{MailSettings, Sender, Smtp};

use super::parsed;

/// It holds a secret, so there is no `Debug`.
#[derive(clap::Args)]
#[command(next_help_heading = "Mail")]
pub struct Mail {
    /// The mail server, such as smtps://USER:PASSWORD@mail.example.com [default: no mail is sent]
    #[arg(long, env = "CRIER_SMTP_URL", value_name = "URL", value_parser = parsed::<Smtp>)]
    #[arg(requires = "mail_from", hide_env_values = true)]
    smtp_url: Option<Smtp>,
    /// Who mail is from, such as "Crier <crier@example.com>"
    #[arg(long, env = "CRIER_MAIL_FROM", value_name = "ADDRESS", value_parser = parsed::<Sender>)]
    mail_from: Option<Sender>,
}

impl Mail {
    pub fn for_app(&self) -> Option<MailSettings> {
        self.smtp_url.clone().zip(self.mail_from.clone()).map(|(smtp, from)| MailSettings { smtp, from })
    }
}
