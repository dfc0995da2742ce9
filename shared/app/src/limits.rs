//! Holding an org to the limits that its operator has set.

use crier_domain::TypedId;
use crier_domain::claims::{Claim, ClaimEvent};
use crier_domain::ids::{OrgId, UserId};
use crier_domain::limits::Limited;
use crier_domain::members::MemberId;
use crier_log::{Turn, Tx};

use crate::{App, Caller, Result};

/// One request's place in the queue for a limit. Where no limit is set it is empty, and does nothing.
#[derive(Default)]
pub(crate) struct Quota<'a>(Option<(&'a App, OrgId, Limited, Turn)>);

impl App {
    /// Keep it until the write is over.
    pub(crate) async fn quota(&self, org: OrgId, what: Limited) -> Quota<'_> {
        if self.directory.read().limit(org, what).is_none() {
            return Quota::default();
        }
        Quota(Some((self, org, what, self.log.turn::<Claim>(org, what.claim(org)).await)))
    }

    /// For joining without an invitation. A member has a seat already.
    pub(crate) async fn seat_for(&self, org: OrgId, user: UserId) -> Result<Quota<'_>> {
        self.directory.fresh().await?;
        let is_member = self.directory.read().members.get(org, MemberId::of(org, user)).is_some();
        Ok(if is_member { Quota::default() } else { self.quota(org, Limited::Members).await })
    }

    /// For what is limited in live mode only.
    pub(crate) async fn live_quota(&self, caller: &Caller, what: Limited) -> Quota<'_> {
        if caller.mode().is_live() { self.quota(caller.org, what).await } else { Quota::default() }
    }
}

impl Quota<'_> {
    /// Takes one, or refuses. The Directory has all that was taken up to the claim's last message, and the
    /// claim's guard shows that nothing was taken since.
    pub async fn take(&self, tx: &Tx) -> Result<()> {
        let Some(&(app, org, what, _)) = self.0.as_ref() else { return Ok(()) };
        let take = async move {
            let claim = tx.load::<Claim>(org, what.claim(org)).await?;
            app.directory.fresh().await?;
            app.directory.read().check_limit(org, what, tx.now())?;
            tx.stage(&claim, vec![ClaimEvent::Taken { holder: org.uuid() }]);
            Ok(())
        };
        // Boxed, so that its size is not paid by orgs without limits.
        Box::pin(take).await
    }
}
