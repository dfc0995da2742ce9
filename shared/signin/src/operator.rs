//! What only an operator does to an account. The door must have checked that it is one.

use crier_app::Caller;
use crier_app::Result;
use crier_domain::ids::{OrgId, UserId};
use crier_domain::notifications::Topic;
use crier_domain::operators::{PasswordReset, PasswordResetEvent};
use crier_log::Tx;

use crate::SignIn;
use crate::credentials::Credentials;

impl SignIn {
    /// Sets the password; or without one, gives a link to choose it with. The install's audit log records it.
    pub async fn reset_for_operator(
        &self,
        operator: &Caller,
        user: UserId,
        password: Option<&str>,
    ) -> Result<Option<String>> {
        self.app.admit_operator(operator).await?;
        let (link, event) = match password {
            Some(password) => {
                (self.set_password(user, password).await.map(|()| None)?, PasswordResetEvent::Set)
            }
            None => (Some(self.reset_link(user).await?), PasswordResetEvent::LinkIssued),
        };
        let record = |tx: Tx| async move {
            tx.stage_unguarded::<PasswordReset>(OrgId::NIL, user, vec![event], None);
            Ok(())
        };
        self.app.log.transact(&operator.origin, record).await.map(|_| link)
    }

    /// Ends the user's sessions, and lifts any lock.
    pub async fn set_password(&self, user: UserId, password: &str) -> Result<()> {
        let email = self.app.user(user).await?.email;
        self.replace_password(user, password, |_| Ok(())).await?;
        self.forget_failures(&email).await
    }

    /// A link with which the user chooses a password. It works once, for 30 minutes.
    pub async fn reset_link(&self, user: UserId) -> Result<String> {
        self.app.user(user).await?;
        self.make_reset_link(user, false).await
    }

    /// For someone who has lost them all. It ends their sessions, which may be on what was lost.
    pub async fn remove_second_factors(&self, user: UserId) -> Result<()> {
        let remove = |credentials: &mut Credentials| {
            credentials.authenticator = None;
            credentials.passkeys.clear();
            credentials.drop_idle_codes();
            credentials.generation += 1;
            Ok(())
        };
        self.change_credentials(user, remove).await?;
        self.tell(user, Topic::MfaOff).await;
        Ok(())
    }

    /// Whether the user may see and pause the whole install in the dashboard.
    pub async fn set_operator(&self, user: UserId, is_operator: bool) -> Result<()> {
        let set = |credentials: &mut Credentials| {
            credentials.is_operator = is_operator;
            Ok(())
        };
        self.change_credentials(user, set).await
    }
}
