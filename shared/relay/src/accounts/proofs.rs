//! What an app may do once it proves that it holds an account's secret.

use crier_domain::refusal::Kind;
use crier_domain::{Refusal, Time};
use crier_relay_wire::PublicKey;
use crier_vault::Revised;

use super::keyring::Pool;
use super::{ClientKeys, Keyring, MAX_TRIES, contended};
use crate::{Relay, Result};

pub struct Proof {
    pub token_id: u32,
    pub key_id: u32,
    /// The account's secret, sealed under that key.
    pub sealed: Vec<u8>,
}

/// An unknown account, a spent key and a wrong secret all look alike.
fn unproven() -> Refusal {
    Refusal::new(Kind::Unauthenticated, "invalid_proof", "The token could not be verified.")
}

impl Relay {
    /// Gives the server's half of 256 new keys. A lost reply can be retried with the same request, or
    /// with another key of the old pool.
    pub async fn sync_keys(&self, proof: Proof, keys: ClientKeys) -> Result<Vec<PublicKey>> {
        self.to_the_end(|relay| async move { relay.replace_pool(&proof, &keys).await }).await
    }

    async fn replace_pool(&self, proof: &Proof, keys: &ClientKeys) -> Result<Vec<PublicKey>> {
        let request = self.hasher.sync(&proof.sealed, keys.as_bytes());
        for _ in 0..MAX_TRIES {
            let Revised { name, revision, value: mut keyring } = self.keyring_for(proof).await?;
            if keyring.was_just_synced_by(request) {
                self.app.vault.erase_before(self.org, &name, revision).await?;
                return Ok(self.with_public_keys(keyring.current).await?.1);
            }
            let proved_by = self.verify(&keyring, proof).await?;
            let (fresh, server_keys) = self.with_public_keys(Pool::generate(keys)).await?;
            keyring.sync(proved_by, fresh, request, self.settings.key_grace, Time::now());
            if self.app.vault.write(self.org, &name, &keyring, revision).await? {
                return Ok(server_keys);
            }
        }
        Err(contended())
    }

    /// Succeeds whatever the platform answers.
    pub async fn revoke(&self, proof: Proof) -> Result<()> {
        let keyring = self.keyring_for(&proof).await?.value;
        self.verify(&keyring, &proof).await?;
        let account = self.hasher.account(proof.token_id);
        self.to_the_end(|relay| async move {
            let turn = relay.wait_for_turn(account).await?;
            let deleted = relay.delete_account(account, &keyring.platform).await;
            relay.end_turn(turn).await;
            deleted
        })
        .await
    }

    async fn keyring_for(&self, proof: &Proof) -> Result<Revised<Keyring>> {
        if proof.sealed.is_empty() {
            return Err(Refusal::new(Kind::Invalid, "missing_proof", "The envelope holds no token proof."));
        }
        self.keyring(self.hasher.account(proof.token_id)).await?.ok_or_else(unproven)
    }

    async fn verify(&self, keyring: &Keyring, proof: &Proof) -> Result<[u8; 32]> {
        let (identity, key_id) =
            (self.known_identity_keys().await?, proof.key_id.try_into().map_err(|_| unproven())?);
        keyring.verify(&identity, key_id, &proof.sealed, Time::now()).ok_or_else(unproven)
    }
}
