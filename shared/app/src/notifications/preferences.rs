//! A member's preferences, and the link that turns emails off without signing in.

use crier_domain::directory::Directory;
use crier_domain::ids::{OrgId, RequestId, UserId};
use crier_domain::members::MemberId;
use crier_domain::notifications::{Choice, Delivery, Preferences, Topic};
use crier_domain::record::Origin;
use crier_domain::refusal::Kind;
use crier_domain::users::home;
use crier_domain::{Actor, Refusal};
use crier_log::Tx;
use data_encoding::BASE64URL_NOPAD;

use crate::{App, Caller, Result};

/// The emails that an unsubscribe link stops.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subscription {
    pub user: UserId,
    /// `None` is every topic of every org.
    pub only: Option<(OrgId, Topic)>,
}

pub(super) fn of(directory: &Directory, org: OrgId, user: UserId) -> Preferences {
    directory.preferences.get(org, MemberId::of(org, user)).map(|row| row.state.clone()).unwrap_or_default()
}

fn user_of(caller: &Caller) -> Result<UserId> {
    let person =
        caller.person().ok_or_else(|| Refusal::forbidden("people_only", "Only a person is notified."))?;
    Ok(person.user)
}

fn statement(claim: &str) -> Vec<u8> {
    format!("unsubscribe\n{claim}").into()
}

impl App {
    /// The caller's own, in their org.
    pub fn preferences(&self, caller: &Caller) -> Result<Preferences> {
        Ok(of(&self.directory.read(), caller.org, user_of(caller)?))
    }

    pub async fn set_preferences(&self, caller: &Caller, choices: &[(Topic, Choice)]) -> Result<()> {
        let id = MemberId::of(caller.org, user_of(caller)?);
        let choose = |tx: Tx| async move {
            let preferences = tx.load::<Preferences>(caller.org, id).await?;
            Ok(tx.stage(&preferences, preferences.state.choose(choices.iter().copied())))
        };
        self.log.transact(&caller.origin, choose).await.map(drop)
    }

    pub(super) async fn unsubscribe_link(&self, Subscription { user, only }: Subscription) -> Result<String> {
        let claim = only.map_or(user.to_string(), |(org, topic)| format!("{user}.{org}.{topic}"));
        let signature = BASE64URL_NOPAD.encode(&self.vault.sign(home(), &statement(&claim)).await?);
        Ok(self.settings.link(format_args!("/unsubscribe/{claim}.{signature}")))
    }

    pub async fn subscription(&self, token: &str) -> Result<Subscription> {
        let unknown = || Refusal::new(Kind::NotFound, "not_found", "This link is not whole. Copy all of it.");
        let (claim, signature) = token.rsplit_once('.').ok_or_else(unknown)?;
        let signature = BASE64URL_NOPAD.decode(signature.as_bytes()).map_err(|_| unknown())?;
        if !self.vault.verify(home(), &statement(claim), &signature).await? {
            return Err(unknown());
        }
        let mut parts = claim.split('.');
        let user = parts.next().and_then(|user| user.parse().ok()).ok_or_else(unknown)?;
        let only = parts.next().and_then(|org| org.parse().ok().zip(parts.next()?.parse().ok()));
        Ok(Subscription { user, only })
    }

    pub async fn unsubscribe(&self, token: &str, request: RequestId) -> Result<()> {
        let Subscription { user, only } = self.subscription(token).await?;
        self.directory.fresh().await?;
        let stop = |tx: Tx| async move {
            for org in self.memberships(user).into_iter().map(|membership| membership.org) {
                let preferences = tx.load::<Preferences>(org, MemberId::of(org, user)).await?;
                let topics =
                    Topic::OF_ORG.into_iter().filter(|topic| only.is_none_or(|only| only == (org, *topic)));
                let quiet = |topic| (topic, Choice { email: Delivery::Never, ..preferences.state.of(topic) });
                tx.stage(&preferences, preferences.state.choose(topics.map(quiet)));
            }
            Ok(())
        };
        let origin = Origin { actor: Actor::User(user), request: Some(request), ..Origin::default() };
        self.log.transact(&origin, stop).await.map(drop)
    }
}
