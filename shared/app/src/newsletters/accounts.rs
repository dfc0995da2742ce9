//! The addresses that a brand sends newsletters from.

use std::sync::Arc;

use crier_domain::brands::checked_name;
use crier_domain::directory::Row;
use crier_domain::ids::BrandId;
use crier_domain::keys::Scope;
use crier_domain::newsletters::{
    Audience, MailAccount, MailAccountEvent, MailAccountId, MailConnectionId, Provider, Sender,
};
use crier_domain::paging::{Page, Paging};
use crier_domain::users::Email;
use crier_domain::{Problems, Record, Refusal, Time};
use crier_log::{Loaded, Tx};
use serde::{Deserialize, Serialize};

use super::line::Line;
use crate::{App, Caller, Deleted, Result, Written};

const MAX_ACCOUNTS: usize = 10_000;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = MailAccount)]
pub struct MailAccountView {
    pub id: MailAccountId,
    pub object: &'static str,
    pub livemode: bool,
    pub brand: BrandId,
    pub connection: MailConnectionId,
    pub provider: Provider,
    #[serde(flatten)]
    pub sender: Sender,
    pub default_audiences: Vec<Audience>,
    pub created_at: Time,
}

impl MailAccountView {
    fn new(id: MailAccountId, account: MailAccount) -> Self {
        let MailAccount { brand, connection, provider, sender, default_audiences, created_at, .. } = account;
        let livemode = provider.mode().is_live();
        Self {
            id,
            object: "mail_account",
            livemode,
            brand,
            connection,
            provider,
            sender,
            default_audiences,
            created_at,
        }
    }

    fn of_row(row: &Arc<Row<MailAccount>>) -> Self {
        Self::new(row.id, row.state.clone())
    }

    fn of(record: Arc<Record>) -> Result<Self> {
        Ok(Self::new(record.id.into(), record.state()?))
    }
}

#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MailAccountRequest {
    /// Its id or slug.
    #[schema(required)]
    pub brand: String,
    #[schema(required)]
    pub connection: Option<MailConnectionId>,
    /// The default is the brand's name.
    pub from_name: Option<String>,
    /// The provider must have verified it.
    #[schema(required)]
    pub from_email: String,
    pub reply_to: Option<String>,
    /// The ids of the audiences that an issue goes to unless it names others.
    pub default_audiences: Vec<String>,
}

/// The fields to set. Those left out stay as they are.
#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct MailAccountUpdate {
    pub from_name: Option<String>,
    pub from_email: Option<String>,
    /// An empty one clears it.
    pub reply_to: Option<String>,
    pub default_audiences: Option<Vec<String>>,
}

#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct MailAccountFilter {
    /// Its id or slug.
    pub brand: Option<String>,
}

impl App {
    pub async fn mail_account(&self, caller: &Caller, id: MailAccountId) -> Result<MailAccountView> {
        self.admit(caller, Scope::NewslettersRead).await?;
        Ok(MailAccountView::of_row(&caller.find(&self.directory.read().mail_accounts, id)?))
    }

    pub async fn mail_accounts(
        &self,
        caller: &Caller,
        filter: MailAccountFilter,
        paging: Paging,
    ) -> Result<Page<MailAccountView>> {
        self.admit(caller, Scope::NewslettersRead).await?;
        let brand = self.brand_filter(caller, filter.brand.as_deref())?;
        let directory = self.directory.read();
        let accounts = caller
            .all(&directory.mail_accounts)
            .filter(|row| brand.is_none_or(|brand| row.state.brand == brand));
        Ok(paging.over(accounts, |row| row.id)?.map(MailAccountView::of_row))
    }

    pub async fn account_audiences(&self, caller: &Caller, id: MailAccountId) -> Result<Vec<Audience>> {
        self.audiences_at(caller, self.mail_account(caller, id).await?.connection).await
    }

    pub async fn create_mail_account(
        &self,
        caller: &Caller,
        request: MailAccountRequest,
    ) -> Result<Written<MailAccountView>> {
        self.admit_to_connections(caller, Scope::ChannelsWrite).await?;
        let id = caller.new_id();
        if let Some(earlier) = self.created_earlier::<MailAccount>(caller, id).await? {
            return earlier.try_map(MailAccountView::of);
        }
        let brand = self.find_brand(caller, &request.brand)?;
        let unnamed = || Refusal::invalid("required", "connection", "Name a mail connection by its id.");
        let connection = request.connection.ok_or_else(unnamed)?;
        let provider =
            caller.find(&self.directory.read().mail_connections, connection).map(|row| row.provider);
        let provider = provider.map_err(|refusal| refusal.at("connection"))?;
        let update = MailAccountUpdate {
            from_name: request.from_name.or_else(|| Some(brand.settings.name.clone())),
            from_email: Some(request.from_email),
            reply_to: request.reply_to,
            default_audiences: Some(request.default_audiences),
        };
        let blank = MailAccount { connection, provider, ..MailAccount::default() };
        let (sender, default_audiences) = self.checked_account(caller, &blank, &update).await?;
        let created =
            &MailAccountEvent::Created { brand: brand.id, connection, provider, sender, default_audiences };
        let create = |tx: Tx, account: Loaded<MailAccount>| async move {
            Ok(tx.stage(&account, vec![created.clone()]))
        };
        self.create_within(caller, |directory| &directory.mail_accounts, MAX_ACCOUNTS, id, create)
            .await?
            .try_map(MailAccountView::of)
    }

