//! The sealed metadata of every gRPC call.

use aes_gcm::Aes256Gcm;

use crate::cipher::{Key, SALT};
use crate::{Error, KeyPair, PublicKey, short_length, take, take_text};

const INFO: &[u8] = b"Noise_NK_0RTT_25519_AESGCM\0RelaySMS Publisher O-Auth2.0 v1";

/// What an envelope says.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The whole path, such as `/publisher.v3.Publisher/SyncKeys`.
    pub method: String,
    pub unix_seconds: u64,
    /// A token proof, or nothing.
    pub proof: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Envelope {
    pub throwaway: PublicKey,
    pub nonce: [u8; 12],
    pub ciphertext: Vec<u8>,
}

impl Envelope {
    pub fn seal(
        identity: PublicKey,
        throwaway: KeyPair,
        nonce: [u8; 12],
        call: &Call,
    ) -> Result<Self, Error> {
        let length = [short_length(&call.method, u8::MAX, "method name")?];
        let plaintext =
            [length.as_slice(), call.method.as_bytes(), &call.unix_seconds.to_le_bytes(), &call.proof]
                .concat();
        let key = Key::derive(SALT, &[throwaway.agree(identity)?.as_ref()], INFO)?;
        let context = [throwaway.public().0, identity.0];
        let ciphertext = key.seal::<Aes256Gcm>(nonce, context.as_flattened(), &plaintext)?;
        Ok(Self { throwaway: throwaway.public(), nonce, ciphertext })
    }

    pub fn open(&self, identity: &KeyPair) -> Result<Call, Error> {
        let key = Key::derive(SALT, &[identity.agree(self.throwaway)?.as_ref()], INFO)?;
        let context = [self.throwaway.0, identity.public().0];
        let plaintext = key.open::<Aes256Gcm>(self.nonce, context.as_flattened(), &self.ciphertext)?;
        let mut rest = plaintext.as_slice();
        let [length] = take(&mut rest, "method name")?;
        Ok(Call {
            method: take_text(&mut rest, length.into(), "method name")?.into(),
            unix_seconds: u64::from_le_bytes(take(&mut rest, "timestamp")?),
            proof: rest.into(),
        })
    }
}
