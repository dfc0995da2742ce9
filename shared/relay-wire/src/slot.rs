//! One-time keys of a linked account: the token seal and proof, and content.

use aes_gcm::Aes256Gcm;
use chacha20poly1305::ChaCha20Poly1305;
use x25519_dalek::SharedSecret;

use crate::cipher::{Key, SALT, ZERO_NONCE};
use crate::{Error, KeyPair, PublicKey};

const TOKEN_INFO: &[u8] = b"3DH_25519_AESGCM\0RelaySMS Encryption Key v1";
const CONTENT_INFO: &[u8] = b"3DH_25519_ChaCha20-Poly1305\0RelaySMS Publishing Key v1";

/// What the two sides agree on for one key id.
///
/// The nonce is always zero, so two different things sealed under one slot give both away. Sealing
/// therefore consumes the slot.
pub struct Slot {
    token_key: Key,
    content_key: Key,
    /// The key id, then the client's and the server's one-time public keys.
    context: Vec<u8>,
    identity: PublicKey,
}

impl Slot {
    pub fn of_server(id: u8, identity: &KeyPair, server: &KeyPair, client: PublicKey) -> Result<Self, Error> {
        let shared = [identity.agree(client)?, server.agree(client)?];
        Self::new(id, shared, identity.public(), server.public(), client)
    }

    pub fn of_client(
        id: u8,
        identity: PublicKey,
        server: PublicKey,
        client: &KeyPair,
    ) -> Result<Self, Error> {
        let shared = [client.agree(identity)?, client.agree(server)?];
        Self::new(id, shared, identity, server, client.public())
    }

    fn new(
        id: u8,
        [with_identity, with_server]: [SharedSecret; 2],
        identity: PublicKey,
        server: PublicKey,
        client: PublicKey,
    ) -> Result<Self, Error> {
        let secrets = [with_identity.as_ref(), with_server.as_ref()];
        Ok(Self {
            token_key: Key::derive(SALT, &secrets, TOKEN_INFO)?,
            content_key: Key::derive(SALT, &secrets, CONTENT_INFO)?,
            context: [[id].as_slice(), &client.0, &server.0].concat(),
            identity,
        })
    }

    /// Seals an account's secret: the server's reply to a link, or the app's proof.
    pub fn seal_token(self, secret: &[u8]) -> Result<Vec<u8>, Error> {
        self.token_key.seal::<Aes256Gcm>(ZERO_NONCE, &self.token_context(), secret)
    }

    pub fn open_token(&self, ciphertext: &[u8]) -> Result<Vec<u8>, Error> {
        self.token_key.open::<Aes256Gcm>(ZERO_NONCE, &self.token_context(), ciphertext)
    }

    pub fn seal_content(self, plaintext: &[u8]) -> Result<Vec<u8>, Error> {
        self.content_key.seal::<ChaCha20Poly1305>(ZERO_NONCE, &self.context, plaintext)
    }

    pub fn open_content(&self, ciphertext: &[u8]) -> Result<Vec<u8>, Error> {
        self.content_key.open::<ChaCha20Poly1305>(ZERO_NONCE, &self.context, ciphertext)
    }

    fn token_context(&self) -> Vec<u8> {
        [self.context.as_slice(), &self.identity.0].concat()
    }
}
