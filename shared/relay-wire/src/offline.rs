//! Content from a sender with no linked account, sealed to an identity key alone.
//!
//! It resembles Noise IK but is not: the running hash is kept as 64 hex characters.

use chacha20poly1305::ChaCha20Poly1305 as ChaCha;
use data_encoding::HEXLOWER;
use sha2::{Digest, Sha256};

use crate::cipher::{Key, TAG_BYTES, ZERO_NONCE};
use crate::{Error, KeyPair, PublicKey, take};

const PROTOCOL: &[u8] = b"Noise_IK_25519_ChaChaPoly1305_SHA256";
const INFO: &[u8] = b"RelaySMS C2S DR v1";
const SEALED_KEY_BYTES: usize = 32 + TAG_BYTES;

#[derive(Debug, PartialEq)]
pub struct Opened {
    /// Used once and covered by the tag, so it names the payload however it is framed.
    pub throwaway: PublicKey,
    pub plaintext: Vec<u8>,
}

struct Handshake {
    hash: Vec<u8>,
    key: Key,
}

impl Handshake {
    fn start(identity: PublicKey, throwaway: PublicKey, shared: &[u8]) -> Result<Self, Error> {
        let first = mix(&[], PROTOCOL);
        Ok(Self {
            hash: mix(&mix(&first, &identity.0), &throwaway.0),
            key: Key::derive(&first, &[shared], INFO)?,
        })
    }

    fn finish(self, sealed_sender: &[u8], shared: &[u8]) -> Result<Self, Error> {
        Ok(Self {
            hash: mix(&self.hash, sealed_sender),
            key: Key::derive(self.key.bytes(), &[shared], INFO)?,
        })
    }

    fn seal(&self, plaintext: &[u8]) -> Result<Vec<u8>, Error> {
        self.key.seal::<ChaCha>(ZERO_NONCE, &self.hash, plaintext)
    }

    fn open(&self, ciphertext: &[u8]) -> Result<Vec<u8>, Error> {
        self.key.open::<ChaCha>(ZERO_NONCE, &self.hash, ciphertext)
    }
}

fn mix(hash: &[u8], data: &[u8]) -> Vec<u8> {
    HEXLOWER.encode(&Sha256::new_with_prefix(hash).chain_update(data).finalize()).into_bytes()
}

pub fn seal(
    identity: PublicKey,
    throwaway: KeyPair,
    sender: &KeyPair,
    plaintext: &[u8],
) -> Result<Vec<u8>, Error> {
    let handshake = Handshake::start(identity, throwaway.public(), throwaway.agree(identity)?.as_ref())?;
    let sealed_sender = handshake.seal(&sender.public().0)?;
    let body = handshake.finish(&sealed_sender, sender.agree(identity)?.as_ref())?.seal(plaintext)?;
    Ok([throwaway.public().0.as_slice(), &sealed_sender, &body].concat())
}

pub fn open(identity: &KeyPair, mut ciphertext: &[u8]) -> Result<Opened, Error> {
    let throwaway = PublicKey(take(&mut ciphertext, "throwaway key")?);
    let sealed_sender = take::<SEALED_KEY_BYTES>(&mut ciphertext, "sender's key")?;
    let handshake = Handshake::start(identity.public(), throwaway, identity.agree(throwaway)?.as_ref())?;
    let sender = PublicKey(take(&mut handshake.open(&sealed_sender)?.as_slice(), "sender's key")?);
    let plaintext = handshake.finish(&sealed_sender, identity.agree(sender)?.as_ref())?.open(ciphertext)?;
    Ok(Opened { throwaway, plaintext })
}
