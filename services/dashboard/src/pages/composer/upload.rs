//! A file from the composer's script, which is answered with its id or with why it was refused.

use crier_app::media::Details;
use crier_domain::refusal::Kind;
use futures::{StreamExt, TryStreamExt};

use crate::pages::prelude::*;
use crate::reply::{Refused, status};

/// The use case has the limit for each kind of file, and stops reading there.
pub const MAX_BYTES: usize = usize::MAX;

pub async fn receive(v: Visit, Upload(mut fields): Upload) -> Result {
    v.caller.require(Scope::PostsWrite)?;
    let file =
        fields.next_field().await?.ok_or_else(|| Refusal::invalid("required", "file", "Choose a file."))?;
    let details = Details {
        brand: v.query.get("brand").into(),
        filename: file.file_name().map(Into::into),
        ..Details::default()
    };
    v.app.check_media_details(&v.caller, &details).await?;
    let chunks = file.map_err(|error| Refused::from(error).0).boxed();
    match v.app.upload_media(&v.caller, chunks, None, async { Ok(details) }).await {
        Ok(stored) => Ok(stored.object.asset.id.to_string().into_response()),
        Err(refusal) if refusal.kind == Kind::Internal => Err(refusal.into()),
        Err(refusal) => Ok((status(&refusal), refusal.to_string()).into_response()),
    }
}
