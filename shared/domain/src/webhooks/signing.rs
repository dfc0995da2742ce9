//! Standard Webhooks secrets and signatures.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

#[derive(Clone, Serialize, Deserialize)]
pub struct SigningSecret([u8; 32]);

impl SigningSecret {
    pub fn generate(rng: &mut impl rand::CryptoRng) -> Self {
        let mut key = [0; 32];
        rng.fill_bytes(&mut key);
        Self(key)
    }

    /// The form that receivers' libraries take.
    pub fn expose(&self) -> String {
        format!("whsec_{}", STANDARD.encode(self.0))
    }

    /// One entry of the `webhook-signature` header.
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        let mut mac = Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        for piece in [id.as_bytes(), b".", timestamp.as_bytes(), b".", body] {
            mac.update(piece);
        }
        format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_signs_as_the_reference_library_does() {
        let secret = SigningSecret(std::array::from_fn(|index| index as u8));

        let signature = secret.sign("msg_1", "1700000000", br#"{"type":"post.published"}"#);

        assert_eq!(signature, "v1,GDK/rf4XZ8S8L2cSKuErKv34psOpyuJooJkTLZhB2G0=");
    }
}
