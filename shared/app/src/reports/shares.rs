//! Links that show one report to anyone who has them.

use std::sync::Arc;

use crier_domain::Time;
use crier_domain::agenda::Job;
use crier_domain::days::Days;
use crier_domain::ids::{BrandId, OrgId};
use crier_domain::keys::Scope;
use crier_domain::paging::{Page, Paging};
use crier_domain::reports::{Share, ShareEvent, ShareId};
use crier_log::{Loaded, Tx};
use quick_cache::sync::Cache;

use super::links::dead;
use super::{Report, ReportQuery};
use crate::writing::Object;
use crate::{App, Caller, Result};

const MAX_SHARES: usize = 20_000;
const PATH: &str = "/shared";
const FRESH_FOR_SECONDS: i64 = 10;

/// However often strangers open a link, its report is worked out only once in a while.
pub(crate) struct SharedReports(Cache<(ShareId, i64), Arc<Report>>);

impl Default for SharedReports {
    fn default() -> Self {
        Self(Cache::new(256))
    }
}

impl Object for Share {
    const NOUN: &'static str = "share link";

    fn brand(&self, _: ShareId) -> Option<BrandId> {
        Some(self.brand)
    }

    fn is_deleted(&self) -> bool {
        self.ended
    }
}

#[derive(Debug)]
pub struct ShareView {
    pub id: ShareId,
    pub days: Days,
    pub url: String,
    /// Whether it was made for the monthly email.
    pub mailed: bool,
    pub expires_at: Time,
}

impl App {
    /// Whoever sends a report outside must be allowed to see all of it.
    pub(super) async fn admit_to_sharing(&self, caller: &Caller) -> Result<()> {
        self.admit(caller, Scope::BrandsWrite).await?;
        [Scope::PostsRead, Scope::AdsRead, Scope::NewslettersRead]
            .into_iter()
            .try_for_each(|it| caller.require(it))
    }

    pub(super) async fn share_link(&self, org: OrgId, id: ShareId) -> Result<String> {
        self.signed_link(org, PATH, &id.to_string()).await
    }

    /// Gives the link.
    pub async fn share_report(&self, caller: &Caller, query: &ReportQuery) -> Result<String> {
        self.admit_to_sharing(caller).await?;
        let (brand, days) = self.report_subject(caller, query)?;
        let id = caller.new_id();
        let link = self.share_link(caller.org, id).await?;
        let create = |tx: Tx, share: Loaded<Share>| {
            std::future::ready(Ok(
                tx.stage(&share, Share::create(caller.mode(), brand.id, days, false, tx.now()))
            ))
        };
        self.create_within(caller, |directory| &directory.report_shares, MAX_SHARES, id, create)
            .await
            .map(|_| link)
    }

    /// Those of the brand that work.
    pub async fn report_shares(
        &self,
        caller: &Caller,
        brand: BrandId,
        paging: Paging,
    ) -> Result<Page<ShareView>> {
        self.admit_to_sharing(caller).await?;
        let page = {
            let directory = self.directory.read();
            let shares = caller.all(&directory.report_shares).filter(|share| share.state.brand == brand);
            paging.over(shares.filter(|share| share.is_open(Time::now())).cloned(), |share| share.id)?
        };
        let mut items = Vec::new();
        for share in page.items {
            let (id, url) = (share.id, self.share_link(caller.org, share.id).await?);
            items.push(ShareView {
                id,
                days: share.days,
                url,
                mailed: share.mailed,
                expires_at: share.expires_at,
            });
        }
        Ok(Page { items, has_more: page.has_more })
    }

    /// Gives the link's brand.
    pub async fn revoke_report_share(&self, caller: &Caller, id: ShareId) -> Result<BrandId> {
        self.admit_to_sharing(caller).await?;
        let revoke = |_: &Share, _| Ok(vec![ShareEvent::Revoked]);
        Ok(self.decide(&caller.even_if_read_only(), id, revoke).await?.object.state::<Share>()?.brand)
    }

    /// The report as it stands now.
    pub async fn shared_report(&self, token: &str) -> Result<Arc<Report>> {
        let (org, claim) = self.open_link(PATH, token).await?;
        let id: ShareId = claim.parse().map_err(|_| dead())?;
        if self.is_out_of_reach(org).await? {
            return Err(dead());
        }
        let share = self.directory.read().report_shares.get(org, id).cloned();
        let share = share.filter(|share| share.is_open(Time::now())).ok_or_else(dead)?;
        let brand = self.directory.read().brands.get(org, share.state.brand).cloned().ok_or_else(dead)?;
        let caller = Caller::operator(org, share.state.mode);
        let write = async { self.write_report(&caller, &brand, share.days).await.map(Arc::new) };
        self.shared_reports
            .0
            .get_or_insert_async(&(id, Time::now().seconds() / FRESH_FOR_SECONDS), write)
            .await
    }

    pub(crate) async fn expire_report_share(&self, job: Job) -> Result<()> {
        self.report(job.org, job.id.into(), move |share: &Share, now| share.expire(job.time(now)))
            .await
            .map(drop)
    }
}
