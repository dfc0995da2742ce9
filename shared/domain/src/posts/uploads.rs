//! The part of an attempt that hands media to the platform. Nothing is public until it is over, so
//! an attempt that is lost during it leaves no doubt.

use std::time::Duration;

use super::attempts::PublishPolicy;
use super::event::PostEvent;
use super::state::{Post, Target};
use crate::Time;
use crate::ids::TargetId;
use crate::time::MINUTE;

/// The slowest upload that is waited for: 2 Mbit/s.
const BYTES_A_SECOND: u64 = 250_000;

fn time_to_send(bytes: u64) -> Duration {
    Duration::from_secs(bytes / BYTES_A_SECOND).min(MINUTE * 20)
}

impl Post {
    fn in_attempt(&self, id: TargetId, attempt: u32) -> Option<&Target> {
        self.target(id).ok().filter(|target| target.is_in_attempt(attempt))
    }

    /// `bytes` is the size of the post's media.
    pub fn start_uploads(
        &self,
        id: TargetId,
        attempt: u32,
        bytes: u64,
        now: Time,
        policy: PublishPolicy,
    ) -> Vec<PostEvent> {
        let overdue_at = policy.overdue_at(now) + time_to_send(bytes);
        self.in_attempt(id, attempt)
            .map(|_| PostEvent::UploadsStarted { target: id, overdue_at })
            .into_iter()
            .collect()
    }

    /// The platform holds file number `index` under `handle`, which later attempts use again.
    pub fn upload_landed(&self, id: TargetId, attempt: u32, index: usize, handle: &str) -> Vec<PostEvent> {
        let target = self.in_attempt(id, attempt).filter(|target| target.uploads.len() == index);
        target.map(|_| PostEvent::UploadLanded { target: id, handle: handle.into() }).into_iter().collect()
    }

    /// Only the worker whose event is stored may go on to post. `bytes` is what goes along with the post.
    pub fn finish_uploads(
        &self,
        id: TargetId,
        attempt: u32,
        bytes: u64,
        now: Time,
        policy: PublishPolicy,
    ) -> Vec<PostEvent> {
        let overdue_at = policy.overdue_at(now) + time_to_send(bytes);
        self.in_attempt(id, attempt)
            .map(|_| PostEvent::UploadsFinished { target: id, overdue_at })
            .into_iter()
            .collect()
    }
}
