//! A file's type, from its first bytes and never from its name.

use crier_domain::Refusal;
use crier_domain::media::Format;

/// How much of a file [`sniff`] needs.
pub const SNIFF_BYTES: usize = 12;

pub fn sniff(start: &[u8]) -> Result<Format, Refusal> {
    let what = match start {
        [] => return Err(Refusal::invalid("media_empty", "file", "The file is empty.")),
        [0xff, 0xd8, 0xff, ..] => return Ok(Format::Jpeg),
        _ if start.starts_with(b"\x89PNG\r\n\x1a\n") => return Ok(Format::Png),
        _ if start.starts_with(b"GIF87a") || start.starts_with(b"GIF89a") => return Ok(Format::Gif),
        _ if start.starts_with(b"RIFF") && start.get(8..12) == Some(b"WEBP") => return Ok(Format::Webp),
        [_, _, _, _, b'f', b't', b'y', b'p', brand @ ..] => match brand.get(..4) {
            Some(b"qt  ") => return Ok(Format::Mov),
            Some(b"heic" | b"heix" | b"hevc" | b"mif1" | b"msf1") => "a HEIC picture",
            Some(b"avif" | b"avis") => "an AVIF picture",
            Some(b"M4A " | b"M4B ") => "sound alone",
            _ => return Ok(Format::Mp4),
        },
        // QuickTime is older than the box that names a file's type.
        _ if matches!(start.get(4..8), Some(b"moov" | b"mdat" | b"wide")) => return Ok(Format::Mov),
        [0x1a, 0x45, 0xdf, 0xa3, ..] => "a WebM or Matroska video",
        [b'<', ..] => "markup, such as HTML or SVG",
        _ => "of another type",
    };
    let message =
        format!("By its content the file is {what}. Crier takes JPEG, PNG, WebP, GIF, MP4 and MOV.");
    Err(Refusal::invalid("media_type_unsupported", "file", message))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn relatives_of_mp4_are_told_apart_and_named() {
        assert_eq!(sniff(b"\0\0\0\x18ftypisom"), Ok(Format::Mp4));
        assert_eq!(sniff(b"\0\0\0\x14ftypqt  "), Ok(Format::Mov));
        assert!(sniff(b"\0\0\0\x18ftypheic").unwrap_err().to_string().contains("HEIC"));
        assert!(sniff(b"<svg xmlns=").unwrap_err().to_string().contains("SVG"));
        assert_eq!(sniff(b"RIFF\0\0\0\0WAVE").unwrap_err().code(), "media_type_unsupported");
    }
}
