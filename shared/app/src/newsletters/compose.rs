//! Turning a request into an issue's text and deliveries, and text into email.

use std::collections::HashMap;
use std::sync::Arc;

use crier_domain::brands::Brand;
use crier_domain::directory::Row;
use crier_domain::ids::{BrandId, OrgId};
use crier_domain::media::{Asset, Media, MediaId};
use crier_domain::newsletters::{
    Look, MAX_DELIVERIES, MailAccount, MailConnectionId, Mailing, NewDelivery, Newsletter, NewsletterId,
    Provider, Text,
};
use crier_domain::posts::TemplateUse;
use crier_domain::refusal::Kind;
use crier_domain::templates::TemplateKind;
use crier_domain::{Problems, Refusal};
use crier_email::{Email, Issue, Picture};
use futures::future::try_join_all;

use super::{DeliveryRequest, NewsletterUpdate};
use crate::{App, Caller, Result};

const MAX_PICTURES: usize = 50;
/// Rendering more than this could hold up the other requests on its thread.
const LONG_BODY_BYTES: usize = 8 << 10;

impl App {
    /// `text` with the words that `update` gives it, and the pictures that those show.
    pub(super) async fn reworded(
        &self,
        caller: &Caller,
        brand: &Row<Brand>,
        mut text: Text,
        update: &NewsletterUpdate,
        problems: &mut Problems,
    ) -> Result<(Text, Vec<Asset>)> {
        if update.template.is_some() && update.body.is_some() {
            return Err(Refusal::invalid(
                "template_and_body",
                "body",
                "Give `template` or `body`, not both.",
            ));
        }
        if update.template.is_some() || update.data.is_some() {
            self.fill_from_template(caller, brand, &mut text, update).await?;
        }
        let words = |text: &Text| [&text.subject, &text.preview_text, &text.body].map(String::clone);
        let before = words(&text);
        let fields = [&mut text.subject, &mut text.preview_text, &mut text.body];
        for (field, typed) in fields.into_iter().zip([&update.subject, &update.preview_text, &update.body]) {
            typed.iter().for_each(|typed| field.clone_from(typed));
        }
        text.tidy();
        text.rewritten |= text.template.is_some() && words(&text) != before;
        text.metadata = update.metadata.clone().unwrap_or(text.metadata);
        text.look = Look::of(brand);
        text.check(problems);
        problems.keep(crate::posts::simulation(&text.metadata))?;
        if caller.mode().is_live() && text.metadata.0.contains_key("simulate") {
            problems.add("wrong_mode", "metadata.simulate", "Only the sandbox simulates. Use a test key.");
        }

        text.media = if problems.is_empty() { crier_email::media_in(&text.body) } else { Vec::new() };
        if text.media.len() > MAX_PICTURES {
            let cause = format!("`body` shows {} pictures; the limit is {MAX_PICTURES}.", text.media.len());
            return Err(Refusal::invalid("too_many", "body", cause));
        }
        let mut assets = Vec::new();
        for &id in &text.media {
            assets.extend(problems.keep(self.picture_of(caller, brand.id, id, "body").await)?);
        }
        Ok((text, assets))
    }

    async fn fill_from_template(
        &self,
        caller: &Caller,
        brand: &Row<Brand>,
        text: &mut Text,
        update: &NewsletterUpdate,
    ) -> Result<()> {
        let mut used = match (&update.template, text.template.take()) {
            (Some(typed), earlier) => {
                let (template, version) =
                    self.find_template(caller, brand.id, typed, TemplateKind::Newsletter)?;
                let data = earlier.map(|earlier| earlier.data).unwrap_or_default();
                let (key, needs_approval) = (template.key.clone(), template.approval.verdict());
                TemplateUse { id: template.id, key, version, data, needs_approval }
            }
            (None, Some(earlier)) => earlier,
            (None, None) => {
                return Err(Refusal::invalid(
                    "data_without_template",
                    "data",
                    "`data` goes with `template`.",
                ));
            }
        };
        used.data = update.data.clone().map_or(Ok(used.data), TryInto::try_into)?;
        let ready = self.ready_template(caller.org, used.id, used.version).await?;
        [text.subject, text.preview_text, text.body] =
            self.templates.render_newsletter(ready, used.data.tree()?, brand.settings.zone()).await?;
        (text.template, text.rewritten) = (Some(used), false);
        text.tidy();
        Ok(())
    }

    pub(super) async fn picture_of(
        &self,
        caller: &Caller,
        brand: BrandId,
        id: MediaId,
        param: &str,
    ) -> Result<Asset> {
        let refuse = |code, cause: &str| Refusal::invalid(code, param, format!("The media `{id}` {cause}."));
        let media: Media = match self.read::<Media>(caller, id).await {
            Err(refusal) if refusal.kind == Kind::NotFound => {
                return Err(refuse("unknown_media", "does not exist"));
            }
            record => record?.state()?,
        };
        if media.brand != brand {
            Err(refuse("media_of_other_brand", "belongs to another brand"))
        } else if media.asset.file.format.is_video() {
            Err(refuse("video_unsupported", "is a video, which email cannot play"))
        } else {
            Ok(media.asset)
        }
    }

