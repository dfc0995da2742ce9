//! What each platform allows.

use serde::{Deserialize, Serialize};

use super::{Counting, bluesky};
use crate::Platform;

/// The most parts that a thread may have.
pub const MAX_PARTS: usize = 25;

const URL_LENGTH: usize = 23;
const TELEGRAM_CAPTION: usize = 1024;
const YOUTUBE_TITLE: usize = 100;
const YOUTUBE_DESCRIPTION_BYTES: usize = 5000;
/// No server is believed past this, since the work of splitting grows with the limit.
const HIGHEST_LIMIT: usize = 100_000;

/// What one server reports of itself. Only Mastodon and its relatives differ from server to server.
#[derive(Clone, Copy, Default, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Limits {
    pub characters: Option<u32>,
    pub url_length: Option<u32>,
    pub images: Option<u32>,
    pub image_bytes: Option<u64>,
    pub image_pixels: Option<u64>,
    pub video_bytes: Option<u64>,
    pub video_pixels: Option<u64>,
    pub frame_rate: Option<u32>,
    pub video_seconds: Option<u32>,
    pub alt_length: Option<u32>,
}

/// The rules for one post on one channel. Channels with equal rules get equal text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rules {
    pub platform: Platform,
    /// The most that a part may count. The first may be allowed less: see [`Rules::limit_of`].
    pub limit: usize,
    pub counting: Counting,
    /// 1 where there are no threads.
    pub max_parts: usize,
    url_length: usize,
    pub(super) has_media: bool,
    has_own_title: bool,
}

impl Rules {
    pub fn of(platform: Platform, limits: Limits) -> Self {
        use Platform::*;
        let (limit, counting, max_parts) = match platform {
            Bluesky => (300, Counting::Bluesky, MAX_PARTS),
            Mastodon => (500, Counting::Mastodon, MAX_PARTS),
            Gab => (5000, Counting::Mastodon, MAX_PARTS),
            X => (280, Counting::XWeighted, MAX_PARTS),
            Threads => (500, Counting::EmojiBytes, MAX_PARTS),
            Linkedin | LinkedinPages => (3000, Counting::LinkedinEscaped, 1),
            Facebook => (63_206, Counting::CodePoints, 1),
            Instagram => (2200, Counting::CodePoints, 1),
            Pinterest => (800, Counting::CodePoints, 1),
            Youtube => (5000, Counting::CodePoints, 1),
            Tiktok => (2200, Counting::Utf16Units, 1),
            Slack => (4000, Counting::SlackEscaped, MAX_PARTS),
            // An adapter does not say what its platform takes, and refuses what is too long.
            Adapter => (HIGHEST_LIMIT, Counting::CodePoints, 1),
            // On these two a thread is a run of consecutive messages.
            Discord => (2000, Counting::DiscordEscaped, MAX_PARTS),
            Telegram => (4096, Counting::Utf16Units, MAX_PARTS),
        };
        let reported = |value: Option<u32>| {
            let value = value.filter(|&value| value > 0 && counting == Counting::Mastodon)?;
            Some(HIGHEST_LIMIT.min(value as usize))
        };
        Self {
            platform,
            limit: reported(limits.characters).unwrap_or(limit),
            counting,
            max_parts,
            url_length: reported(limits.url_length).unwrap_or(URL_LENGTH),
            has_media: false,
            has_own_title: false,
        }
    }

    /// The rules for a post that has media, which rides on its first part.
    pub fn with_media(self) -> Self {
        Self { has_media: true, ..self }
    }

    /// The rules for a post whose title is given apart from its text.
    pub fn with_own_title(self) -> Self {
        Self { has_own_title: true, ..self }
    }

    /// The rules where each part also carries `text`, such as a content warning, within its limit.
    pub fn reserving(self, text: &str) -> Self {
        Self { limit: self.limit.saturating_sub(self.length(text)).max(1), ..self }
    }

    /// The length of `text` as the platform counts it.
    pub fn length(&self, text: &str) -> usize {
        self.counting.length(text, self.url_length)
    }

    /// The most that this part, from 0, may count.
    pub fn limit_of(&self, part: usize) -> usize {
        match self.platform {
            Platform::Telegram if self.has_media && part == 0 => TELEGRAM_CAPTION,
            _ => self.limit,
        }
    }

    pub fn needs_media(&self) -> bool {
        use Platform::*;
        matches!(self.platform, Instagram | Pinterest | Youtube | Tiktok)
    }

    /// The most characters in the first line, where that line is the title.
    pub fn title_limit(&self) -> Option<usize> {
        (self.platform == Platform::Youtube && !self.has_own_title).then_some(YOUTUBE_TITLE)
    }

    /// The size of `text` in bytes and the limit on that, where there is one and it is passed.
    pub(super) fn excess_bytes(&self, text: &str) -> Option<(usize, usize)> {
        let (bytes, limit) = match self.platform {
            Platform::Bluesky if text.len() > bluesky::MAX_BYTES => {
                (bluesky::as_shown(text).len(), bluesky::MAX_BYTES)
            }
            Platform::Youtube if self.has_own_title => (text.len(), YOUTUBE_DESCRIPTION_BYTES),
            // A single line counts whole, so that a word which no description could hold is cut.
            Platform::Youtube => {
                let description = text.split_once('\n').map_or(text, |(_, rest)| rest.trim_start());
                (description.len(), YOUTUBE_DESCRIPTION_BYTES)
            }
            _ => return None,
        };
        (bytes > limit).then_some((bytes, limit))
    }
}
