//! What each platform takes.

use crier_domain::Platform;
use crier_domain::text::{Counting, Limits, Rules};
use serde::Serialize;
use strum::VariantArray;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = PlatformRules)]
pub struct PlatformView {
    pub id: Platform,
    pub object: &'static str,
    /// Whether a live channel can post to it. The sandbox emulates them all.
    pub live: bool,
    /// The length of one part, unless a channel's own server reports another.
    pub limit: usize,
    pub counting: Counting,
    /// 1 where there are no threads.
    pub max_parts: usize,
    pub needs_media: bool,
}

pub fn platforms() -> Vec<PlatformView> {
    let view = |&id| {
        let rules @ Rules { limit, counting, max_parts, .. } = Rules::of(id, Limits::default());
        let live = crier_platforms::connector(id).is_some();
        PlatformView {
            id,
            object: "platform",
            live,
            limit,
            counting,
            max_parts,
            needs_media: rules.needs_media(),
        }
    };
    Platform::VARIANTS.iter().map(view).collect()
}
