//! Brands.

use std::sync::Arc;

use crier_domain::brands::{Brand, BrandEvent, Changes, Settings, slug_claim};
use crier_domain::claims::{Claim, ClaimEvent};
use crier_domain::directory::Row;
use crier_domain::ids::{BrandId, OrgId};
use crier_domain::keys::Scope;
use crier_domain::limits::Limited;
use crier_domain::newsletters::Theme;
use crier_domain::paging::{Page, Paging};
use crier_domain::{Record, Refusal, Time, TypedId};
use crier_log::{Loaded, Tx};
use serde::Serialize;

use crate::writing::Object;
use crate::{App, Caller, Result, Written};

const MAX_BRANDS: usize = 10_000;

impl Object for Brand {
    const NOUN: &'static str = "brand";

    fn brand(&self, id: BrandId) -> Option<BrandId> {
        Some(id)
    }
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Brand)]
pub struct BrandView {
    pub id: BrandId,
    pub object: &'static str,
    #[serde(flatten)]
    pub settings: Settings,
    pub email_theme: Theme,
    pub version: u64,
    pub created_at: Time,
}

impl BrandView {
    fn new(id: BrandId, version: u64, brand: &Brand) -> Self {
        let Brand { settings, email_theme, created_at } = brand.clone();
        Self { id, object: "brand", settings, email_theme, version, created_at }
    }

    fn of_row(row: &Arc<Row<Brand>>) -> Self {
        Self::new(row.id, row.version, row)
    }

    pub(crate) fn of(record: Arc<Record>) -> Result<Self> {
        Ok(Self::new(record.id.into(), record.version, &record.state()?))
    }
}

impl App {
    /// The brand with this id or slug.
    pub(crate) fn find_brand(&self, caller: &Caller, name: &str) -> Result<Arc<Row<Brand>>> {
        let name = name.trim();
        if name.is_empty() {
            return Err(Refusal::invalid("required", "brand", "Name a brand by its id or slug."));
        }
        let brands = &self.directory.read().brands;
        let by_slug =
            || Some(brands.in_group(slug_claim(caller.org, &name.to_lowercase()).uuid()).last()?.id);
        let brand = name.parse().ok().or_else(by_slug).and_then(|id| caller.find(brands, id).ok());
        brand.ok_or_else(|| Refusal::not_found("brand", name).at("brand"))
    }

    /// A list's `brand` filter. A key for one brand always has one.
    pub(crate) fn brand_filter(&self, caller: &Caller, name: Option<&str>) -> Result<Option<BrandId>> {
        Ok(name
            .map(|name| self.find_brand(caller, name))
            .transpose()?
            .map(|brand| brand.id)
            .or(caller.grant.brand))
    }

    pub async fn brand(&self, caller: &Caller, name: &str) -> Result<BrandView> {
        self.admit(caller, Scope::BrandsRead).await?;
        Ok(BrandView::of_row(&self.find_brand(caller, name)?))
    }

    pub async fn brands(&self, caller: &Caller, paging: Paging) -> Result<Page<BrandView>> {
        self.admit(caller, Scope::BrandsRead).await?;
        Ok(paging.over(caller.all(&self.directory.read().brands), |brand| brand.id)?.map(BrandView::of_row))
    }

    pub async fn create_brand(&self, caller: &Caller, changes: &Changes) -> Result<Written<BrandView>> {
        self.admit(caller, Scope::BrandsWrite).await?;
        caller.require_all_brands("make another")?;
        let id = caller.new_id();
        if let Some(earlier) = self.created_earlier::<Brand>(caller, id).await? {
            return earlier.try_map(BrandView::of);
        }
        let settings = &Settings::new(changes)?;
        let quota = &self.quota(caller.org, Limited::Brands).await;
        let create = |tx: Tx, brand: Loaded<Brand>| async move {
            quota.take(&tx).await?;
            claim_slug(&tx, caller.org, id, &settings.slug).await?;
            Ok(tx.stage(&brand, vec![BrandEvent::Created(settings.clone())]))
        };
        self.create_within(caller, |directory| &directory.brands, MAX_BRANDS, id, create)
            .await?
            .try_map(BrandView::of)
    }

    pub async fn update_brand(
        &self,
        caller: &Caller,
        name: &str,
        changes: &Changes,
    ) -> Result<Written<BrandView>> {
        self.admit(caller, Scope::BrandsWrite).await?;
        let id = self.find_brand(caller, name)?.id;
        let update = |tx: Tx, brand: Loaded<Brand>| async move {
            let (before, after) = (&brand.state.settings, brand.state.settings.changed(changes)?);
            if after.approval_policy < before.approval_policy {
                caller.require(Scope::PostsApprove).map_err(|refusal| refusal.at("approval_policy"))?;
            }
            if after.slug != before.slug {
                claim_slug(&tx, caller.org, id, &after.slug).await?;
                let old = tx.load::<Claim>(caller.org, slug_claim(caller.org, &before.slug)).await?;
                tx.stage(&old, vec![ClaimEvent::Released]);
            }
            Ok(tx.stage(&brand, Vec::from_iter((after != *before).then_some(BrandEvent::Updated(after)))))
        };
        self.change(caller, id, update).await?.try_map(BrandView::of)
    }
}

async fn claim_slug(tx: &Tx, org: OrgId, brand: BrandId, slug: &str) -> Result<()> {
    let claim = tx.load::<Claim>(org, slug_claim(org, slug)).await?;
    if claim.state.holder.is_some() {
        return Err(
            Refusal::conflict("slug_taken", format!("Another brand has the slug `{slug}`.")).at("slug")
        );
    }
    tx.stage(&claim, vec![ClaimEvent::Taken { holder: brand.uuid() }]);
    Ok(())
}
