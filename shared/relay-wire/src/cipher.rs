//! The key derivation and the two ciphers that the four constructions share.

use aes_gcm::aead::consts::{U12, U32};
use aes_gcm::aead::{Aead, AeadCore, KeyInit, KeySizeUser, Payload};
use hkdf::HkdfExtract;
use sha2::Sha256;
use zeroize::Zeroizing;

use crate::Error;

pub const SALT: &[u8] = b"RelaySMS v1";
/// Safe only because each key seals one thing.
pub const ZERO_NONCE: [u8; 12] = [0; 12];
pub const TAG_BYTES: usize = 16;

pub trait Cipher: Aead + KeyInit + KeySizeUser<KeySize = U32> + AeadCore<NonceSize = U12> {}

impl Cipher for aes_gcm::Aes256Gcm {}
impl Cipher for chacha20poly1305::ChaCha20Poly1305 {}

pub struct Key(Zeroizing<[u8; 32]>);

impl Key {
    pub fn derive(salt: &[u8], secrets: &[&[u8]], info: &[u8]) -> Result<Self, Error> {
        let mut extract = HkdfExtract::<Sha256>::new(Some(salt));
        secrets.iter().for_each(|secret| extract.input_ikm(secret));
        let mut key = Zeroizing::new([0; 32]);
        let too_long = |_| Error::OverLimit { what: "derived key", limit: 255 * 32 };
        extract.finalize().1.expand(info, key.as_mut_slice()).map_err(too_long)?;
        Ok(Self(key))
    }

    pub fn bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub fn seal<C: Cipher>(&self, nonce: [u8; 12], aad: &[u8], msg: &[u8]) -> Result<Vec<u8>, Error> {
        let too_long = |_| Error::OverLimit { what: "plaintext", limit: u32::MAX as usize };
        C::new(self.bytes().into()).encrypt(&nonce.into(), Payload { msg, aad }).map_err(too_long)
    }

    pub fn open<C: Cipher>(&self, nonce: [u8; 12], aad: &[u8], msg: &[u8]) -> Result<Vec<u8>, Error> {
        if msg.len() < TAG_BYTES {
            return Err(Error::Truncated("ciphertext"));
        }
        let cipher = C::new(self.bytes().into());
        cipher.decrypt(&nonce.into(), Payload { msg, aad }).map_err(|_| Error::Inauthentic)
    }
}
