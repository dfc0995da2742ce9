//! Whether a post's media suit a platform, and which pictures must be made to.

use std::ops::RangeInclusive;

use super::rules::{ImageRules, VideoRules};
use super::{Bounds, File, Format, Video};
use crate::Platform;
use crate::text::{Limits, Violation};

#[derive(Debug, Default, PartialEq)]
pub struct Checked {
    pub violations: Vec<Violation>,
    /// What Crier will change for this platform, or what it may not like. They stop nothing.
    pub notices: Vec<Violation>,
}

/// Finds every problem that `files` have on `platform`.
pub fn check<'f>(
    platform: Platform,
    limits: Limits,
    files: impl ExactSizeIterator<Item = &'f File> + Clone,
) -> Checked {
    let mut checked = Checked::default();
    if files.len() == 0 {
        return checked;
    }
    let (count, images) = (files.len(), ImageRules::of(platform).map(|rules| rules.within(limits)));
    let has_video = files.clone().any(|file| file.video.is_some());
    if has_video && count > 1 {
        checked.violations.push(Violation::new("video_alone", "A video must be the only media of its post."));
    } else if let Some(most) = images.as_ref().map(|rules| rules.most).filter(|most| count > *most) {
        let message = format!("The post has {count} pictures; {platform} takes {most}.");
        checked.violations.push(over(Violation::new("too_much_media", message), count as u64, most as u64));
    }
    for (index, file) in files.enumerate() {
        let mut subject = Subject { platform, index, file, found: &mut checked.violations };
        match (&file.video, &images) {
            (Some(video), _) => {
                let rules = VideoRules::of(platform).within(limits);
                subject.check_video(video, &rules);
                subject.check_encoding(video, &rules);
                if video.index_last && rules.prefers_index_first {
                    let asks = "asks for it first. If it is turned down, export it with fast start";
                    checked.notices.push(subject.violation("video_index_last", "has its index last", asks));
                }
            }
            (None, Some(rules)) => subject.check_image(rules),
            (None, None) => subject.add("media_type_unsupported", "is a picture", "takes only video"),
        }
        if conversion(platform, limits, file).is_some() {
            let message = format!("Media {index} will go to {platform} as a JPEG within its limits.");
            checked
                .notices
                .push(Violation { media: Some(index), ..Violation::new("media_resized", message) });
        }
    }
    checked
}

/// The bounds of the JPEG that `platform` gets in place of `file`, if it cannot take the file itself.
pub fn conversion(platform: Platform, limits: Limits, file: &File) -> Option<Bounds> {
    let rules = ImageRules::of(platform).filter(|_| file.convertible)?.within(limits);
    let suits = rules.formats.contains(&file.format)
        && file.size <= rules.bounds.bytes
        && rules.bounds.holds_dimensions(file.width, file.height);
    (!suits).then_some(rules.bounds)
}

fn over(violation: Violation, length: u64, limit: u64) -> Violation {
    Violation { length: length.try_into().ok(), limit: limit.try_into().ok(), ..violation }
}

/// One file on one platform.
struct Subject<'a> {
    platform: Platform,
    index: usize,
    file: &'a File,
    found: &'a mut Vec<Violation>,
}

