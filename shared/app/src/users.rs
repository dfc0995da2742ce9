//! Users: finding, making, changing and erasing them.
//!
//! A user is outside every org, so no role applies. A method that takes a [`Person`] acts on that
//! person's own account. The others are for an operator, and for signing in.

use crier_domain::agenda::Job;
use crier_domain::brands::checked_name;
use crier_domain::claims::{Claim, ClaimEvent, ClaimId};
use crier_domain::ids::{SecretId, UserId};
use crier_domain::paging::{Page, Paging};
use crier_domain::record::Origin;
use crier_domain::refusal::Kind;
use crier_domain::time::zone_name;
use crier_domain::users::{Email, Profile, User, UserEvent, home};
use crier_domain::{Actor, Problems, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use futures::future::try_join_all;
use serde::Serialize;

use crate::writing::Written;
use crate::{App, Caller, Person, Result};

#[derive(Clone, Debug, Serialize, utoipa::ToSchema)]
#[schema(as = User)]
pub struct UserView {
    pub id: UserId,
    pub object: &'static str,
    #[schema(value_type = String)]
    pub email: Email,
    pub name: String,
    /// An IANA zone.
    pub timezone: String,
    pub created_at: Time,
}

impl UserView {
    fn new(id: UserId, Profile { email, name, timezone }: Profile, created_at: Time) -> Self {
        Self { id, object: "user", email, name, timezone, created_at }
    }
}

#[derive(Debug, Default)]
pub struct ProfileChanges {
    pub name: Option<String>,
    pub timezone: Option<String>,
}

/// A name is shown on one line, in pages and in mail.
fn person_name(typed: &str, problems: &mut Problems) -> String {
    let words: Vec<_> = typed.split(|c: char| c.is_whitespace() || c.is_control()).collect();
    let words: Vec<_> = words.into_iter().filter(|word| !word.is_empty()).collect();
    checked_name("name", &words.join(" "), problems)
}

/// The vault's record of a user's password and second factors.
pub fn credentials_record(user: UserId) -> String {
    format!("credentials.{user}")
}

pub(crate) async fn load_user(tx: &Tx, id: UserId) -> Result<Loaded<User>> {
    let user = tx.load::<User>(home(), id).await?;
    if user.state.profile.is_some() { Ok(user) } else { Err(Refusal::not_found("user", id)) }
}

impl App {
    /// Keyed, so that the log alone does not tell whether an address has an account.
    pub(crate) async fn email_claim(&self, email: &Email) -> Result<ClaimId> {
        Ok(ClaimId::derive(&[&self.vault.sign(home(), format!("email\n{email}").as_bytes()).await?]))
    }

    /// The user with this address, however it was typed. What is not an address belongs to nobody.
    pub async fn find_user(&self, email: &str) -> Result<Option<UserId>> {
        let Ok(email) = Email::parse(email) else { return Ok(None) };
        let claim = self.log.load::<Claim>(home(), self.email_claim(&email).await?).await?;
        Ok(claim.state.holder.map(UserId::from))
    }

    pub async fn user(&self, id: UserId) -> Result<UserView> {
        if self.directory.read().users.get(home(), id).is_none() {
            self.directory.fresh().await?;
        }
        self.known_user(id).await?.ok_or_else(|| Refusal::not_found("user", id))
    }

    /// `None` if they were erased.
    pub(crate) async fn known_user(&self, id: UserId) -> Result<Option<UserView>> {
        let user = self.directory.read().users.get(home(), id).cloned();
        let Some((secret, created_at)) = user.and_then(|user| Some((user.profile?, user.created_at))) else {
            return Ok(None);
        };
        let profile = self.vault.get(home(), id.uuid(), secret).await?;
        Ok(profile.map(|profile| UserView::new(id, profile, created_at)))
    }

    /// For lists, which must not fail as a whole over one user whose profile the vault has lost.
    pub(crate) async fn listed_user(&self, id: UserId) -> Result<UserView> {
        match self.user(id).await {
            Err(refusal) if refusal.kind == Kind::NotFound => {
                let created_at = self.directory.read().users.get(home(), id).map(|user| user.created_at);
                let email = Email::parse(&format!("{id}@lost.invalid"))?;
                let profile = Profile { email, name: "A lost account".into(), timezone: "UTC".into() };
                Ok(UserView::new(id, profile, created_at.unwrap_or_default()))
            }
            found => found,
        }
    }

    /// Every user of the install.
    pub async fn users(&self, paging: Paging) -> Result<Page<UserView>> {
        self.directory.fresh().await?;
        let page =
            paging.over(self.directory.read().users.of_org(home()), |user| user.id)?.map(|user| user.id);
        let items = try_join_all(page.items.iter().map(|id| self.listed_user(*id))).await?;
        Ok(Page { items, has_more: page.has_more })
    }

    /// A blank name becomes the first part of the address.
    pub async fn create_user(&self, origin: &Origin, email: &str, name: &str) -> Result<UserView> {
        let mut problems = Problems::default();
        let email = Email::parse(email)?;
        let name = person_name(if name.trim().is_empty() { email.local_part() } else { name }, &mut problems);
        problems.finish()?;
        let (id, claim) = (UserId::generate(), self.email_claim(&email).await?);
        let profile = Profile { email, name, timezone: "UTC".into() };
        let secret = self.vault.put(home(), id.uuid(), &profile).await?;
        let create = |tx: Tx| async move {
            let claim = tx.load::<Claim>(home(), claim).await?;
            if claim.state.holder.is_some() {
                return Err(
                    Refusal::conflict("email_taken", "This address has an account already.").at("email")
                );
            }
            tx.stage(&claim, vec![ClaimEvent::Taken { holder: id.uuid() }]);
            Ok(tx.stage(&Loaded::<User>::new(home(), id), vec![UserEvent::Created { profile: secret }]))
        };
        let user = self.store_profile(origin, secret, create).await?;
        Ok(UserView::new(id, profile, user.state.created_at))
    }

    pub async fn update_profile(&self, person: &Person, changes: &ProfileChanges) -> Result<UserView> {
        let UserView { id, email, name, timezone, .. } = self.user(person.user).await?;
        let mut problems = Problems::default();
        let name = changes.name.as_deref().map_or(name, |typed| person_name(typed, &mut problems));
        let timezone = zone_name(changes.timezone.as_deref().unwrap_or(&timezone)).unwrap_or_else(|| {
            problems.add("invalid_timezone", "timezone", "Name a time zone, such as Europe/Paris.");
            timezone
        });
        problems.finish()?;
        let profile = Profile { email, name, timezone };
        let secret = self.vault.put(home(), id.uuid(), &profile).await?;
        let update = |tx: Tx| async move {
            Ok(tx.stage(&load_user(&tx, id).await?, vec![UserEvent::Updated { profile: secret }]))
        };
        let user = self.store_profile(&person.origin(), secret, update).await?;
        Ok(UserView::new(id, profile, user.state.created_at))
    }

    async fn store_profile<F: Future<Output = Result<Loaded<User>>>>(
        &self,
        origin: &Origin,
        secret: SecretId,
        decide: impl FnMut(Tx) -> F,
    ) -> Result<Loaded<User>> {
        let stored = self.log.transact(origin, decide).await;
        let stored = stored.map(|committed| Written { object: committed.value, replayed: false });
        self.discard_unused(home(), [secret], &stored).await;
        Ok(stored?.object)
    }

    pub async fn erase_own_account(&self, person: &Person) -> Result<()> {
        person.require_full_account()?;
        person.require_recent_authentication()?;
        self.erase_user(&person.origin(), person.user).await
    }

    /// Ends their memberships, frees their address, and has the Agenda destroy what the vault holds of
    /// them. The last owner of an org is refused.
    pub async fn erase_user(&self, origin: &Origin, id: UserId) -> Result<()> {
        let claim = self.email_claim(&self.user(id).await?.email).await?;
        let erase = |tx: Tx| async move {
            let user = load_user(&tx, id).await?;
            self.directory.fresh().await?;
            for membership in self.memberships(id) {
                self.assign_role(&tx, membership.org, id, |_| Ok(None)).await.map_err(|refusal| {
                    if refusal.code() != "last_owner" {
                        return refusal;
                    }
                    let name = membership.name;
                    let cause = format!(
                        "This account is the last owner of {name}. Add another owner, or delete that org."
                    );
                    Refusal::conflict("last_owner", cause)
                })?;
            }
            tx.stage(&tx.load::<Claim>(home(), claim).await?, vec![ClaimEvent::Released]);
            tx.stage(&user, vec![UserEvent::Erased]);
            Ok(())
        };
        self.log.transact(origin, erase).await.map(drop)
    }

    pub(crate) async fn erase_user_secrets(&self, job: Job) -> Result<()> {
        let user = self.log.load::<User>(home(), job.id.into()).await?;
        if user.exists() && user.state.profile.is_none() {
            self.forget_user(user.id).await?;
        }
        self.erase_retired::<User>(job).await
    }

    /// Destroys what other modules keep of an erased user. It is repeated until it succeeds.
    async fn forget_user(&self, user: UserId) -> Result<()> {
        self.vault.erase_record(home(), &credentials_record(user)).await
    }

    /// What to call someone who acted in the caller's org.
    pub async fn actor_name(&self, caller: &Caller, actor: Actor) -> Result<String> {
        Ok(match actor {
            Actor::User(id) => {
                self.known_user(id).await?.map_or_else(|| "An erased user".into(), |user| user.name)
            }
            Actor::Key(id) => match self.directory.read().keys.get(caller.org, id) {
                Some(key) => format!("API key “{}”", key.name),
                None => "An API key".into(),
            },
            Actor::System => "Crier".into(),
            _ => "The operator".into(),
        })
    }
}
