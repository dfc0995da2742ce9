//! Raw X25519 keys.

use std::fmt;

use curve25519_dalek::MontgomeryPoint;
use curve25519_dalek::traits::IsIdentity;
use rand::CryptoRng;
use x25519_dalek::{SharedSecret, StaticSecret};

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PublicKey(pub [u8; 32]);

impl PublicKey {
    /// Whether every exchange with this key gives zero. It costs a tenth of an exchange.
    pub fn is_weak(&self) -> bool {
        const COFACTOR_BITS: [bool; 4] = [true, false, false, false];
        MontgomeryPoint(self.0).mul_bits_be(COFACTOR_BITS.into_iter()).is_identity()
    }
}

#[derive(Clone)]
pub struct KeyPair {
    secret: StaticSecret,
    public: PublicKey,
}

impl KeyPair {
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        Self::of(StaticSecret::random_from_rng(rng))
    }

    pub fn from_secret(secret: [u8; 32]) -> Self {
        Self::of(secret.into())
    }

    fn of(secret: StaticSecret) -> Self {
        Self { public: PublicKey(x25519_dalek::PublicKey::from(&secret).to_bytes()), secret }
    }

    pub fn secret(&self) -> &[u8; 32] {
        self.secret.as_bytes()
    }

    pub fn public(&self) -> PublicKey {
        self.public
    }

    pub(crate) fn agree(&self, other: PublicKey) -> Result<SharedSecret, Error> {
        let shared = self.secret.diffie_hellman(&other.0.into());
        if shared.was_contributory() { Ok(shared) } else { Err(Error::WeakKey) }
    }
}

impl fmt::Debug for KeyPair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeyPair").field("public", &self.public).finish_non_exhaustive()
    }
}
