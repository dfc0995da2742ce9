//! Links to a file's bytes that need no key.

use crier_domain::ids::OrgId;
use crier_domain::media::{Format, Media, MediaId};
use crier_domain::time::HOUR;
use crier_domain::{Refusal, Time};
use data_encoding::BASE64URL_NOPAD;
use serde::Deserialize;

use crate::{App, Result};

/// The query of a signed link.
#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
pub struct Signature {
    pub org: String,
    /// In seconds since 1970.
    pub expires: String,
    pub signature: String,
}

pub struct Content {
    pub format: Format,
    pub sha256: String,
    pub bytes: crier_media::Object,
}

fn statement(id: MediaId, expires: i64) -> String {
    format!("media link {id} {expires}")
}

impl App {
    /// It ends on an hour, so that it stays the same for a while and a browser can cache what it leads to.
    pub(super) async fn link_to(&self, org: OrgId, id: MediaId) -> Result<String> {
        let hour = HOUR.as_secs() as i64;
        let expires = (Time::now().seconds() / hour + 2) * hour;
        let signature =
            BASE64URL_NOPAD.encode(&self.vault.sign(org, statement(id, expires).as_bytes()).await?);
        Ok(self
            .settings
            .link(format_args!("/v1/media/{id}/content?org={org}&expires={expires}&signature={signature}")))
    }

    pub async fn media_content(&self, id: MediaId, link: &Signature) -> Result<Content> {
        let invalid = || {
            Refusal::forbidden(
                "invalid_signature",
                "The link is not one that Crier made. Use the media's `url`.",
            )
        };
        let (Ok(org), Ok(expires), Ok(signature)) =
            (link.org.parse(), link.expires.parse(), BASE64URL_NOPAD.decode(link.signature.as_bytes()))
        else {
            return Err(invalid());
        };
        if self.is_out_of_reach(org).await? {
            return Err(Refusal::not_found("media", id));
        }
        if !self.vault.verify(org, statement(id, expires).as_bytes(), &signature).await? {
            return Err(invalid());
        }
        if expires < Time::now().seconds() {
            return Err(Refusal::forbidden(
                "link_expired",
                "The link has expired. Read the media again for a new one.",
            ));
        }
        let media = self.log.load::<Media>(org, id).await?;
        if !media.exists() || media.state.is_gone() {
            return Err(Refusal::not_found("media", id));
        }
        let Media { asset, sha256, .. } = media.state;
        Ok(Content { format: asset.file.format, sha256, bytes: self.original(org, &asset).await? })
    }
}
