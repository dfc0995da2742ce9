//! Signing with an org's key, for links that stand in for a credential. Signatures outlive a change of
//! master key, and end with the org.

use crier_domain::Refusal;
use crier_domain::ids::OrgId;
use hmac::Mac;

use crate::Vault;

impl Vault {
    /// `statement` should say what it is for, so that it cannot be taken for another kind.
    pub async fn sign(&self, org: OrgId, statement: &[u8]) -> Result<[u8; 32], Refusal> {
        Ok(self.ensure_data_key(org).await?.signer().chain_update(statement).finalize().into_bytes().into())
    }

    /// Stores nothing, so `org` may come from a stranger.
    pub async fn verify(&self, org: OrgId, statement: &[u8], signature: &[u8]) -> Result<bool, Refusal> {
        let key = self.data_key(org).await?;
        Ok(key.is_some_and(|key| key.signer().chain_update(statement).verify_slice(signature).is_ok()))
    }
}
