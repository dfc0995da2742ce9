//! The messages, client and server of `publisher.v3`.

tonic::include_proto!("publisher.v3");

/// What reflection serves.
pub const DESCRIPTORS: &[u8] = tonic::include_file_descriptor_set!("descriptors");

/// The names of the envelope's parts in a call's metadata.
pub mod metadata {
    pub const PAYLOAD: &str = "x-payload-bin";
    pub const PUBLIC_KEY: &str = "x-public-key-bin";
    pub const KEY_ID: &str = "x-key-id";
    pub const NONCE: &str = "x-nonce-bin";
    pub const TIMESTAMP: &str = "x-timestamp";
}

/// A method's whole path, which its envelope must name.
pub fn path(method: &str) -> String {
    format!("/{}/{method}", publisher_server::SERVICE_NAME)
}
