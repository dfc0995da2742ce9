//! TLS, and the credentials that do not fit in a URL.

use std::path::{Path, PathBuf};

use async_nats::ConnectOptions;
use reqwest::{Certificate, ClientBuilder};

use crate::SetupError;

/// The certificates are read again at each reconnection, so they can be renewed in place.
#[derive(Clone, Default)]
pub struct Access {
    /// The authorities to trust, in place of the system's.
    pub ca: Option<PathBuf>,
    /// Crier's own certificate and its key, for a server that verifies its clients.
    pub identity: Option<(PathBuf, PathBuf)>,
    /// What a `.creds` file holds: a user's JWT and seed.
    pub creds: Option<String>,
}

impl Access {
    pub(crate) fn with_tls(&self, mut options: ConnectOptions) -> ConnectOptions {
        if let Some(ca) = &self.ca {
            options = options.add_root_certificates(ca.clone()).require_tls(true);
        }
        if let Some((certificate, key)) = self.identity.clone() {
            options = options.add_client_certificate(certificate, key).require_tls(true);
        }
        options
    }

    pub(crate) fn with_creds(&self, options: ConnectOptions) -> Result<ConnectOptions, SetupError> {
        match &self.creds {
            Some(creds) => options.credentials(&format!("{creds}\n")).map_err(|_| SetupError::BadCreds),
            None => Ok(options),
        }
    }

    /// A monitoring endpoint has the server's own certificate, and asks for none.
    pub(crate) fn for_monitor(&self, client: ClientBuilder) -> ClientBuilder {
        match self.ca.as_deref().and_then(certificates) {
            Some(authorities) => client.tls_certs_only(authorities),
            None => client,
        }
    }
}

fn certificates(path: &Path) -> Option<Vec<Certificate>> {
    Certificate::from_pem_bundle(&std::fs::read(path).ok()?).ok()
}
