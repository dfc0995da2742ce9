//! A bucket on S3, or on a server that speaks its API.

use std::ops::Range;
use std::time::Duration;

use bytes::Bytes;
use crier_domain::Refusal;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{ClientOptions, MultipartUpload, ObjectStore, ObjectStoreExt, RetryConfig};
use secrecy::{ExposeSecret, SecretString};

use super::{Chunks, Source, unavailable};

/// The least that S3 takes as a part of an upload.
const PART_BYTES: usize = 5 << 20;
/// A long file is read in ranges, so that a slow reader holds no request open.
const RANGE_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct S3Settings {
    pub bucket: String,
    pub region: String,
    /// For a server other than Amazon's.
    pub endpoint: Option<String>,
    /// An access key's id and secret. Without them, AWS's usual variables and roles are used.
    pub key: Option<(String, SecretString)>,
}

pub struct S3(AmazonS3);

impl S3 {
    pub fn open(settings: &S3Settings) -> Result<Self, Refusal> {
        // This fails only when a provider is installed already, which serves as well.
        #[expect(deprecated, reason = "ring has no post-quantum key exchange, but it builds without CMake")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let retry =
            RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
        let options = ClientOptions::new().with_allow_http(true).with_timeout(Duration::from_secs(120));
        let mut builder = match &settings.key {
            Some((id, secret)) => {
                AmazonS3Builder::new().with_access_key_id(id).with_secret_access_key(secret.expose_secret())
            }
            None => AmazonS3Builder::from_env(),
        };
        if let Some(endpoint) = &settings.endpoint {
            builder = builder.with_endpoint(endpoint);
        }
        let builder = builder.with_bucket_name(&settings.bucket).with_region(&settings.region);
        // Not every server has the call that deletes in bulk.
        let built =
            builder.with_retry(retry).with_client_options(options).with_disable_bulk_delete(true).build();
        built.map(Self).map_err(Refusal::internal)
    }

    pub async fn put(&self, path: &str, source: &mut Source<'_>) -> Result<(), Refusal> {
        let (path, first) = (Path::from(path), source.take(PART_BYTES).await?);
        if first.len() < PART_BYTES {
            return self.0.put(&path, first.into()).await.map(drop).map_err(unavailable);
        }
        let mut upload = self.0.put_multipart(&path).await.map_err(unavailable)?;
        let sent = send_parts(&mut *upload, first, source).await;
        if sent.is_err() {
            upload.abort().await.map_err(unavailable).ok();
        }
        sent
    }

    pub async fn size(&self, path: &str) -> Result<Option<u64>, Refusal> {
        match self.0.head(&path.into()).await {
            Ok(found) => Ok(Some(found.size)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(error) => Err(unavailable(error)),
        }
    }

    pub fn read(&self, path: &str, range: Range<u64>) -> Chunks {
        let (s3, path, end) = (self.0.clone(), Path::from(path), range.end);
        let reads = futures::stream::iter(range.step_by(RANGE_BYTES as usize)).then(move |start| {
            let (s3, path) = (s3.clone(), path.clone());
            async move { s3.get_range(&path, start..end.min(start + RANGE_BYTES)).await.map_err(unavailable) }
        });
        reads.boxed()
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<String>, Refusal> {
        self.0
            .list(Some(&folder.into()))
            .map_ok(|found| String::from(found.location))
            .try_collect()
            .await
            .map_err(unavailable)
    }

    pub async fn remove(&self, path: &str) -> Result<(), Refusal> {
        match self.0.delete(&path.into()).await {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(error) => Err(unavailable(error)),
        }
    }
}

/// Sends each part while the next one arrives.
async fn send_parts(
    upload: &mut dyn MultipartUpload,
    mut part: Bytes,
    source: &mut Source<'_>,
) -> Result<(), Refusal> {
    while !part.is_empty() {
        let (sent, next) = futures::join!(upload.put_part(part.into()), source.take(PART_BYTES));
        sent.map_err(unavailable)?;
        part = next?;
    }
    upload.complete().await.map(drop).map_err(unavailable)
}
