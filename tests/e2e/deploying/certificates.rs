//! A private authority, and a certificate from it for loopback.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// The paths of PEM files. Servers and clients share the one certificate.
pub struct Certificates {
    pub ca: String,
    pub cert: String,
    pub key: String,
    _folder: TempDir,
}

impl Certificates {
    pub fn new() -> Self {
        let mut authority = CertificateParams::default();
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "Test authority");
        let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
        let key = KeyPair::generate().unwrap();
        let cert = CertificateParams::new(["127.0.0.1".into()]).unwrap().signed_by(&key, &authority).unwrap();

        let folder = TempDir::with_prefix("crier-").unwrap();
        // Postgres may run as another user.
        fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
        let write = |name: &str, pem: String| {
            let path = folder.path().join(name);
            fs::write(&path, pem).unwrap();
            fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
            path.display().to_string()
        };
        let (ca, cert) = (write("ca.crt", authority.pem()), write("server.crt", cert.pem()));
        Self { ca, cert, key: write("server.key", key.serialize_pem()), _folder: folder }
    }
}
