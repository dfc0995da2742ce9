//! Every name that the relay gives to a sender, an account, a key or a payload. Each is a keyed hash,
//! so the streams alone cannot be searched for a number or for an SMS.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::group::GroupId;
use super::key_use::KeyUseId;
use super::publication::Reason;
use super::submission::SubmissionId;
use crate::ids::Uuid;
use crate::time::DAY;
use crate::{Time, TypedId};

/// How many of one sender's payloads can be ahead of anyone else's, however many it has sent.
const LANES_PER_SENDER: u32 = 64;
const LANES_PER_PLATFORM: u128 = 128;

#[derive(Clone)]
pub struct Hasher(Hmac<Sha256>);

/// What stands for a sender's address. It is never stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sender(Uuid);

/// The keyed hash of a token id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct AccountId(Uuid);

impl From<Uuid> for AccountId {
    fn from(hash: Uuid) -> Self {
        Self(hash)
    }
}

impl AccountId {
    pub fn uuid(self) -> Uuid {
        self.0
    }
}

fn day(now: Time) -> [u8; 8] {
    (now.seconds() / DAY.as_secs() as i64).to_le_bytes()
}

impl Hasher {
    pub fn new(key: &[u8]) -> Self {
        Self(Hmac::new_from_slice(key).expect("HMAC takes a key of any length"))
    }

    fn hash(&self, purpose: &str, inputs: &[&[u8]]) -> Uuid {
        let mut mac = self.0.clone();
        for input in [purpose.as_bytes()].iter().chain(inputs) {
            mac.update(&(input.len() as u64).to_le_bytes());
            mac.update(input);
        }
        let digest = mac.finalize().into_bytes();
        Uuid::from_bytes(std::array::from_fn(|index| digest[index]))
    }

    pub fn sender(&self, address: &str) -> Sender {
        Sender(self.hash("sender", &[address.as_bytes()]))
    }

    pub fn sender_today(&self, sender: Sender, now: Time) -> Uuid {
        self.hash("sender today", &[sender.0.as_bytes(), &day(now)])
    }

    /// A token id is not proven until its payload opens, so junk that names someone else's account
    /// must wait in its own sender's lanes.
    pub fn sender_lane(&self, sender_today: Uuid, token_id: Option<u32>) -> Uuid {
        let lane = token_id.map_or(LANES_PER_SENDER, |id| id % LANES_PER_SENDER);
        self.hash("sender lane", &[sender_today.as_bytes(), &lane.to_le_bytes()])
    }

    /// Messages that wait for one adapter share these, so that they cannot take every place.
    pub fn platform_lane(&self, platform: &str, submission: SubmissionId) -> Uuid {
        let lane = submission.uuid().as_u128() % LANES_PER_PLATFORM;
        self.hash("platform lane", &[platform.as_bytes(), &lane.to_le_bytes()])
    }

    pub fn account_lane(&self, account: AccountId, now: Time) -> Uuid {
        self.hash("account lane", &[account.uuid().as_bytes(), &day(now)])
    }

    pub fn account(&self, token_id: u32) -> AccountId {
        self.hash("account", &[&token_id.to_le_bytes()]).into()
    }

    /// Copies of a frame share an id, unless the policy would refuse one and not the other.
    pub fn submission(&self, frame: &[u8], refusal: Option<Reason>) -> SubmissionId {
        self.hash("submission", &[frame, refusal.map_or("", <&str>::from).as_bytes()]).into()
    }

    pub fn group(&self, sender: Sender, session: u8) -> GroupId {
        GroupId::from_hash(self.hash("group", &[sender.0.as_bytes(), &[session]]))
    }

    pub fn segment(&self, group: GroupId, frame: &[u8]) -> u32 {
        self.hash("segment", &[group.uuid().as_bytes(), frame]).as_u128() as u32
    }

    /// `key` is the server's one-time secret, or an offline sender's throwaway key.
    pub fn key_use(&self, key: &[u8; 32]) -> KeyUseId {
        self.hash("key use", &[key]).into()
    }

    pub fn payload(&self, key: &[u8; 32], ciphertext: &[u8]) -> Uuid {
        self.hash("payload", &[key, ciphertext])
    }

    pub fn sync(&self, proof: &[u8], client_keys: &[u8]) -> Uuid {
        self.hash("sync", &[proof, client_keys])
    }

    pub fn nonce(&self, nonce: &[u8]) -> Uuid {
        self.hash("nonce", &[nonce])
    }
}
