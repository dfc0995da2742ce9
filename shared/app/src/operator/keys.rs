//! Operator keys.

use crier_domain::brands::checked_name;
use crier_domain::ids::{OperatorKeyId, RequestId};
use crier_domain::keys::{ApiKey, Token};
use crier_domain::operators::{OperatorKey, OperatorKeyEvent};
use crier_domain::paging::{Page, Paging};
use crier_domain::{Actor, Problems, Refusal, Time};
use crier_log::{Loaded, Tx};
use serde::{Deserialize, Serialize};

use crate::caller::unauthenticated;
use crate::writing::Object;
use crate::{App, Caller, Deleted, Result};

const MAX_KEYS: usize = 10_000;

impl Object for OperatorKey {
    const NOUN: &'static str = "operator key";
}

#[derive(Debug, Default, Deserialize, utoipa::ToSchema)]
#[serde(deny_unknown_fields)]
pub struct OperatorKeyRequest {
    #[serde(default)]
    #[schema(required)]
    pub name: String,
}

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = OperatorKey)]
pub struct OperatorKeyView {
    pub id: OperatorKeyId,
    pub object: &'static str,
    pub name: String,
    /// Its prefix and last four characters.
    pub hint: String,
    /// Shown only when the key is made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    pub revoked_at: Option<Time>,
    pub created_at: Time,
}

impl OperatorKeyView {
    fn new(id: OperatorKeyId, key: OperatorKey) -> Self {
        let OperatorKey { name, hint, revoked_at, created_at, .. } = key;
        Self { id, object: "operator_key", name, hint, secret: None, revoked_at, created_at }
    }
}

impl App {
    /// Waits for the Directory to reach the log's end first, so a revocation counts at once everywhere.
    pub async fn authenticate_operator(
        &self,
        token: &str,
        request: RequestId,
        traceparent: Option<String>,
    ) -> Result<Caller> {
        let wrong_kind = "This needs an operator key, from `crier admin operator-keys create`. It begins `crier_op_`; check that all of it was sent.";
        let token = Token::parse(token).filter(Token::is_for_operator);
        let digest = token.ok_or_else(|| unauthenticated("invalid_api_key", wrong_kind))?.digest();
        let log_end = self.log.end().await?;
        self.directory.reach(log_end).await?;

        let directory = self.directory.read();
        let key =
            directory.operator_keys.in_group(ApiKey::group_of(&digest)).find(|key| key.digest == digest);
        let key = key.ok_or_else(|| unauthenticated("invalid_api_key", "This install has no such key."))?;
        if key.revoked_at.is_some() {
            return Err(unauthenticated("api_key_revoked", "This operator key has been revoked."));
        }
        let actor = Actor::OperatorKey(key.id);
        let mut caller = Caller { identity: actor, log_end: Some(log_end), ..Caller::of_install() };
        (caller.origin.actor, caller.origin.request, caller.origin.traceparent) =
            (actor, Some(request), traceparent);
        Ok(caller)
    }

    pub async fn operator_keys(&self, caller: &Caller, paging: Paging) -> Result<Page<OperatorKeyView>> {
        self.admit_operator(caller).await?;
        Ok(paging
            .over(caller.all(&self.directory.read().operator_keys), |key| key.id)?
            .map(|key| OperatorKeyView::new(key.id, key.state.clone())))
    }

    pub async fn create_operator_key(
        &self,
        caller: &Caller,
        request: OperatorKeyRequest,
    ) -> Result<OperatorKeyView> {
        self.admit_operator(caller).await?;
        let id = caller.new_id();
        if let Some(earlier) = self.created_earlier::<OperatorKey>(caller, id).await? {
            earlier.once(id)?;
        }
        let mut problems = Problems::default();
        let name = checked_name("name", &request.name, &mut problems);
        problems.finish()?;

        let token = Token::for_operator(&mut rand::rng());
        let created = OperatorKeyEvent::Created { name, digest: token.digest(), hint: token.hint() };
        let create =
            |tx: Tx, key: Loaded<OperatorKey>| std::future::ready(Ok(tx.stage(&key, vec![created.clone()])));
        let key = self
            .create_within(caller, |directory| &directory.operator_keys, MAX_KEYS, id, create)
            .await?
            .once(id)?
            .state()?;
        Ok(OperatorKeyView { secret: Some(token.expose()), ..OperatorKeyView::new(id, key) })
    }

    /// The key stays in the list, so that the audit log's entries can be traced to it.
    pub async fn revoke_operator_key(&self, caller: &Caller, id: OperatorKeyId) -> Result<Deleted> {
        self.admit_operator(caller).await?;
        if caller.origin.actor == Actor::OperatorKey(id) {
            let cause = "A key cannot revoke itself. Use another, or `crier admin operator-keys revoke`.";
            return Err(Refusal::conflict("own_key", cause));
        }
        let revoke = |key: &OperatorKey, _| {
            Ok(Vec::from_iter(key.revoked_at.is_none().then_some(OperatorKeyEvent::Revoked)))
        };
        self.decide(caller, id, revoke).await?;
        Ok(Deleted::of::<OperatorKey>(id))
    }
}
