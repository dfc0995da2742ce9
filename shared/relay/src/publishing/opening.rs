//! From a payload to the message in it. Nothing is spent here.

use std::collections::HashMap;
use std::sync::Arc;

use crier_adapters::rpc::{Attachment, Message};
use crier_domain::Time;
use crier_domain::ids::Uuid;
use crier_domain::relay::hashing::Hasher;
use crier_domain::relay::key_use::KeyUseId;
use crier_domain::relay::manifest::{Category, Protocol};
use crier_domain::relay::publication::Reason;
use crier_domain::relay::submission::Arrival;
use crier_relay_wire::{Content, Error, Header, Layout, Payload, offline};
use zeroize::Zeroizing;

use crate::accounts::{AccountId, Keyring, Platform};
use crate::identity::IdentityKeys;
use crate::{Relay, Result};

/// The adapter that sends email for those who have no linked account.
const OFFLINE_ADAPTER: &str = "rmail";

pub struct Opened {
    pub platform: Platform,
    pub account: Option<AccountId>,
    pub key: KeyUseId,
    /// A digest of the ciphertext. The header is left out, since anyone can change that.
    pub payload: Uuid,
    pub message: Message,
}

pub struct Unopened {
    pub reason: Reason,
    pub platform: Option<String>,
}

impl From<Reason> for Unopened {
    fn from(reason: Reason) -> Self {
        Self { reason, platform: None }
    }
}

/// The keys for some headers, read ahead so that trying payloads takes no I/O.
pub struct Opener {
    identity: Arc<IdentityKeys>,
    hasher: Hasher,
    keyrings: HashMap<u32, Option<Keyring>>,
    offline_refusal: Option<Reason>,
}

impl Relay {
    pub(super) async fn opener(&self, arrival: &Arrival, headers: impl AsRef<[Header]>) -> Result<Opener> {
        let mut keyrings = HashMap::new();
        for header in headers.as_ref() {
            if let Some(token_id) = header.token_id.filter(|id| !keyrings.contains_key(id)) {
                keyrings.insert(
                    token_id,
                    self.keyring(self.hasher.account(token_id)).await?.map(|found| found.value),
                );
            }
        }
        let (identity, hasher) = (self.known_identity_keys().await?, self.hasher.clone());
        Ok(Opener { identity, hasher, keyrings, offline_refusal: arrival.offline_refusal })
    }
}

fn reason_of(error: Error) -> Reason {
    match error {
        Error::Inauthentic | Error::WeakKey => Reason::TokenVerificationFailed,
        _ => Reason::PayloadMalformed,
    }
}

impl Opener {
    pub fn open(&self, payload: &Payload) -> Result<Opened, Unopened> {
        let Some(token_id) = payload.header.token_id else { return self.open_offline(payload) };
        let keyring = self.keyrings.get(&token_id).and_then(Option::as_ref).ok_or(Reason::TokenNotFound)?;
        let key_id = payload.header.key_id;
        let mut reason = Reason::KeyUnavailable;
        for key in keyring.keys(key_id, Time::now()) {
            match key.slot(&self.identity).and_then(|slot| slot.open_content(&payload.ciphertext)) {
                Ok(plaintext) => {
                    let account = Some(self.hasher.account(token_id));
                    return self.read(payload, keyring.platform.clone(), account, key.secret, plaintext);
                }
                Err(error) if keyring.has_current(key_id) => reason = reason_of(error),
                Err(_) => {}
            }
        }
        Err(Unopened { reason, platform: Some(keyring.platform.name.clone()) })
    }

    fn open_offline(&self, payload: &Payload) -> Result<Opened, Unopened> {
        self.offline_refusal.map_or(Ok(()), Err)?;
        let identity = self.identity.get(payload.header.key_id);
        let opened = offline::open(identity, &payload.ciphertext).map_err(reason_of)?;
        let platform =
            Platform { name: OFFLINE_ADAPTER.into(), protocol: Protocol::Pnba, category: Category::Email };
        self.read(payload, platform, None, &opened.throwaway.0, opened.plaintext)
    }

    fn read(
        &self,
        payload: &Payload,
        platform: Platform,
        account: Option<AccountId>,
        key: &[u8; 32],
        plaintext: Vec<u8>,
    ) -> Result<Opened, Unopened> {
        let layout = match platform.category {
            Category::Email | Category::Bridge => Layout::Email,
            Category::Message => Layout::Message,
            Category::Text => Layout::Text,
        };
        let plaintext = Zeroizing::new(plaintext);
        let Ok(content) = Content::decode(layout, &plaintext, payload.header.attachment_length) else {
            return Err(Unopened { reason: Reason::PayloadMalformed, platform: Some(platform.name) });
        };
        let message = Message {
            body: content.body.into(),
            recipient: content.recipient.map(Into::into),
            subject: content.subject.map(Into::into),
            attachments: attachment(content.attachment).into_iter().collect(),
        };
        let (key, payload) = (self.hasher.key_use(key), self.hasher.payload(key, &payload.ciphertext));
        Ok(Opened { platform, account, key, payload, message })
    }
}

/// The wire gives it no name or type.
fn attachment(data: &[u8]) -> Option<Attachment> {
    let mimetype = infer::get(data).map_or("application/octet-stream", |kind| kind.mime_type());
    let subtype = mimetype.rsplit('/').next()?;
    let filename = format!("{:032x}.{subtype}", rand::random::<u128>());
    (!data.is_empty()).then(|| Attachment { data: data.into(), filename, mimetype: mimetype.into() })
}
