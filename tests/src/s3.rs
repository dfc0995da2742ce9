//! A real S3 server, SeaweedFS, with one bucket.

use crier_engines::{Launch, Process, Signal, free_port};
use futures::TryStreamExt;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::{ObjectStore, ObjectStoreExt, RetryConfig};
use tempfile::TempDir;

use crate::{eventually, http_client};

const BUCKET: &str = "crier";
const KEY_ID: &str = "test-key";
const SECRET: &str = "test-secret";

pub struct S3 {
    endpoint: String,
    client: AmazonS3,
    process: Process,
    sockets: Vec<String>,
    _data: TempDir,
}

impl S3 {
    /// `None` where the peer could not be installed.
    pub async fn start() -> Option<Self> {
        let peer = crier_engines::peer("seaweedfs")?;
        let data = TempDir::new().unwrap();
        let folder = data.path().display();
        let mut arguments = Vec::from(
            [
                "server",
                "-s3",
                "-ip=127.0.0.1",
                "-ip.bind=127.0.0.1",
                "-master.peers=none",
                "-master.telemetry=false",
                "-s3.port.iceberg=0",
                "-master.volumeSizeLimitMB=1024",
                "-volume.max=100",
                "-volume.minFreeSpace=100MiB",
            ]
            .map(String::from),
        );
        arguments.push(format!("-dir={folder}"));
        arguments.extend(["filer", "s3"].map(|role| format!("-{role}.localSocket={folder}/{role}.sock")));
        let mut sockets = Vec::new();
        let [_, _, filer, endpoint] = ["master", "volume", "filer", "s3"].map(|role| {
            let [http, grpc] = [(); 2].map(|()| free_port().unwrap());
            arguments.extend([format!("-{role}.port={http}"), format!("-{role}.port.grpc={grpc}")]);
            sockets.push(format!("/tmp/seaweedfs-{role}-grpc-{grpc}.sock"));
            format!("http://127.0.0.1:{http}")
        });
        let launch = Launch::new(peer.join("bin/weed"), data.path().join("weed.log")).args(arguments);
        let process = launch
            .env("AWS_ACCESS_KEY_ID", KEY_ID)
            .env("AWS_SECRET_ACCESS_KEY", SECRET)
            .spawn()
            .await
            .unwrap();

        let http = http_client();
        eventually("the bucket is made", async || {
            http.post(format!("{filer}/buckets/{BUCKET}/")).send().await?.error_for_status()
        })
        .await;
        let builder =
            AmazonS3Builder::new().with_endpoint(&endpoint).with_allow_http(true).with_bucket_name(BUCKET);
        let builder = builder.with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() });
        let client = builder.with_access_key_id(KEY_ID).with_secret_access_key(SECRET).build().unwrap();
        let probe = "probe".into();
        eventually("the bucket takes a file", async || client.put(&probe, vec![0; 4096].into()).await).await;
        client.delete(&probe).await.unwrap();
        Some(Self { endpoint, client, process, sockets, _data: data })
    }

    /// What makes Crier use it.
    pub fn settings(&self) -> [(&str, &str); 4] {
        [
            ("CRIER_S3_BUCKET", BUCKET),
            ("CRIER_S3_ENDPOINT", &self.endpoint),
            ("CRIER_S3_ACCESS_KEY_ID", KEY_ID),
            ("CRIER_S3_SECRET_ACCESS_KEY", SECRET),
        ]
    }

    pub async fn stop(&mut self) {
        self.process.end(Signal::KILL).await.unwrap();
    }

    /// Stores this many bytes, around Crier.
    pub async fn put(&self, path: &str, bytes: usize) {
        self.client.put(&path.into(), vec![0; bytes].into()).await.unwrap();
    }

    pub async fn stored_bytes(&self) -> u64 {
        let sizes: Vec<_> = self.client.list(None).map_ok(|object| object.size).try_collect().await.unwrap();
        sizes.into_iter().sum()
    }
}

impl Drop for S3 {
    /// No option moves these into the data folder.
    fn drop(&mut self) {
        for socket in &self.sockets {
            let _ = std::fs::remove_file(socket);
        }
    }
}
