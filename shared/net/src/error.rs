//! Why a request came to nothing. A URL may be a secret, so no text here holds one.

use std::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refused {
    #[error("The URL {0}.")]
    InvalidUrl(&'static str),
    #[error(
        "The URL leads to a private or reserved address. The operator can open private ranges with \
         CRIER_ALLOW_PRIVATE_NETWORKS."
    )]
    PrivateAddress,
    #[error("The URL must use HTTPS. Plain HTTP is only for the ranges in CRIER_ALLOW_PRIVATE_NETWORKS.")]
    HttpsRequired,
}

impl Refused {
    pub fn code(&self) -> &'static str {
        match self {
            Self::InvalidUrl(_) => "invalid_url",
            Self::PrivateAddress => "private_address",
            Self::HttpsRequired => "https_required",
        }
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error(transparent)]
    Refused(#[from] Refused),
    #[error("The request could not be made: {0}.")]
    Unsendable(String),
    #[error("Could not connect: {0}.")]
    Connect(String),
    #[error("No complete reply came in time.")]
    TimedOut,
    #[error("The connection broke: {0}.")]
    Broken(String),
    #[error("The reply is longer than {0} bytes.")]
    TooLarge(usize),
    #[error("There were too many redirects.")]
    TooManyRedirects,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{cause}")]
pub struct NetError {
    pub cause: Cause,
    redirected: bool,
}

impl NetError {
    /// False only when it is certain that nothing was sent.
    pub fn may_have_arrived(&self) -> bool {
        self.redirected || !matches!(self.cause, Cause::Refused(_) | Cause::Unsendable(_) | Cause::Connect(_))
    }

    pub fn code(&self) -> &'static str {
        match &self.cause {
            Cause::Refused(refused) => refused.code(),
            Cause::Unsendable(_) => "request_invalid",
            Cause::Connect(_) => "connect_failed",
            Cause::TimedOut => "timeout",
            Cause::Broken(_) => "connection_broken",
            Cause::TooLarge(_) => "reply_too_large",
            Cause::TooManyRedirects => "too_many_redirects",
        }
    }

    pub(crate) fn after_redirect(self) -> Self {
        Self { redirected: true, ..self }
    }
}

impl From<Cause> for NetError {
    fn from(cause: Cause) -> Self {
        Self { cause, redirected: false }
    }
}

impl From<Refused> for NetError {
    fn from(refused: Refused) -> Self {
        Cause::Refused(refused).into()
    }
}

impl From<reqwest::Error> for NetError {
    fn from(error: reqwest::Error) -> Self {
        let error = error.without_url();
        let root = root_of(&error);
        if let Some(&refused) = root.downcast_ref::<Refused>() {
            refused.into()
        } else if error.is_connect() {
            Cause::Connect(root.to_string()).into()
        } else if error.is_timeout() {
            Cause::TimedOut.into()
        } else {
            Cause::Broken(root.to_string()).into()
        }
    }
}

pub(crate) fn root_of<'e>(mut error: &'e (dyn Error + 'static)) -> &'e (dyn Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
