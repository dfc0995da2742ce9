//! A stored session. Logins are limited to 300 a day, so one is made only when a refresh is refused.

use crier_domain::Time;
use crier_domain::attempt::{Class, Failure};
use crier_net::{Request, Url};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::call::{self, Answer, Effect};
use crate::{Access, CallError, Profile};

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub pds: Url,
    pub did: String,
    pub options: Options,
    password: String,
    access_token: String,
    refresh_token: String,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Options {
    pub link_cards: bool,
    pub video_service: Option<Url>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    access_jwt: String,
    refresh_jwt: Option<String>,
}

#[derive(Deserialize)]
struct Identity {
    did: String,
    handle: String,
    active: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Complaint {
    error: String,
    message: String,
}

pub fn is_error(answer: &Answer, name: &str) -> bool {
    answer.reply.status.is_client_error() && answer.complaint::<Complaint>().error == name
}

impl Identity {
    fn profile(self) -> Result<Profile, Failure> {
        if self.active == Some(false) {
            return Err(Failure::new(Class::AuthRevoked, "auth_revoked", "The account is not active."));
        }
        let profile = Profile {
            profile_url: Some(format!("https://bsky.app/profile/{}", self.handle)),
            handle: Some(format!("@{}", self.handle)),
            display_name: self.handle,
            account: self.did,
            ..Profile::default()
        };
        Ok(profile.bounded())
    }
}

impl Session {
    pub async fn open(
        access: &Access<'_>,
        pds: Url,
        identifier: &str,
        password: String,
        options: Options,
    ) -> Result<(Self, Profile), Failure> {
        let blank = Self {
            pds,
            did: String::new(),
            options,
            password,
            access_token: String::new(),
            refresh_token: String::new(),
        };
        let answer = blank.log_in(access, identifier).await?;
        let identity: Identity = answer.json()?;
        let session = Self { did: identity.did.clone(), ..blank.with(answer.json()?) };
        Ok((session, identity.profile()?))
    }

    pub async fn renew(self, access: &Access<'_>) -> Result<Self, Failure> {
        let refresh =
            access.net.post(self.url("com.atproto.server.refreshSession")).bearer(&self.refresh_token);
        let mut answer = access.call(refresh, Effect::Repeatable).await?;
        if matches!(answer.status(), 400 | 401) {
            // A handle can change hands, and a DID cannot.
            answer = self.log_in(access, &self.did).await?;
        } else if !answer.is_success() {
            return Err(self.failure_to_renew(&answer));
        }
        Ok(self.with(answer.json()?))
    }

    async fn log_in(&self, access: &Access<'_>, identifier: &str) -> Result<Answer, Failure> {
        let login = json!({"identifier": identifier, "password": self.password});
        let request = access.net.post(self.url("com.atproto.server.createSession")).json(&login);
        let answer = access.call(request, Effect::Repeatable).await?;
        match answer.status() {
            200..300 => Ok(answer),
            400 | 401 => Err(call::revoked(self.failure(&answer))),
            _ => Err(self.failure_to_renew(&answer)),
        }
    }

    fn with(self, tokens: Tokens) -> Self {
        let refresh_token =
            tokens.refresh_jwt.filter(|token| !token.is_empty()).unwrap_or(self.refresh_token);
        Self { access_token: tokens.access_jwt, refresh_token, ..self }
    }

    /// Keeps the old refresh token if the login gave none, unless that would send it to another server.
    pub fn following(self, old: Self) -> Self {
        if self.refresh_token.is_empty() && (&self.pds, &self.did) == (&old.pds, &old.did) {
            Self { refresh_token: old.refresh_token, ..self }
        } else {
            self
        }
    }

    pub async fn profile(&self, access: &Access<'_>) -> Result<Profile, CallError> {
        Ok(self.describe(access).await?.json::<Identity>()?.profile()?)
    }

    /// The host that holds the account, to which `pds` may only forward.
    pub async fn home(&self, access: &Access<'_>) -> Result<String, CallError> {
        let session: Value = self.describe(access).await?.json()?;
        let mut services = session["didDoc"]["service"].as_array().into_iter().flatten();
        let endpoint = services.find(|service| service["type"] == "AtprotoPersonalDataServer");
        let home = endpoint.and_then(|service| Url::parse(service["serviceEndpoint"].as_str()?).ok());
        Ok(home.as_ref().unwrap_or(&self.pds).authority().replace(':', "%3A"))
    }

    async fn describe(&self, access: &Access<'_>) -> Result<Answer, CallError> {
        let request = self.get(access, self.url("com.atproto.server.getSession"));
        self.accept(access.call(request, Effect::Repeatable).await?)
    }

    pub fn url(&self, method: &str) -> Url {
        call::join(&self.pds, ["xrpc", method])
    }

    pub fn get<'n>(&self, access: &Access<'n>, url: Url) -> Request<'n> {
        access.net.get(url).bearer(&self.access_token)
    }

    pub fn post<'n>(&self, access: &Access<'n>, method: &str) -> Request<'n> {
        access.net.post(self.url(method)).bearer(&self.access_token)
    }

    pub fn accept(&self, answer: Answer) -> Result<Answer, CallError> {
        if answer.is_success() {
            Ok(answer)
        } else if is_error(&answer, "ExpiredToken") || is_error(&answer, "InvalidToken") {
            Err(CallError::Expired)
        } else {
            Err(self.failure(&answer).into())
        }
    }

    fn failure(&self, answer: &Answer) -> Failure {
        let Complaint { error, message } = answer.complaint();
        let said = if message.is_empty() { error } else { message };
        let reset = answer.reply.header("ratelimit-reset").and_then(|seconds| seconds.parse::<i64>().ok());
        let failure = answer.failure(&said, &[&self.password, &self.access_token, &self.refresh_token]);
        call::with_reset(failure, reset.map(|seconds| Time::from_millis(seconds.saturating_mul(1000))))
    }

    /// A 404 from a proxy says nothing about the credentials, and still less about a post.
    fn failure_to_renew(&self, answer: &Answer) -> Failure {
        match self.failure(answer) {
            Failure { class: Class::Rejected, message, .. } => {
                Failure::new(Class::Transient, "unexpected_reply", message)
            }
            failure => failure,
        }
    }
}
