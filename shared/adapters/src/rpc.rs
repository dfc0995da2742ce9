//! The JSON-RPC 2.0 methods of an adapter. Their parameters hold people's messages and tokens, so
//! none of them can be printed.

use std::fmt;
use std::time::Duration;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;
use crier_domain::Time;
use crier_domain::relay::manifest::Settings;
use serde::de::DeserializeOwned;
pub use serde::de::IgnoredAny as Ignored;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

const MAX_MESSAGE_CHARS: usize = 500;

/// Whatever the adapter needs to act for an account. Crier stores it and sends it back.
pub type Token = Map<String, Value>;

pub trait Method: Serialize + Sync {
    const NAME: &'static str;
    type Reply: DeserializeOwned;
}

macro_rules! methods {
    ($($params:ty: $name:literal -> $reply:ty;)*) => {$(
        impl Method for $params {
            const NAME: &'static str = $name;
            type Reply = $reply;
        }
    )*};
}

methods! {
    SendMessage: "send_message" -> Sent;
    Revoke: "revoke" -> Ignored;
    Setup: "setup" -> Configured;
    CreateAuthorizationUrl: "create_authorization_url" -> Authorization;
    ExchangeCode: "exchange_code" -> Account;
    SendCode: "send_code" -> CodeSent;
    VerifyCode: "verify_code" -> Verified;
    VerifyPassword: "verify_password" -> Account;
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Account {
    pub identifier: String,
    pub token: Option<Token>,
    pub name: Option<String>,
}

#[derive(Default, Serialize)]
pub struct SendMessage {
    pub message: Message,
    /// `None` for an offline payload.
    pub account: Option<Account>,
}

#[derive(Default, Serialize)]
pub struct Message {
    pub body: String,
    pub recipient: Option<String>,
    pub subject: Option<String>,
    pub attachments: Vec<Attachment>,
}

#[derive(Serialize)]
pub struct Attachment {
    #[serde(serialize_with = "as_base64")]
    pub data: Vec<u8>,
    pub filename: String,
    pub mimetype: String,
}

fn as_base64<S: Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(&Base64Display::new(bytes, &STANDARD))
}

#[derive(Deserialize)]
pub struct Sent {
    /// Present if the adapter refreshed it.
    pub token: Option<Token>,
}

#[derive(Serialize)]
pub struct Revoke {
    pub account: Account,
}

#[derive(Serialize)]
pub struct Setup {
    pub inputs: Settings,
}

#[derive(Deserialize)]
pub struct Configured {
    pub settings: Settings,
}

#[derive(Default, Serialize)]
pub struct CreateAuthorizationUrl {
    pub state: Option<String>,
    pub code_verifier: Option<String>,
    pub redirect_url: Option<String>,
    pub request_identifier: Option<String>,
}

#[derive(Deserialize)]
pub struct Authorization {
    pub url: String,
    pub state: Option<String>,
    pub code_verifier: Option<String>,
    pub client_id: Option<String>,
    pub scope: Option<String>,
    pub redirect_url: Option<String>,
}

#[derive(Default, Serialize)]
pub struct ExchangeCode {
    pub code: String,
    pub code_verifier: Option<String>,
    pub redirect_url: Option<String>,
    pub request_identifier: Option<String>,
}

#[derive(Default, Serialize)]
pub struct SendCode {
    pub phone_number: String,
    pub channel: Option<String>,
    pub request_identifier: Option<String>,
}

#[derive(Deserialize)]
pub struct CodeSent {
    pub message: Option<String>,
    #[serde(default, deserialize_with = "python_time")]
    pub expires_at: Option<Time>,
}

/// Python writes a naive `datetime` with no zone; that is taken as UTC. The code is already on its
/// way, so a time that cannot be read is left out rather than failing the call.
fn python_time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    let value = Value::deserialize(deserializer)?;
    Ok(value.as_str().and_then(|text| text.parse().or_else(|_| format!("{text}Z").parse()).ok()))
}

