//! Removing bytes that nothing refers to.

use crier_domain::agenda::Job;
use crier_domain::ids::OrgId;
use crier_domain::media::{Life, Media, MediaId, UploadId};
use crier_domain::time::HOUR;
use crier_domain::{Time, TypedId};
use crier_media::Store;

use super::{folder, receiving};
use crate::{App, Result};

const MARKERS: &str = "unfinished";

/// An upload that the log does not know of yet. A refused one must leave no event, so the Agenda
/// cannot clear up after a crash; a marker in the store does.
#[derive(Clone, Copy)]
pub(super) struct Unfinished {
    pub org: OrgId,
    pub media: MediaId,
    pub upload: UploadId,
}

impl Unfinished {
    fn marker_folder(self) -> String {
        format!("{MARKERS}/{}/{}", self.org, self.upload)
    }

    fn of_marker(path: &str) -> Option<Self> {
        let [_, org, upload, media] = path.split('/').collect::<Vec<_>>()[..] else { return None };
        Some(Self { org: org.parse().ok()?, media: media.parse().ok()?, upload: upload.parse().ok()? })
    }

    pub async fn mark(self, store: &Store) -> Result<()> {
        store.put_bytes(&format!("{}/{}", self.marker_folder(), self.media), "-".into()).await.map(drop)
    }

    /// If this fails the marker stays, and a sweep tries again.
    pub async fn finish(self, store: &Store, is_recorded: bool) {
        if is_recorded || store.remove(&folder(self.org, self.upload)).await.is_ok() {
            store.remove(&self.marker_folder()).await.ok();
        }
    }

    fn is_abandoned(self, now: Time) -> bool {
        let began = self.upload.uuid().get_timestamp().map_or(0, |time| time.to_unix().0);
        now.seconds() > (began + (receiving::MAX_DURATION + HOUR).as_secs()) as i64
    }
}

impl App {
    pub(crate) async fn expire_media(&self, job: Job) -> Result<()> {
        self.report(job.org, job.id.into(), move |media: &Media, now| media.expire(job.time(now)))
            .await
            .map(drop)
    }

    pub(crate) async fn erase_media(&self, job: Job) -> Result<()> {
        let media = self.log.load::<Media>(job.org, job.id.into()).await?;
        if media.state.life == Life::Deleted {
            self.media_store().await?.remove(&folder(job.org, media.state.asset.upload)).await?;
            self.report(job.org, media.id, |media: &Media, _| media.mark_erased()).await?;
        }
        Ok(())
    }

    pub(crate) async fn remove_media_of(&self, org: OrgId) -> Result<()> {
        let store = self.media_store().await?;
        store.remove(&org.to_string()).await?;
        store.remove(&format!("{MARKERS}/{org}")).await
    }

    /// Now and every hour, removes the uploads of processes that died. Any number may run this at once.
    pub async fn keep_sweeping_uploads(&self) {
        loop {
            if let Err(error) = self.sweep_uploads().await {
                tracing::warn!(%error, "abandoned uploads could not be swept");
            }
            tokio::time::sleep(HOUR).await;
        }
    }

    async fn sweep_uploads(&self) -> Result<()> {
        let store = self.media_store().await?;
        for marker in store.list(MARKERS).await? {
            if let Some(unfinished) =
                Unfinished::of_marker(&marker).filter(|upload| upload.is_abandoned(Time::now()))
            {
                let media = self.log.load::<Media>(unfinished.org, unfinished.media).await?;
                unfinished.finish(store, media.state.asset.upload == unfinished.upload).await;
            }
        }
        Ok(())
    }
}