    /// Issues that are scheduled keep the sender that they had.
    pub async fn update_mail_account(
        &self,
        caller: &Caller,
        id: MailAccountId,
        update: MailAccountUpdate,
    ) -> Result<Written<MailAccountView>> {
        self.admit(caller, Scope::ChannelsWrite).await?;
        let update = &update;
        let change = |tx: Tx, account: Loaded<MailAccount>| async move {
            let (sender, default_audiences) = self.checked_account(caller, &account.state, update).await?;
            let is_changed =
                sender != account.state.sender || default_audiences != account.state.default_audiences;
            let updated = is_changed.then_some(MailAccountEvent::Updated { sender, default_audiences });
            Ok(tx.stage(&account, Vec::from_iter(updated)))
        };
        self.change(caller, id, change).await?.try_map(MailAccountView::of)
    }

    async fn checked_account(
        &self,
        caller: &Caller,
        before: &MailAccount,
        update: &MailAccountUpdate,
    ) -> Result<(Sender, Vec<Audience>)> {
        let mut problems = Problems::default();
        let typed_name = update.from_name.as_ref().unwrap_or(&before.sender.from_name);
        let from_name = checked_name("from_name", typed_name, &mut problems);
        if from_name.contains(|letter: char| letter.is_control() || "\"<>\\{}".contains(letter)) {
            let rule = "`from_name` is one line, without `\"`, `<`, `>`, `\\`, `{` or `}`.";
            problems.add("invalid_value", "from_name", rule);
        }
        let mut address = |param: &str, typed: &str| {
            problems.keep(Email::parse(typed).map_err(|refusal| refusal.at(param)))
        };
        let from = address("from_email", update.from_email.as_ref().unwrap_or(&before.sender.from_email))?;
        let reply_to = match update.reply_to.as_ref().or(before.sender.reply_to.as_ref()) {
            Some(typed) if !typed.trim().is_empty() => {
                address("reply_to", typed)?.map(|address| address.to_string())
            }
            _ => None,
        };
        if let Some(from) = from.as_ref().filter(|from| from.as_str() != before.sender.from_email) {
            let line = Line::for_request(self, caller.org, before.connection).await?;
            if !line.answer(line.mailer.may_send_from(&line.briefly(), from).await).await? {
                let cause =
                    format!("The provider has not verified {from} as a sender. Verify it there first.");
                problems.add("sender_unverified", "from_email", cause);
            }
        }
        let audiences = match &update.default_audiences {
            Some(ids) => {
                problems.keep(self.named_audiences(caller, before, &[], ids, "default_audiences").await)?
            }
            None => Some(before.default_audiences.clone()),
        };
        problems.finish()?;
        let from_email = from.map(|from| from.to_string()).unwrap_or_default();
        Ok((Sender { from_name, from_email, reply_to }, audiences.unwrap_or_default()))
    }

    /// The provider is asked only about one that is neither the account's default nor `known`.
    pub(super) async fn named_audiences(
        &self,
        caller: &Caller,
        account: &MailAccount,
        known: &[Audience],
        ids: &[String],
        param: &str,
    ) -> Result<Vec<Audience>> {
        let most = account.provider.max_audiences();
        if ids.len() > most {
            let cause =
                format!("This provider sends to at most {most} at a time, and {} are chosen.", ids.len());
            return Err(Refusal::invalid("too_many", param, cause));
        }
        let mut offered = [known, &account.default_audiences[..]].concat();
        if !ids.iter().all(|id| offered.iter().any(|audience| audience.id == id.trim())) {
            offered = self.audiences_at(caller, account.connection).await?;
        }
        let (mut chosen, mut problems) = (Vec::new(), Problems::default());
        for (place, id) in ids.iter().enumerate() {
            match offered.iter().find(|audience| audience.id == id.trim()) {
                Some(audience) if chosen.contains(audience) => {}
                Some(audience) => chosen.push(audience.clone()),
                None => {
                    let cause =
                        format!("The provider has no audience `{}`.", crier_domain::text::truncate(id, 100));
                    problems.add("unknown_audience", format!("{param}[{place}]"), cause);
                }
            }
        }
        problems.finish().map(|()| chosen)
    }

    /// A delivery knows its connection and its sender, so one that slips past this check still goes out.
    pub async fn delete_mail_account(&self, caller: &Caller, id: MailAccountId) -> Result<Deleted> {
        self.admit(caller, Scope::ChannelsWrite).await?;
        caller.find(&self.directory.read().mail_accounts, id)?;
        if let Some(issue) = self.projected(caller).await?.newsletter_waiting_on(caller.org, id).await? {
            let cause = format!(
                "The newsletter `{issue}` is still to be sent from it. Cancel or unschedule that first."
            );
            return Err(Refusal::conflict("mail_account_in_use", cause));
        }
        self.decide(caller, id, |_: &MailAccount, _| Ok(vec![MailAccountEvent::Deleted])).await?;
        Ok(Deleted::of::<MailAccount>(id))
    }
}
