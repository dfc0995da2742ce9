//! TLS for a listener that faces its clients with no proxy in front.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub fn acceptor(chain: &Path, key: &Path) -> Result<TlsAcceptor> {
    let certificates = CertificateDer::pem_file_iter(chain).and_then(Iterator::collect);
    let certificates =
        certificates.with_context(|| format!("cannot read certificates from {}", chain.display()))?;
    let key = PrivateKeyDer::from_pem_file(key)
        .with_context(|| format!("cannot read a key from {}", key.display()))?;
    #[expect(deprecated, reason = "ring builds without CMake")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let mut config = (ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?)
        .with_no_client_auth()
        .with_single_cert(certificates, key)?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok(TlsAcceptor::from(Arc::new(config)))
}
