//! The calls that an app makes while it has the internet.

use std::time::{Duration, SystemTime};

use crier_proto::publisher_client::PublisherClient;
use crier_proto::*;
use crier_relay_wire::{Call, Envelope, KeyPair};
use tonic::Request;
use tonic::metadata::MetadataValue;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};

use crate::{Account, Error, Pool, Proof, Result};

/// An adapter gets a minute, and a revoke may have to wait for another call first.
const TIMEOUT: Duration = Duration::from_secs(150);

#[derive(Clone)]
pub struct App {
    channel: Channel,
    identity: Vec<crier_relay_wire::PublicKey>,
}

/// The two exchanges have replies of different types with the same fields.
macro_rules! open_link {
    ($app:expr, $pool:expr, $reply:expr, $by_phone:expr) => {{
        let mut account = Account {
            keys: $pool.pair_with(&$reply.server_ephemeral_public_keys, &$app.identity)?,
            platform: $reply.platform,
            by_phone: $by_phone,
            cat_id: $reply.cat_id,
            identifier: $reply.account_identifier,
            token_id: $reply.token_id,
            secret: Vec::new(),
            next_session: rand::random(),
        };
        let key_id = $reply.key_id.try_into().map_err(|_| Error::Reply("a key id over 255"))?;
        let secret = account.take(key_id)?.open_token(&$reply.token_ciphertext);
        account.secret = secret.map_err(|_| Error::Reply("a secret that does not open"))?;
        account
    }};
}

impl App {
    /// `identity` is the server's 256 public keys. An `https` address is checked against the system's roots.
    pub async fn connect(url: &str, identity: Vec<crier_relay_wire::PublicKey>) -> Result<Self> {
        let mut endpoint = Endpoint::from_shared(url.trim().to_owned())?.timeout(TIMEOUT);
        if endpoint.uri().scheme_str() == Some("https") {
            endpoint = endpoint.tls_config(ClientTlsConfig::new().with_native_roots())?;
        }
        Ok(Self { channel: endpoint.connect().await?, identity })
    }

    pub fn channel(&self) -> Channel {
        self.channel.clone()
    }

    pub fn service(&self) -> PublisherClient<Channel> {
        PublisherClient::new(self.channel())
    }

    /// What an envelope says of a call that is made now.
    pub fn call(method: &str, proof: Vec<u8>) -> Call {
        let unix_seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        Call { method: path(method), unix_seconds, proof }
    }

    /// Puts `call` in an envelope on `message`.
    pub fn sealed<T>(&self, call: &Call, message: T) -> Result<Request<T>> {
        let key_id: u8 = rand::random();
        let identity = *self.identity.get(usize::from(key_id)).ok_or(Error::NoKeys)?;
        let envelope = Envelope::seal(identity, KeyPair::generate(&mut rand::rng()), rand::random(), call)?;
        let mut request = Request::new(message);
        let headers = request.metadata_mut();
        headers.insert_bin(metadata::PAYLOAD, MetadataValue::from_bytes(&envelope.ciphertext));
        headers.insert_bin(metadata::PUBLIC_KEY, MetadataValue::from_bytes(&envelope.throwaway.0));
        headers.insert_bin(metadata::NONCE, MetadataValue::from_bytes(&envelope.nonce));
        headers.insert(metadata::KEY_ID, u16::from(key_id).into());
        headers.insert(metadata::TIMESTAMP, call.unix_seconds.into());
        Ok(request)
    }

    fn request<T>(&self, method: &str, message: T) -> Result<Request<T>> {
        self.sealed(&Self::call(method, Vec::new()), message)
    }

    pub async fn authorization_url(&self, platform: &str) -> Result<GetOAuth2AuthorizationUrlResponse> {
        let message = GetOAuth2AuthorizationUrlRequest {
            platform: platform.into(),
            autogenerate_code_verifier: true,
            ..Default::default()
        };
        let request = self.request("GetOAuth2AuthorizationUrl", message)?;
        Ok(self.service().get_o_auth2_authorization_url(request).await?.into_inner())
    }

    pub async fn link_by_oauth2(&self, platform: &str, code: &str, code_verifier: &str) -> Result<Account> {
        let pool = Pool::generate();
        let message = ExchangeOAuth2CodeAndStoreRequest {
            platform: platform.into(),
            authorization_code: code.into(),
            code_verifier: code_verifier.into(),
            client_ephemeral_public_keys: pool.public_keys(),
            ..Default::default()
        };
        let request = self.request("ExchangeOAuth2CodeAndStore", message)?;
        let reply = self.service().exchange_o_auth2_code_and_store(request).await?.into_inner();
        Ok(open_link!(self, pool, reply, false))
    }

    pub async fn send_code(&self, platform: &str, phone_number: &str) -> Result<GetPnbaCodeResponse> {
        let message = GetPnbaCodeRequest {
            platform: platform.into(),
            phone_number: phone_number.into(),
            ..Default::default()
        };
        Ok(self.service().get_pnba_code(self.request("GetPNBACode", message)?).await?.into_inner())
    }

    /// `None` if the platform wants the account's password as well.
    pub async fn link_by_phone(
        &self,
        platform: &str,
        phone_number: &str,
        code: &str,
        password: Option<&str>,
    ) -> Result<Option<Account>> {
        let pool = Pool::generate();
        let message = ExchangePnbaCodeAndStoreRequest {
            platform: platform.into(),
            phone_number: phone_number.into(),
            authorization_code: code.into(),
            password: password.unwrap_or_default().into(),
            client_ephemeral_public_keys: pool.public_keys(),
            ..Default::default()
        };
        let request = self.request("ExchangePNBACodeAndStore", message)?;
        let reply = self.service().exchange_pnba_code_and_store(request).await?.into_inner();
        Ok(if reply.two_step_verification_enabled { None } else { Some(open_link!(self, pool, reply, true)) })
    }

    /// Replaces the account's keys with `pool` and the server's new ones.
    pub async fn sync(&self, account: &mut Account, proof: Proof, pool: &Pool) -> Result<()> {
        let message = SyncKeysRequest {
            token_id: proof.token_id,
            key_id: proof.key_id.into(),
            client_ephemeral_public_keys: pool.public_keys(),
        };
        let reply =
            self.service().sync_keys(self.sealed(&Self::call("SyncKeys", proof.sealed), message)?).await?;
        account.keys = pool.pair_with(&reply.get_ref().server_ephemeral_public_keys, &self.identity)?;
        Ok(())
    }

    pub async fn revoke(&self, account: &Account, Proof { token_id, key_id, sealed }: Proof) -> Result<()> {
        let key_id = key_id.into();
        let success = if account.by_phone {
            let request = self.sealed(
                &Self::call("RevokePNBAToken", sealed),
                RevokePnbaTokenRequest { token_id, key_id },
            )?;
            self.service().revoke_pnba_token(request).await?.get_ref().success
        } else {
            let request = self.sealed(
                &Self::call("RevokeOAuth2Token", sealed),
                RevokeOAuth2TokenRequest { token_id, key_id },
            )?;
            self.service().revoke_o_auth2_token(request).await?.get_ref().success
        };
        if success { Ok(()) } else { Err(Error::Reply("no success")) }
    }
}
