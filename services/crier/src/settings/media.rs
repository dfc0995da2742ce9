//! Where pictures and video are kept, and for how long.

use crier_app::media::{MediaSettings, S3Settings};
use url::Url;

use super::{Wait, parsed, web_url};

/// It holds a secret, so there is no `Debug`.
#[derive(clap::Args)]
#[command(next_help_heading = "Media")]
pub struct Media {
    /// The largest video that may be uploaded, in MiB
    #[arg(long, env = "CRIER_MAX_VIDEO_MIB", value_name = "N", value_parser = video_mib)]
    #[arg(default_value_t = MediaSettings::default().max_video_bytes >> 20)]
    max_video_mib: u64,
    /// How long media stays if no post uses it and it is not marked as kept
    #[arg(long, env = "CRIER_MEDIA_UNUSED_FOR", value_name = "TIME")]
    #[arg(default_value_t = Wait(MediaSettings::default().unused_for))]
    media_unused_for: Wait,
    /// An S3 bucket to keep media in [default: NATS keeps it]
    #[arg(long, env = "CRIER_S3_BUCKET", value_name = "NAME", value_parser = parsed::<String>)]
    s3_bucket: Option<String>,
    /// The S3 server, if it is not Amazon's
    #[arg(long, env = "CRIER_S3_ENDPOINT", value_name = "URL", value_parser = web_url, requires = "s3_bucket")]
    s3_endpoint: Option<Url>,
    /// The bucket's region
    #[arg(long, env = "CRIER_S3_REGION", value_name = "NAME", default_value = "us-east-1")]
    #[arg(value_parser = parsed::<String>)]
    s3_region: String,
    /// The id of an access key [default: the AWS_* variables, or the machine's role]
    #[arg(long, env = "CRIER_S3_ACCESS_KEY_ID", value_name = "ID", value_parser = parsed::<String>)]
    #[arg(requires = "s3_bucket", requires = "s3_secret_access_key")]
    s3_access_key_id: Option<String>,
    /// That key's secret
    #[arg(long, env = "CRIER_S3_SECRET_ACCESS_KEY", value_name = "SECRET", value_parser = parsed::<String>)]
    #[arg(requires = "s3_access_key_id", hide_env_values = true)]
    s3_secret_access_key: Option<String>,
}

/// S3 takes 10,000 parts, and a file's list of chunks must fit in one NATS message.
fn video_mib(text: &str) -> Result<u64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|mib| (1..=16_384).contains(mib))
        .ok_or("write a whole number from 1 to 16384")
}

impl Media {
    pub fn for_app(&self) -> MediaSettings {
        let s3 = self.s3_bucket.clone().map(|bucket| S3Settings {
            bucket,
            region: self.s3_region.clone(),
            endpoint: self.s3_endpoint.as_ref().map(|url| url.as_str().trim_end_matches('/').into()),
            key: self.s3_access_key_id.clone().zip(self.s3_secret_access_key.clone().map(Into::into)),
        });
        MediaSettings { s3, max_video_bytes: self.max_video_mib << 20, unused_for: self.media_unused_for.0 }
    }
}
