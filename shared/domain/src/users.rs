//! People. A user belongs to no org, and the log knows them by id alone: their email and name are in
//! the vault, where they can be destroyed.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::agenda::{Plan, Planned, Task, Work};
use crate::directory::Listed;
use crate::ids::{OrgId, SecretId, UserId};
use crate::secrets::{HoldsSecrets, Retired};
use crate::time::MINUTE;
use crate::{Aggregate, Refusal, Time};

/// The longest address that SMTP can carry.
const MAX_EMAIL_BYTES: usize = 254;

/// Users are stored under the org of all zeros, which no tenant has.
pub fn home() -> OrgId {
    OrgId::NIL
}

/// An address in lower case, with its domain in ASCII, so that equal addresses are equal strings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Email(String);

impl Email {
    pub fn parse(typed: &str) -> Result<Self, Refusal> {
        let typed = typed.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}'));
        if typed.is_empty() {
            return Err(Refusal::invalid("required", "email", "An email address is needed."));
        }
        let is_atom = |atom: &str| {
            !atom.is_empty()
                && atom
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"!#$%&'*+-/=?^_`{|}~".contains(&byte))
        };
        let is_label = |label: &str| {
            !label.is_empty() && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        };
        let clean = typed.split_once('@').and_then(|(local, domain)| match url::Host::parse(domain) {
            Ok(url::Host::Domain(ascii))
                if local.split('.').all(is_atom)
                    && ascii.split('.').all(is_label)
                    && !domain.contains('%') =>
            {
                Some(format!("{}@{ascii}", local.to_ascii_lowercase()))
            }
            _ => None,
        });
        clean.filter(|clean| clean.len() <= MAX_EMAIL_BYTES).map(Self).ok_or_else(|| {
            Refusal::invalid("invalid_email", "email", "Write one email address, such as ada@example.com.")
        })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn local_part(&self) -> &str {
        self.0.split_once('@').unwrap_or_default().0
    }

    pub fn domain(&self) -> &str {
        self.0.split_once('@').unwrap_or_default().1
    }
}

impl fmt::Display for Email {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// What the vault holds of a user.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Profile {
    pub email: Email,
    pub name: String,
    /// An IANA zone.
    pub timezone: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct User {
    /// `None` once the user is erased.
    pub profile: Option<SecretId>,
    pub retired: Retired,
    pub created_at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UserEvent {
    Created {
        profile: SecretId,
    },
    Updated {
        profile: SecretId,
    },
    /// Appended with each new membership, so that an erasure at the same moment cannot miss it.
    Joined,
    Erased,
    SecretsErased {
        secrets: Vec<SecretId>,
    },
}

impl Aggregate for User {
    const KIND: &'static str = "user";
    type Id = UserId;
    type Event = UserEvent;

    fn evolve(&mut self, event: &UserEvent, at: Time) {
        match event {
            UserEvent::Created { profile } => (self.profile, self.created_at) = (Some(*profile), at),
            UserEvent::Updated { profile } => {
                if let Some(old) = self.profile.replace(*profile) {
                    // A request that is under way may still read it.
                    self.retired.add(old, at + MINUTE);
                }
            }
            UserEvent::Joined => {}
            UserEvent::Erased => {
                let all = std::mem::take(&mut self.retired).due(at + MINUTE);
                for secret in all.into_iter().chain(self.profile.take()) {
                    self.retired.add(secret, at);
                }
            }
            UserEvent::SecretsErased { secrets } => self.retired.forget(secrets),
        }
    }
}

impl Listed for User {
    fn is_gone(&self) -> bool {
        self.profile.is_none()
    }
}

impl HoldsSecrets for User {
    fn retired(&self) -> &Retired {
        &self.retired
    }

    fn erased(secrets: Vec<SecretId>) -> UserEvent {
        UserEvent::SecretsErased { secrets }
    }
}

impl Planned for User {
    fn plan(&self, _: UserId, plan: &mut Plan) {
        if let Some(at) = self.retired.next_due() {
            plan.add(Task::new(Work::EraseUserSecrets, at));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::TypedId;

    #[test]
    fn an_address_is_the_same_however_it_is_typed() {
        for typed in ["ada@example.com", " Ada@Example.COM\r\n", "\u{feff}ADA@example.com\u{a0}"] {
            assert_eq!(Email::parse(typed).unwrap().as_str(), "ada@example.com");
        }
        assert_eq!(Email::parse("ada@Bücher.example").unwrap().domain(), "xn--bcher-kva.example");
    }

    #[test]
    fn what_is_not_one_address_is_refused() {
        let long = format!("{}@example.com", "a".repeat(250));
        for typed in
            ["ada", "ada@", "@x.io", "a b@x.io", "a@x.io, b@x.io", "a@x.io\nBcc: b", "a..b@x.io", &long]
        {
            assert_eq!(Email::parse(typed).unwrap_err().code(), "invalid_email", "{typed}");
        }
    }

    #[test]
    fn erasing_a_user_retires_every_profile_at_once() {
        let (first, second, now) = (SecretId::generate(), SecretId::generate(), Time::from_millis(1));
        let mut user = User::default();
        for event in
            [UserEvent::Created { profile: first }, UserEvent::Updated { profile: second }, UserEvent::Erased]
        {
            user.evolve(&event, now);
        }
        assert_eq!((user.profile, user.retired.due(now)), (None, vec![first, second]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_parsed_address_is_plain_ascii_and_parses_to_itself(typed in "\\s?[a-zA-Z.+é<]{1,6}@[a-zA-Zü.\n-]{1,8}") {
            if let Ok(email) = Email::parse(&typed) {
                prop_assert!(email.as_str().bytes().all(|byte| byte.is_ascii_graphic() && byte != b'<'));
                prop_assert_eq!(Email::parse(email.as_str()), Ok(email));
            }
        }
    }
}
