//! Templates and their versions.

mod library;
mod requests;
mod view;

use std::sync::Arc;

use crier_domain::brands::checked_name;
use crier_domain::claims::{Claim, ClaimEvent};
use crier_domain::directory::Row;
use crier_domain::ids::BrandId;
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::templates::{
    Approval, Definition, Reference, Template, TemplateEvent, TemplateId, TemplateKind, Version,
    VersionEvent, checked_key, key_claim,
};
use crier_domain::{Problems, Refusal, TypedId};
use crier_log::{Loaded, Tx};
use futures::future::try_join_all;
pub(crate) use library::{Library, Ready};
pub use requests::{TemplateFilter, TemplateRequest, TemplateUpdate, VersionQuery};
pub use view::{TemplateView, VersionView};

use crate::writing::{Object, Stored};
use crate::{App, Caller, Deleted, Result, Written};

const MAX_TEMPLATES: usize = 10_000;
const MAX_VERSIONS: u32 = 10_000;

impl Object for Template {
    const NOUN: &'static str = "template";

    fn brand(&self, _: TemplateId) -> Option<BrandId> {
        Some(self.brand)
    }

    fn is_deleted(&self) -> bool {
        self.deleted
    }
}

impl App {
    /// The brand's template that `typed` names, and the version that it asks for.
    pub(crate) fn find_template(
        &self,
        caller: &Caller,
        brand: BrandId,
        typed: &str,
        kind: TemplateKind,
    ) -> Result<(Arc<Row<Template>>, u32)> {
        let Reference { key, id, version } = Reference::parse(typed)?;
        let templates = &self.directory.read().templates;
        let by_id = id.and_then(|id| templates.get(caller.org, id)).filter(|row| row.state.brand == brand);
        let template = by_id.or_else(|| templates.in_group(key_claim(caller.org, brand, &key).uuid()).last());
        let template = template.ok_or_else(|| Refusal::not_found("template", &key).at("template"))?;
        template.check_kind(kind)?;
        Ok((template.clone(), version_of(template, version).map_err(|refusal| refusal.at("template"))?))
    }

    pub async fn template(
        &self,
        caller: &Caller,
        id: TemplateId,
        query: VersionQuery,
    ) -> Result<TemplateView> {
        self.admit(caller, Scope::TemplatesRead).await?;
        let template = caller.find(&self.directory.read().templates, id)?;
        let version = version_of(&template, query.number()?).map_err(|refusal| refusal.at("version"))?;
        self.template_view(caller.org, id, &template, version).await
    }

    pub async fn templates(
        &self,
        caller: &Caller,
        filter: TemplateFilter,
        paging: Paging,
    ) -> Result<Page<TemplateView>> {
        self.admit(caller, Scope::TemplatesRead).await?;
        let brand = self.brand_filter(caller, filter.brand.as_deref())?;
        let is_wanted = |row: &&Arc<Row<Template>>| {
            brand.is_none_or(|brand| row.state.brand == brand)
                && filter.key.as_ref().is_none_or(|key| key.trim().eq_ignore_ascii_case(&row.key))
        };
        let page = paging
            .over(caller.all(&self.directory.read().templates).filter(is_wanted).cloned(), |row| row.id)?;
        let views: Vec<_> = page
            .items
            .iter()
            .map(|row| self.template_view(row.org, row.id, row, row.latest_version))
            .collect();
        Ok(Page { items: try_join_all(views).await?, has_more: page.has_more })
    }

    pub async fn template_versions(
        &self,
        caller: &Caller,
        id: TemplateId,
        paging: Paging,
    ) -> Result<Page<VersionView>> {
        self.admit(caller, Scope::TemplatesRead).await?;
        let latest = caller.find(&self.directory.read().templates, id)?.latest_version;
        let page = paging.over(1..=latest, |number| id.version(*number))?;
        let views: Vec<_> =
            page.items.iter().map(|number| self.version_view(caller.org, id, *number)).collect();
        Ok(Page { items: try_join_all(views).await?, has_more: page.has_more })
    }

    pub async fn create_template(
        &self,
        caller: &Caller,
        request: TemplateRequest,
    ) -> Result<Written<TemplateView>> {
        self.admit(caller, Scope::TemplatesWrite).await?;
        let id = caller.new_id();
        if let Some(earlier) = self.created_earlier::<Template>(caller, id).await? {
            return self.show_template(earlier).await;
        }
        let brand = self.find_brand(caller, &request.brand)?.id;
        let approval = request.approval.unwrap_or_default();
        check_approver(caller, Approval::Inherit, approval)?;

        let mut problems = Problems::default();
        let key = &checked_key(&request.key, &mut problems);
        let name = &request
            .name
            .as_ref()
            .map_or_else(|| key.clone(), |name| checked_name("name", name, &mut problems));
        let (kind, definition) = (request.kind, &request.into_definition());
        problems.keep(definition.check_kind(kind))?;
        problems.keep(self.templates.check(definition.clone()).await)?;
        problems.finish()?;

        let create = |tx: Tx, template: Loaded<Template>| async move {
            let claim = tx.load::<Claim>(caller.org, key_claim(caller.org, brand, key)).await?;
            if claim.state.holder.is_some() {
                let cause =
                    format!("The brand has a template `{key}`. Add a version to it, or choose another key.");
                return Err(Refusal::conflict("template_key_taken", cause).at("key"));
            }
            tx.stage(&claim, vec![ClaimEvent::Taken { holder: id.uuid() }]);
            let created =
                TemplateEvent::Created { brand, kind, key: key.clone(), name: name.clone(), approval };
            add_version(&tx, &tx.stage(&template, vec![created]), definition.clone())
        };
        self.show_template(
            self.create_within(caller, |directory| &directory.templates, MAX_TEMPLATES, id, create).await?,
        )
        .await
    }

