//! What an app keeps of a linked account.

use std::collections::BTreeMap;

use crier_relay_wire::{
    ATTACHMENT_SLOTS, Content, Header, KEY_COUNT, KeyPair, Layout, Payload, PublicKey, Slot,
};
use serde::{Deserialize, Serialize};

use crate::{Error, Result, texts};

/// It holds the account's secret and keys. A key that is used twice gives away both messages, so save
/// the account after each use and before sending what came of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub platform: String,
    pub by_phone: bool,
    pub cat_id: u32,
    pub identifier: String,
    pub token_id: u32,
    pub secret: Vec<u8>,
    pub(crate) keys: BTreeMap<u8, OneTimeKey>,
    pub next_session: u8,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OneTimeKey {
    own: [u8; 32],
    server: [u8; 32],
    identity: [u8; 32],
}

/// The app's half of 256 new keys.
#[derive(Clone)]
pub struct Pool(Vec<KeyPair>);

#[derive(Clone)]
pub struct Proof {
    pub token_id: u32,
    pub key_id: u8,
    pub sealed: Vec<u8>,
}

impl Pool {
    pub fn generate() -> Self {
        Self((0..KEY_COUNT).map(|_| KeyPair::generate(&mut rand::rng())).collect())
    }

    pub fn public_keys(&self) -> Vec<crier_proto::PublicKey> {
        let numbered = self.0.iter().zip(0..);
        numbered
            .map(|(pair, key_id)| crier_proto::PublicKey { key_id, public_key: pair.public().0.into() })
            .collect()
    }

    pub(crate) fn pair_with(
        &self,
        server: &[crier_proto::PublicKey],
        identity: &[PublicKey],
    ) -> Result<BTreeMap<u8, OneTimeKey>> {
        let pair = |key: &crier_proto::PublicKey| {
            let (id, server) = (u8::try_from(key.key_id).ok()?, key.public_key.as_slice().try_into().ok()?);
            let (own, identity) = (self.0.get(usize::from(id))?, identity.get(usize::from(id))?);
            Some((id, OneTimeKey { own: *own.secret(), server, identity: identity.0 }))
        };
        let keys = server.iter().map(pair).collect::<Option<BTreeMap<_, _>>>();
        keys.filter(|keys| keys.len() == KEY_COUNT).ok_or(Error::Reply("no list of 256 keys"))
    }
}

impl Account {
    pub fn keys_left(&self) -> usize {
        self.keys.len()
    }

    /// The SMS texts of a message.
    pub fn write(&mut self, content: &Content) -> Result<Vec<String>> {
        self.next_session = self.next_session.wrapping_add(1) % 128;
        texts(self.seal(content)?, self.next_session)
    }

    pub fn seal(&mut self, content: &Content) -> Result<Payload> {
        let (plaintext, attachment_length) = content.encode(self.layout())?;
        // The last key is kept for the proof that a sync needs.
        let key_id = match (self.keys.len(), attachment_length) {
            (0 | 1, _) => None,
            (_, 0) => self.keys.keys().next_back(),
            _ => self.keys.keys().next().filter(|id| **id < ATTACHMENT_SLOTS),
        };
        let key_id = *key_id.ok_or(Error::NoKeys)?;
        let header = Header { key_id, token_id: Some(self.token_id), attachment_length };
        Ok(Payload { header, ciphertext: self.take(key_id)?.seal_content(&plaintext)? })
    }

    pub fn prove(&mut self) -> Result<Proof> {
        let key_id = *self.keys.keys().next_back().ok_or(Error::NoKeys)?;
        // The last key stays until a sync succeeds. It only ever seals this same secret.
        let last = self.keys.get(&key_id).cloned().filter(|_| self.keys.len() == 1);
        let sealed = self.take(key_id)?.seal_token(&self.secret)?;
        self.keys.extend(last.map(|key| (key_id, key)));
        Ok(Proof { token_id: self.token_id, key_id, sealed })
    }

    pub fn layout(&self) -> Layout {
        match self.cat_id {
            1 => Layout::Message,
            2 => Layout::Text,
            _ => Layout::Email,
        }
    }

    pub(crate) fn take(&mut self, id: u8) -> Result<Slot> {
        let OneTimeKey { own, server, identity } = self.keys.remove(&id).ok_or(Error::NoKeys)?;
        Ok(Slot::of_client(id, PublicKey(identity), PublicKey(server), &KeyPair::from_secret(own))?)
    }
}