#[derive(Default, Serialize)]
pub struct VerifyCode {
    pub phone_number: String,
    pub code: String,
    pub channel: Option<String>,
    pub request_identifier: Option<String>,
}

pub enum Verified {
    Account(Account),
    PasswordRequired,
}

impl<'de> Deserialize<'de> for Verified {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if value["password_required"] == true {
            return Ok(Self::PasswordRequired);
        }
        Account::deserialize(value).map(Self::Account).map_err(serde::de::Error::custom)
    }
}

#[derive(Default, Serialize)]
pub struct VerifyPassword {
    pub phone_number: String,
    pub password: String,
    pub request_identifier: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    #[error("the adapter's process could not be started")]
    NotStarted,
    /// -32700, -32600 and -32601.
    #[error("the adapter does not understand the request")]
    Unsupported,
    /// -32602.
    #[error("the adapter refused the parameters")]
    InvalidParams,
    /// -32001.
    #[error("the platform refused the code or password")]
    AuthFailed,
    /// -32002.
    #[error("the account's token no longer works")]
    TokenInvalid,
    /// -32003, with the wait that the adapter asked for.
    #[error("the platform is throttling")]
    Throttled(Option<Duration>),
    /// -32000, or a code that the protocol does not define.
    #[error("the adapter reported an error")]
    Generic,
    /// -32004.
    #[error("the platform failed or could not be reached")]
    Upstream,
    /// -32603, a non-zero exit, too much output or no readable reply.
    #[error("the adapter crashed or gave no readable reply")]
    Internal,
    #[error("the adapter ran past its time limit")]
    TimedOut,
}

impl Failure {
    /// When this is false the message may be on the platform, and must not be sent again.
    pub fn proves_nothing_sent(self) -> bool {
        !matches!(self, Self::Generic | Self::Upstream | Self::Internal | Self::TimedOut)
    }

    /// Its `failure_reason` in the stats.
    pub fn reason(self) -> &'static str {
        match self {
            Self::InvalidParams => "adapter_invalid_params",
            Self::AuthFailed => "adapter_auth_failed",
            Self::TokenInvalid => "adapter_token_invalid",
            Self::Throttled(_) => "adapter_rate_limited",
            Self::Upstream | Self::TimedOut => "adapter_upstream",
            Self::NotStarted | Self::Internal => "adapter_internal",
            Self::Unsupported | Self::Generic => "adapter_error",
        }
    }
}

#[derive(thiserror::Error)]
#[error("{failure}")]
pub struct CallError {
    pub failure: Failure,
    /// The adapter's own words. They may name a person, so they are for the caller and not the logs.
    pub message: String,
    /// A token that was refreshed before the failure. Store it: the old one may be spent.
    pub token: Option<Token>,
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        Self { failure, message: String::new(), token: None }
    }
}

impl fmt::Debug for CallError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallError").field("failure", &self.failure).finish_non_exhaustive()
    }
}

pub(crate) fn request<M: Method>(params: &M) -> Vec<u8> {
    #[derive(Serialize)]
    struct Request<'a, M> {
        jsonrpc: &'static str,
        id: u8,
        method: &'static str,
        params: &'a M,
    }
    let request = Request { jsonrpc: "2.0", id: 1, method: M::NAME, params };
    let mut line = serde_json::to_vec(&request).expect("parameters are JSON");
    line.push(b'\n');
    line
}

/// Reads what a process wrote. `fault` is how it ended, if not cleanly: that outranks its reply, but
/// a token in the reply is still kept.
pub(crate) fn reply<R: DeserializeOwned>(stdout: &[u8], fault: Option<Failure>) -> Result<R, CallError> {
    // Libraries print to standard output too, so other lines are passed over.
    let mut response = stdout
        .rsplit(|&byte| byte == b'\n')
        .filter_map(|line| serde_json::from_slice::<Value>(line).ok())
        .find(|line| line["jsonrpc"] == "2.0")
        .unwrap_or_default();
    let token = ["/error/data/token", "/result/token"]
        .iter()
        .find_map(|path| response.pointer(path)?.as_object().cloned());
    let error = &response["error"];
    let message = error["message"].as_str().unwrap_or_default().chars().take(MAX_MESSAGE_CHARS).collect();
    let failure = match fault {
        Some(fault) => fault,
        None if !error.is_null() => failure_of(error),
        None => {
            // A method with nothing to say may answer null, where an empty object would do.
            let result = response.get_mut("result").map(Value::take);
            let result = result.map(|result| if result.is_null() { Map::new().into() } else { result });
            match result.map(R::deserialize) {
                Some(Ok(reply)) => return Ok(reply),
                _ => Failure::Internal,
            }
        }
    };
    Err(CallError { failure, message, token })
}