    /// A change to anything but the name and the approval rule makes a new version.
    pub async fn update_template(
        &self,
        caller: &Caller,
        id: TemplateId,
        update: TemplateUpdate,
    ) -> Result<Written<TemplateView>> {
        self.admit(caller, Scope::TemplatesWrite).await?;
        let update = &update;
        let change = |tx: Tx, template: Loaded<Template>| async move {
            let before = &template.state;
            let approval = update.approval.unwrap_or(before.approval);
            check_approver(caller, before.approval, approval)?;
            let mut problems = Problems::default();
            let name = update
                .name
                .as_ref()
                .map_or_else(|| before.name.clone(), |name| checked_name("name", name, &mut problems));
            let (latest, _) = self.definition(caller.org, id, before.latest_version).await?;
            let definition = Some(update.over(&latest)).filter(|definition| *definition != latest);
            if let Some(definition) = &definition {
                check_author(caller, approval)?;
                problems.keep(definition.check_kind(before.kind))?;
                problems.keep(self.templates.check(definition.clone()).await)?;
            }
            problems.finish()?;

            let is_changed = (&name, approval) != (&before.name, before.approval);
            let template = tx.stage(
                &template,
                Vec::from_iter(is_changed.then_some(TemplateEvent::Updated { name, approval })),
            );
            match definition {
                Some(definition) => add_version(&tx, &template, definition),
                None => Ok(template),
            }
        };
        self.show_template(self.change(caller, id, change).await?).await
    }

    /// The new version takes nothing over from the one before it.
    pub async fn create_template_version(
        &self,
        caller: &Caller,
        id: TemplateId,
        definition: Definition,
    ) -> Result<Written<TemplateView>> {
        self.admit(caller, Scope::TemplatesWrite).await?;
        definition.check_kind(caller.find(&self.directory.read().templates, id)?.kind)?;
        self.templates.check(definition.clone()).await?;
        let definition = &definition;
        let change = |tx: Tx, template: Loaded<Template>| async move {
            check_author(caller, template.state.approval)?;
            add_version(&tx, &template, definition.clone())
        };
        self.show_template(self.change(caller, id, change).await?).await
    }

    /// Its key is free again. Posts that were made from it keep their text.
    pub async fn delete_template(&self, caller: &Caller, id: TemplateId) -> Result<Deleted> {
        self.admit(caller, Scope::TemplatesWrite).await?;
        let delete = |tx: Tx, template: Loaded<Template>| async move {
            // Making it anew under the same key would otherwise loosen its rule.
            if template.state.approval == Approval::Required {
                check_approver(caller, Approval::Required, Approval::Inherit)?;
            }
            let claim = key_claim(caller.org, template.state.brand, &template.state.key);
            tx.stage(&tx.load::<Claim>(caller.org, claim).await?, vec![ClaimEvent::Released]);
            Ok(tx.stage(&template, vec![TemplateEvent::Deleted]))
        };
        self.change(caller, id, delete).await?;
        Ok(Deleted::of::<Template>(id))
    }

    async fn show_template(&self, stored: Stored) -> Result<Written<TemplateView>> {
        let view = self.template_at(&stored.object).await?;
        Ok(stored.map(|_| view))
    }
}

fn version_of(template: &Template, wanted: Option<u32>) -> Result<u32> {
    let version = wanted.unwrap_or(template.latest_version);
    if (1..=template.latest_version).contains(&version) {
        Ok(version)
    } else {
        Err(Refusal::not_found("template version", format_args!("{}@{version}", template.key)))
    }
}

fn check_approver(caller: &Caller, before: Approval, after: Approval) -> Result<()> {
    if before.takes_an_approver_to_become(after) {
        caller.require(Scope::PostsApprove).map_err(|refusal| refusal.at("approval"))?;
    }
    Ok(())
}

/// An exemption stands for the text that an approver saw. Whoever could rewrite that text could
/// publish anything unreviewed.
fn check_author(caller: &Caller, approval: Approval) -> Result<()> {
    if approval == Approval::NotRequired {
        caller.require(Scope::PostsApprove).map_err(|refusal| refusal.at("body"))?;
    }
    Ok(())
}

fn add_version(tx: &Tx, template: &Loaded<Template>, definition: Definition) -> Result<Loaded<Template>> {
    let version = template.state.latest_version + 1;
    if version > MAX_VERSIONS {
        return Err(Refusal::forbidden(
            "limit_reached",
            format!("A template can have at most {MAX_VERSIONS} versions."),
        ));
    }
    let subject = Loaded::<Version>::new(template.org, template.id.version(version));
    tx.stage(&subject, vec![VersionEvent::Defined(definition)]);
    Ok(tx.stage(template, vec![TemplateEvent::VersionCreated { version }]))
}
