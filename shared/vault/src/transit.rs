//! A master key that stays inside the Transit engine of Vault or OpenBao.
//!
//! Only `encrypt` and `decrypt` are called, so a policy need allow nothing else.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use base64::prelude::*;
use parking_lot::Mutex;
use reqwest::{Certificate, Client, StatusCode, Url};
use secrecy::zeroize::Zeroizing;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(4);
/// After a call that got no answer, the next ones fail at once for this long, and so hold no worker.
const REST: Duration = Duration::from_secs(2);

pub struct TransitSettings {
    pub url: Url,
    pub mount: String,
    pub key: String,
    pub login: Login,
    pub namespace: Option<String>,
    /// The authorities to trust in place of the system's, in PEM.
    pub ca: Option<Vec<u8>>,
    /// For moving away from Transit: the first local key wraps.
    pub unwrap_only: bool,
}

pub enum Login {
    Token(SecretString),
    /// The Kubernetes and JWT methods take the same request. The file is read at each login, since it is
    /// renewed in place.
    Role {
        mount: String,
        role: String,
        jwt_path: PathBuf,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum TransitError {
    #[error("the Transit server cannot be reached: {0}")]
    Unreachable(String),
    #[error("the Transit server answered {status} to `{path}`: {errors}")]
    Refused { path: String, status: StatusCode, errors: String },
    #[error("the JWT for the Transit server cannot be read: {0}")]
    NoJwt(std::io::Error),
    #[error("the answer to `{0}` is not a Transit server's")]
    Strange(String),
}

impl TransitError {
    /// Whether the server works, and will not open this one ciphertext.
    pub(crate) fn is_about_input(&self) -> bool {
        matches!(self, Self::Refused { path, status: StatusCode::BAD_REQUEST, .. } if !path.starts_with("auth/"))
    }
}

pub struct Transit {
    pub(crate) settings: TransitSettings,
    http: Client,
    session: Mutex<Option<SecretString>>,
    last_silence: Mutex<Option<(Instant, String)>>,
}

impl Transit {
    /// Makes no call.
    pub fn new(settings: TransitSettings) -> reqwest::Result<Self> {
        // This fails only when a provider is installed already, which serves as well.
        #[allow(deprecated, reason = "ring is the one provider in this build")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        // A redirect would take the token to another address.
        let http = Client::builder().no_proxy().redirect(reqwest::redirect::Policy::none()).timeout(TIMEOUT);
        let http = match &settings.ca {
            Some(pem) => http.tls_certs_only(Certificate::from_pem_bundle(pem)?),
            None if settings.url.scheme() == "http" => http.tls_certs_only([]),
            None => http,
        };
        Ok(Self { http: http.build()?, settings, session: Mutex::default(), last_silence: Mutex::default() })
    }

    /// Gives `vault:v1:...`, with the version of the key that was used.
    pub(crate) async fn encrypt(&self, plain: &[u8]) -> Result<String, TransitError> {
        self.operate("encrypt", json!({"plaintext": BASE64_STANDARD.encode(plain)}), "/data/ciphertext").await
    }

    pub(crate) async fn decrypt(&self, ciphertext: &str) -> Result<Zeroizing<Vec<u8>>, TransitError> {
        let encoded = self.operate("decrypt", json!({"ciphertext": ciphertext}), "/data/plaintext").await?;
        let plain = BASE64_STANDARD.decode(Zeroizing::new(encoded).as_bytes());
        plain.map(Zeroizing::new).map_err(|_| TransitError::Strange("decrypt".into()))
    }

    async fn operate(&self, operation: &str, body: Value, field: &str) -> Result<String, TransitError> {
        let path = format!("{}/{operation}/{}", self.settings.mount, self.settings.key);
        let (mount, role, jwt_path) = match &self.settings.login {
            Login::Token(token) => return self.post(&path, Some(token), &body, field).await,
            Login::Role { mount, role, jwt_path } => (mount, role, jwt_path),
        };
        let session = self.session.lock().clone();
        if let Some(token) = session {
            match self.post(&path, Some(&token), &body, field).await {
                // It has expired or been revoked.
                Err(TransitError::Refused { status: StatusCode::FORBIDDEN, .. }) => {}
                answer => return answer,
            }
        }
        let jwt = Zeroizing::new(tokio::fs::read_to_string(jwt_path).await.map_err(TransitError::NoJwt)?);
        let login = json!({"role": role, "jwt": jwt.trim_start_matches('\u{feff}').trim()});
        let token = self.post(&format!("auth/{mount}/login"), None, &login, "/auth/client_token").await?;
        let token = SecretString::from(token);
        *self.session.lock() = Some(token.clone());
        self.post(&path, Some(&token), &body, field).await
    }

    /// Gives the string at the JSON pointer `field` of the answer.
    async fn post(
        &self,
        path: &str,
        token: Option<&SecretString>,
        body: &Value,
        field: &str,
    ) -> Result<String, TransitError> {
        #[derive(Default, Deserialize)]
        struct Errors {
            errors: Vec<String>,
        }
        if let Some((_, cause)) = self.last_silence.lock().as_ref().filter(|(at, _)| at.elapsed() < REST) {
            return Err(TransitError::Unreachable(cause.clone()));
        }
        let url = format!("{}/v1/{path}", self.settings.url.as_str().trim_end_matches('/'));
        let mut request = self.http.post(url).json(body);
        if let Some(token) = token {
            request = request.header("x-vault-token", token.expose_secret());
        }
        if let Some(namespace) = &self.settings.namespace {
            request = request.header("x-vault-namespace", namespace);
        }
        let response = request.send().await.map_err(|error| self.silence(&error))?;
        let status = response.status();
        let bytes = response.bytes().await.map_err(|error| self.silence(&error))?;
        if !status.is_success() {
            let Errors { errors } = serde_json::from_slice(&bytes).unwrap_or_default();
            let errors = errors.join("; ").split_whitespace().collect::<Vec<_>>().join(" ");
            return Err(TransitError::Refused { path: path.into(), status, errors });
        }
        let answer: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let found = answer.pointer(field).and_then(Value::as_str);
        found.map(String::from).ok_or_else(|| TransitError::Strange(path.into()))
    }

    fn silence(&self, error: &(dyn std::error::Error + 'static)) -> TransitError {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        *self.last_silence.lock() = Some((Instant::now(), root.to_string()));
        TransitError::Unreachable(root.to_string())
    }
}
