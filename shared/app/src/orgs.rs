//! Orgs, which an operator makes.

use crier_domain::brands::checked_name;
use crier_domain::ids::OrgId;
use crier_domain::orgs::{Org, OrgEvent};
use crier_domain::{Mode, Problems, TypedId};
use crier_log::Tx;

use crate::{App, Caller, Result};

impl App {
    /// With the id of an org that exists, this changes nothing.
    pub async fn create_org(&self, name: &str, id: Option<OrgId>) -> Result<OrgId> {
        let mut problems = Problems::default();
        let name = &checked_name("name", name, &mut problems);
        problems.finish()?;
        let id = id.unwrap_or_else(OrgId::generate);
        let create = |tx: Tx| async move {
            let org = tx.load::<Org>(id, id).await?;
            if !org.exists() {
                tx.stage(&org, vec![OrgEvent::Created { name: name.clone() }]);
            }
            Ok(id)
        };
        Ok(self.log.transact(&Caller::operator(id, Mode::Live).origin, create).await?.value)
    }

    /// Each org's id and name, oldest first.
    pub async fn orgs(&self) -> Result<Vec<(OrgId, String)>> {
        self.directory.fresh().await?;
        let mut orgs: Vec<_> = self.directory.read().orgs.all().cloned().collect();
        orgs.sort_by_key(|org| org.created);
        Ok(orgs.iter().map(|org| (org.id, org.name.clone())).collect())
    }
}