    pub(super) fn accounts_of(&self, caller: &Caller, brand: BrandId) -> Vec<Arc<Row<MailAccount>>> {
        caller
            .all(&self.directory.read().mail_accounts)
            .filter(|row| row.state.brand == brand)
            .cloned()
            .collect()
    }

    /// Sets the text's mailings, and gives their deliveries. `wanted` defaults to each of the brand's accounts.
    pub(super) async fn address(
        &self,
        caller: &Caller,
        (brand, id): (BrandId, NewsletterId),
        text: &mut Text,
        wanted: Option<&[DeliveryRequest]>,
        problems: &mut Problems,
    ) -> Result<Vec<NewDelivery>> {
        let accounts = self.accounts_of(caller, brand);
        let all: Vec<_> =
            accounts.iter().map(|row| DeliveryRequest { account: row.id, audiences: None }).collect();
        let (wanted, earlier) = (wanted.unwrap_or(&all), std::mem::take(&mut text.mailings));
        problems.limit_count("deliveries", wanted.len(), MAX_DELIVERIES);
        let mut deliveries: Vec<NewDelivery> = Vec::new();
        for (place, request) in wanted.iter().take(MAX_DELIVERIES).enumerate() {
            let [of_account, of_audiences] =
                ["account", "audiences"].map(|field| format!("deliveries[{place}].{field}"));
            let missing =
                || Refusal::not_found("mail account of this brand", request.account).at(&of_account);
            let account = accounts.iter().find(|row| row.id == request.account).ok_or_else(missing)?;
            if deliveries.iter().any(|delivery| delivery.account == account.id) {
                problems.add(
                    "account_repeated",
                    of_account,
                    format!("The account `{}` is named twice.", account.id),
                );
                continue;
            }
            let known = earlier
                .iter()
                .find(|mailing| mailing.account == account.id)
                .map(|mailing| &mailing.audiences[..]);
            let audiences = match &request.audiences {
                Some(ids) => {
                    let named =
                        self.named_audiences(caller, account, known.unwrap_or_default(), ids, &of_audiences);
                    problems.keep(named.await)?.unwrap_or_default()
                }
                None => account.default_audiences.clone(),
            };
            let beside = deliveries
                .iter()
                .zip(&text.mailings)
                .filter(|(other, _)| self.share_lists(caller.org, other.connection, account.connection));
            let mut taken = beside.flat_map(|(_, mailing)| &mailing.audiences);
            if let Some(twice) = taken.find(|taken| audiences.iter().any(|audience| audience.id == taken.id))
            {
                let cause = format!("Two accounts would both mail “{}”. Choose it for only one.", twice.name);
                problems.add("audience_repeated", of_audiences, cause);
            }
            let (connection, provider) = (account.connection, account.provider);
            deliveries.push(NewDelivery {
                id: id.delivery(account.id),
                account: account.id,
                connection,
                provider,
            });
            text.mailings.push(Mailing { account: account.id, sender: account.sender.clone(), audiences });
        }
        Ok(deliveries)
    }

    /// Whether an audience's id means the same list on both, as when one provider's account is connected twice.
    fn share_lists(&self, org: OrgId, one: MailConnectionId, other: MailConnectionId) -> bool {
        let directory = self.directory.read();
        let [first, second] = [one, other].map(|id| directory.mail_connections.get(org, id));
        let is_same_account = first.zip(second).is_some_and(|(first, second)| {
            first.provider != Provider::Sandbox
                && first.provider == second.provider
                && first.link.tenant == second.link.tenant
        });
        one == other || is_same_account
    }

    /// A draft's text takes its look and its senders from its brand and accounts as they are now.
    pub(super) async fn current_text(&self, org: OrgId, issue: &Newsletter, anchor: u64) -> Result<Text> {
        let mut text = Text::of(&*self.record_at(anchor).await?)?;
        if issue.is_draft() {
            let directory = self.directory.read();
            text.look = directory.brands.get(org, issue.brand).map_or(text.look, |brand| Look::of(brand));
            for mailing in &mut text.mailings {
                if let Some(account) = directory.mail_accounts.get(org, mailing.account) {
                    mailing.sender = account.sender.clone();
                }
            }
        }
        Ok(text)
    }

    pub(super) async fn email(
        &self,
        (org, id): (OrgId, NewsletterId),
        text: &Text,
        provider: Provider,
        is_campaign: bool,
    ) -> Result<Email> {
        let shown: Vec<_> =
            text.media.iter().chain(&text.look.theme.logo).map(|id| self.picture(org, *id)).collect();
        let pictures: HashMap<_, _> = try_join_all(shown).await?.into_iter().collect();
        let render = || crier_email::render(Issue { id, text, pictures: &pictures, provider, is_campaign });
        if text.body.len() > LONG_BODY_BYTES { tokio::task::block_in_place(render) } else { render() }
    }

    async fn picture(&self, org: OrgId, id: MediaId) -> Result<(MediaId, Picture)> {
        let Asset { file, alt, .. } = self.log.load::<Media>(org, id).await?.state.asset;
        Ok((
            id,
            Picture {
                url: self.lasting_link_to(org, id).await?,
                width: file.width,
                height: file.height,
                alt,
            },
        ))
    }
}