impl Subject<'_> {
    fn check_image(&mut self, rules: &ImageRules) {
        self.check_ratio(&rules.ratio);
        if self.file.convertible {
            return;
        }
        let (before, mut bounds) = (self.found.len(), rules.bounds);
        if self.file.format == Format::Gif {
            bounds.bytes = rules.gif_bytes.unwrap_or(bounds.bytes);
            bounds.pixels = rules.gif_pixels.unwrap_or(bounds.pixels);
            let frames = self.file.frames.map(u64::from);
            self.check_most("too_many_frames", frames, rules.gif_frames.map(u64::from), "frames");
        }
        self.check_format(rules.formats);
        self.check_bounds(bounds);
        self.advise(before, "GIFs and transparent or moving pictures are not converted.");
    }

    fn check_video(&mut self, video: &Video, rules: &VideoRules) {
        self.check_format(rules.formats);
        let before = self.found.len();
        self.check_bounds(rules.bounds);
        self.advise(before, "Export a smaller copy.");
        self.check_ratio(&rules.ratio);
        let &File { width, height, .. } = self.file;
        let sides = [("wide", width, &rules.width), ("high", height, &rules.height)];
        if let Some((way, _, range)) = sides.into_iter().find(|(_, side, range)| !range.contains(side)) {
            let takes = match (range.start(), *range.end()) {
                (least, u32::MAX) => format!("needs video at least {least} pixels {way}"),
                (least, most) => format!("takes video from {least} to {most} pixels {way}"),
            };
            self.add("media_dimensions", &format!("is {width}×{height}"), &takes);
        }
        let (duration, (least, most)) = (video.duration_ms, rules.duration_ms.clone().into_inner());
        let seconds = |millis: u64| millis as f64 / 1000.0;
        let lasts = format!("lasts {} s", seconds(duration));
        if duration < least {
            self.add_over("video_too_short", &lasts, &format!("needs {} s", seconds(least)), duration, least);
        } else if duration > most {
            self.add_over("video_too_long", &lasts, &format!("takes {} s", seconds(most)), duration, most);
        }
        // Phones' frame rates wander a little around the nominal one.
        let rate = video.frame_rate.round() as u64;
        self.check_most("video_frame_rate", Some(rate), rules.frame_rate.map(u64::from), "frames a second");
        let least = u64::from(rules.least_frame_rate);
        if rate < least {
            let has = format!("has {rate} frames a second");
            self.add_over("video_frame_rate", &has, &format!("needs {least}"), rate, least);
        }
    }

    fn check_encoding(&mut self, video: &Video, rules: &VideoRules) {
        let before = self.found.len();
        self.check_codec("is", Some(&video.video_codec), rules.codecs);
        self.check_codec("has colour", video.chroma.as_deref(), rules.chroma.as_slice());
        // An encoder overshoots its target a little.
        let megabits = (video.bit_rate as f64 / 1e6).round() as u64;
        self.check_most("video_bit_rate", Some(megabits), rules.megabits_a_second, "Mbit/s of picture");
        self.check_codec("has sound", video.audio_codec.as_deref(), rules.audio_codecs);
        let (channels, rate) = (video.audio_channels.map(u64::from), video.audio_sample_rate.map(u64::from));
        self.check_most("video_sound_unsupported", channels, rules.audio_channels, "channels of sound");
        self.check_most("video_sound_unsupported", rate, rules.audio_sample_rate, "Hz sound");
        self.advise(before, "Export it again with that setting.");
    }

    fn check_most(&mut self, code: &'static str, value: Option<u64>, most: Option<u64>, unit: &str) {
        if let Some((value, most)) = value.zip(most).filter(|(value, most)| value > most) {
            self.add_over(code, &format!("has {value} {unit}"), &format!("takes {most}"), value, most);
        }
    }

    /// Adds `advice` to each violation from the place `first` on.
    fn advise(&mut self, first: usize, advice: &str) {
        for violation in &mut self.found[first..] {
            violation.message.extend([" ", advice]);
        }
    }

    fn check_codec(&mut self, subject: &str, codec: Option<&str>, taken: &[&str]) {
        if let Some(codec) = codec.filter(|codec| !taken.is_empty() && !taken.contains(codec)) {
            let takes = format!("takes {}", taken.join(", "));
            self.add("video_codec_unsupported", &format!("{subject} encoded as {codec}"), &takes);
        }
    }

    fn check_format(&mut self, formats: &[Format]) {
        if !formats.contains(&self.file.format) {
            let names: Vec<_> = formats.iter().map(Format::to_string).collect();
            let (is, takes) = (format!("is a {}", self.file.format), format!("takes {}", names.join(", ")));
            self.add("media_type_unsupported", &is, &takes);
        }
    }

    fn check_bounds(&mut self, bounds: Bounds) {
        let &File { size, width, height, .. } = self.file;
        if size > bounds.bytes {
            let (has, takes) = (format!("has {size} bytes"), format!("takes {}", bounds.bytes));
            self.add_over("media_too_large", &has, &takes, size, bounds.bytes);
        }
        if !bounds.holds_dimensions(width, height) {
            let takes = match bounds.sides {
                u32::MAX => format!("takes {} pixels", bounds.pixels),
                sides => format!("takes a width and height that add up to {sides}"),
            };
            self.add("media_dimensions", &format!("is {width}×{height}"), &takes);
        }
    }

    fn check_ratio(&mut self, ratio: &RangeInclusive<f64>) {
        let &File { width, height, .. } = self.file;
        if !ratio.contains(&(f64::from(width) / f64::from(height))) {
            let takes =
                format!("takes widths from {:.2} to {:.2} times the height", ratio.start(), ratio.end());
            self.add("media_aspect_ratio", &format!("is {width}×{height}"), &takes);
        }
    }

    fn violation(&self, code: &'static str, fact: &str, rule: &str) -> Violation {
        let message = format!("Media {} {fact}; {} {rule}.", self.index, self.platform);
        Violation { media: Some(self.index), ..Violation::new(code, message) }
    }

    fn add(&mut self, code: &'static str, fact: &str, rule: &str) {
        self.found.push(self.violation(code, fact, rule));
    }

    fn add_over(&mut self, code: &'static str, fact: &str, rule: &str, length: u64, limit: u64) {
        self.found.push(over(self.violation(code, fact, rule), length, limit));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use strum::VariantArray;

    use super::*;

    fn photo(size: u64, width: u32, height: u32) -> File {
        File { format: Format::Jpeg, size, width, height, convertible: true, ..File::default() }
    }

    fn film(duration_ms: u64, frame_rate: f64, codec: &str) -> File {
        let video = Video { duration_ms, frame_rate, video_codec: codec.into(), ..Video::default() };
        File { format: Format::Mp4, convertible: false, video: Some(video), ..photo(1000, 1920, 1080) }
    }

    fn codes(platform: Platform, files: &[File]) -> Vec<&'static str> {
        check(platform, Limits::default(), files.iter())
            .violations
            .iter()
            .map(|violation| violation.code)
            .collect()
    }

    #[test]
    fn a_large_photo_is_converted_only_where_it_must_be() {
        let large = [photo(5_000_001, 4000, 3000)];
        let on_bluesky = check(Platform::Bluesky, Limits::default(), large.iter());
        assert_eq!((on_bluesky.violations.len(), on_bluesky.notices[0].code), (0, "media_resized"));
        assert_eq!(check(Platform::Mastodon, Limits::default(), large.iter()), Checked::default());
        assert_eq!(conversion(Platform::Bluesky, Limits::default(), &photo(2_000_000, 4000, 3000)), None);
        assert_eq!(
            conversion(Platform::Telegram, Limits::default(), &photo(1000, 6000, 4001)).unwrap().sides,
            10_000
        );
    }

    #[test]
    fn what_cannot_be_converted_is_refused_with_its_figures() {
        let gif = [File { format: Format::Gif, convertible: false, ..photo(12_000_000, 6000, 4001) }];
        assert_eq!(
            codes(Platform::Telegram, &gif),
            ["media_type_unsupported", "media_too_large", "media_dimensions"]
        );
        assert!(codes(Platform::X, &gif).is_empty());
        let too_large = &check(Platform::Bluesky, Limits::default(), gif.iter()).violations[0];
        assert_eq!(
            (too_large.media, too_large.length, too_large.limit),
            (Some(0), Some(12_000_000), Some(2_000_000))
        );
    }

    #[test]
    fn the_set_is_checked_as_well_as_each_file() {
        assert_eq!(codes(Platform::Bluesky, &vec![photo(1, 1, 1); 5]), ["too_much_media"]);
        assert_eq!(codes(Platform::Discord, &[photo(1, 1, 1), film(1000, 30.0, "h264")]), ["video_alone"]);
        assert_eq!(codes(Platform::Instagram, &[photo(1, 900, 1600)]), ["media_aspect_ratio"]);
        assert_eq!(codes(Platform::Youtube, &[photo(1, 1, 1)]), ["media_type_unsupported"]);
    }

    #[test]
    fn every_fault_of_a_video_is_listed() {
        assert_eq!(
            codes(Platform::X, &[film(141_000, 120.0, "av1")]),
            ["video_too_long", "video_frame_rate", "video_codec_unsupported"]
        );
        assert!(codes(Platform::X, &[film(140_000, 60.02, "h264")]).is_empty());
        let small = File { width: 640, height: 359, ..film(5000, 22.0, "h264") };
        assert_eq!(codes(Platform::Tiktok, &[small]), ["media_dimensions", "video_frame_rate"]);
        let mut wide = File { width: 3840, ..film(5000, 23.976, "h264") };
        wide.video.as_mut().unwrap().audio_codec = Some("opus".into());
        assert_eq!(codes(Platform::Threads, &[wide]), ["media_dimensions", "video_codec_unsupported"]);
        assert_eq!(codes(Platform::Instagram, &[film(2999, 30.0, "hevc")]), ["video_too_short"]);
    }

    #[test]
    fn an_encoding_is_refused_only_where_and_when_it_is_known_to_fail() {
        let encoded = |change: fn(&mut Video)| {
            let mut file = film(5000, 30.0, "h264");
            change(file.video.as_mut().unwrap());
            [file]
        };
        let dense = encoded(|video| video.bit_rate = 40_000_000);
        assert_eq!(
            check(Platform::Instagram, Limits::default(), dense.iter()).violations[0].message,
            "Media 0 has 40 Mbit/s of picture; instagram takes 25. Export it again with that setting."
        );
        assert!(codes(Platform::Threads, &dense).is_empty() && codes(Platform::Facebook, &dense).is_empty());
        assert_eq!(
            codes(Platform::Threads, &encoded(|video| video.bit_rate = 101_000_000)),
            ["video_bit_rate"]
        );
        assert!(codes(Platform::Instagram, &encoded(|video| video.bit_rate = 25_300_000)).is_empty());

        let efficient = encoded(|video| video.audio_codec = Some("he-aac".into()));
        assert_eq!(codes(Platform::X, &efficient), ["video_codec_unsupported"]);
        assert!(codes(Platform::Threads, &efficient).is_empty());

        let last =
            check(Platform::Threads, Limits::default(), encoded(|video| video.index_last = true).iter());
        assert_eq!((last.violations.len(), last.notices[0].code), (0, "video_index_last"));
    }

    #[test]
    fn a_video_may_reach_a_platforms_size_and_not_pass_it() {
        use Platform::*;
        let of_size = |size| [File { size, ..film(5000, 30.0, "h264") }];
        for (platform, most) in [
            (Gab, (250 << 20) - 1),
            (Pinterest, 2 << 30),
            (Tiktok, 4 << 30),
            (Facebook, 10_000_000_000),
            (Youtube, 256 << 30),
        ] {
            assert!(codes(platform, &of_size(most)).is_empty(), "{platform}");
            assert_eq!(codes(platform, &of_size(most + 1)), ["media_too_large"], "{platform}");
        }
    }

    #[test]
    fn a_gif_has_limits_of_its_own() {
        let gif =
            [File { format: Format::Gif, convertible: false, frames: Some(251), ..photo(1, 1281, 720) }];
        assert_eq!(codes(Platform::Linkedin, &gif), ["too_many_frames"]);
        assert_eq!(codes(Platform::Mastodon, &gif), ["media_dimensions"]);
        let pleroma = Limits { characters: Some(5000), ..Limits::default() };
        assert_eq!(check(Platform::Mastodon, pleroma, gif.iter()), Checked::default());
    }

    #[test]
    fn a_servers_own_limits_stand_in_for_the_defaults() {
        let limits =
            Limits { images: Some(6), image_bytes: Some(500), video_bytes: Some(500), ..Limits::default() };
        let on_server = |files: &[File]| check(Platform::Mastodon, limits, files.iter()).violations;
        assert_eq!(on_server(&vec![photo(1, 1, 1); 6]), []);
        assert_eq!(on_server(&[film(1000, 30.0, "h264")])[0].limit, Some(500));
        assert_eq!(conversion(Platform::Mastodon, limits, &photo(501, 1, 1)).unwrap().bytes, 500);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_photo_is_never_refused_for_its_size(size: u64, side in 1..20_000_u32) {
            for &platform in Platform::VARIANTS.iter().filter(|platform| ImageRules::of(**platform).is_some()) {
                prop_assert!(codes(platform, &[photo(size, side, side)]).is_empty());
            }
        }
    }
}