fn failure_of(error: &Value) -> Failure {
    match error["code"].as_i64() {
        Some(-32700 | -32600 | -32601) => Failure::Unsupported,
        Some(-32602) => Failure::InvalidParams,
        Some(-32603) => Failure::Internal,
        Some(-32001) => Failure::AuthFailed,
        Some(-32002) => Failure::TokenInvalid,
        Some(-32003) => {
            let seconds = error["data"]["retry_after"].as_f64();
            Failure::Throttled(seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok()))
        }
        Some(-32004) => Failure::Upstream,
        _ => Failure::Generic,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn line(mut response: Value) -> Vec<u8> {
        response["jsonrpc"] = "2.0".into();
        format!("a library's banner\n{response}\r\n").into_bytes()
    }

    fn refused(code: i64, data: Value) -> CallError {
        let stdout = line(json!({"id": 1, "error": {"code": code, "message": "+237 is busy", "data": data}}));
        reply::<Sent>(&stdout, None).err().unwrap()
    }

    #[test]
    fn only_a_refusal_proves_that_nothing_was_sent() {
        for code in [-32700, -32600, -32601, -32602, -32001, -32002, -32003] {
            assert!(refused(code, Value::Null).failure.proves_nothing_sent(), "{code}");
        }
        for code in [-32603, -32000, -32004, 7] {
            assert!(!refused(code, Value::Null).failure.proves_nothing_sent(), "{code}");
        }
    }

    #[test]
    fn an_error_carries_its_wait_and_token_and_prints_neither_them_nor_its_words() {
        let error = refused(-32003, json!({"retry_after": 1.5, "token": {"refresh": "r2"}}));
        assert_eq!(error.failure, Failure::Throttled(Some(Duration::from_millis(1500))));
        assert_eq!(error.token.as_ref().unwrap()["refresh"], "r2");
        assert_eq!(error.message, "+237 is busy");
        let printed = format!("{error} {error:?}");
        assert!(!printed.contains("r2") && !printed.contains("237"), "{printed}");
        assert_eq!(refused(-32003, json!({"retry_after": -1})).failure, Failure::Throttled(None));
    }

    #[test]
    fn a_crash_after_a_reply_is_a_crash_that_keeps_the_token() {
        let stdout = line(json!({"id": 1, "result": {"token": {"refresh": "r2"}}}));
        let error = reply::<Sent>(&stdout, Some(Failure::Internal)).err().unwrap();
        assert_eq!((error.failure, error.token.is_some()), (Failure::Internal, true));
    }

    #[test]
    fn output_that_is_no_reply_is_never_a_success() {
        for stdout in [&b""[..], b"[]\n", b"{}\n", b"\xff\n", br#"{"jsonrpc":"2.0","id":1}"#] {
            assert_eq!(reply::<Sent>(stdout, None).err().unwrap().failure, Failure::Internal);
        }
        assert!(reply::<Sent>(&line(json!({"id": 1, "result": null})), None).is_ok());
    }

    #[test]
    fn an_expiry_with_no_zone_is_utc() {
        let stdout = line(json!({"id": 1, "result": {"expires_at": "2027-03-14T13:00:00.250000"}}));
        let sent: CodeSent = reply(&stdout, None).unwrap();
        assert_eq!(sent.expires_at.unwrap().to_string(), "2027-03-14T13:00:00.25Z");
    }
}
