//! Pictures: checking and cleaning one as it arrives, and fitting one to a platform.

mod fit;
mod strip;
#[cfg(test)]
mod tests;

use std::io::Cursor;
use std::sync::LazyLock;

use bytes::Bytes;
use crier_domain::Refusal;
use crier_domain::media::{Bounds, File, Format};
use crier_domain::refusal::Kind;
use image::metadata::Orientation;
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, Limits};
use tokio::sync::{Mutex, MutexGuard, Semaphore};

use crate::{damaged, sniff};

pub const MAX_BYTES: usize = 16 << 20;
/// Above the 50 megapixels of a phone's main camera.
const MAX_PIXELS: u64 = 64_000_000;
/// The most that JPEG and GIF can hold. Shrinking takes memory for each pixel of a side: gigabytes, for
/// a picture that is one long row.
const MAX_SIDE: u32 = 65_535;
const MAX_DECODED_BYTES: u64 = 256 << 20;
/// Above an ordinary photo. The largest takes 750 MB to decode, so such pictures go one at a time.
const LARGE_PIXELS: u64 = 16_000_000;
/// Over all frames of an animation, which a platform will decode even though Crier does not.
const MAX_ANIMATED_PIXELS: u64 = 500_000_000;

/// A picture that is ready to be stored.
#[derive(Debug)]
pub struct Picture {
    pub file: File,
    pub bytes: Bytes,
}

/// Checks a picture and removes its metadata, location included. Its pixels are kept as they are,
/// unless the metadata said to turn them.
pub async fn accept(bytes: Bytes) -> Result<Picture, Refusal> {
    off_the_runtime(move || accept_now(&bytes)).await
}

/// The picture as a JPEG within `bounds`, shrunk no further than they need. What is transparent
/// becomes white.
pub async fn fit(bytes: Bytes, bounds: Bounds) -> Result<Bytes, Refusal> {
    off_the_runtime(move || fit_now(&bytes, bounds)).await
}

/// Half the cores are left to everything else. That also bounds the memory of decoded pictures.
async fn off_the_runtime<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Refusal> + Send + 'static,
) -> Result<T, Refusal> {
    static CORES: LazyLock<Semaphore> = LazyLock::new(|| {
        Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).clamp(1, 4)))
    });
    let core = CORES.acquire().await.map_err(Refusal::internal)?;
    let working = tokio::task::spawn_blocking(move || {
        let _core = core;
        work()
    });
    working.await.map_err(Refusal::internal)?
}

fn accept_now(original: &[u8]) -> Result<Picture, Refusal> {
    let format = sniff(original)?;
    let opened = Opened::new(original, format)?;
    let _turn = opened.wait_if_large();
    let stripped = strip::strip(original, format).map_err(|cause| damaged(format, cause))?;
    let (width, height) = opened.decoder.dimensions();
    if u64::from(width) * u64::from(height) * u64::from(stripped.frames) > MAX_ANIMATED_PIXELS {
        let frames = stripped.frames;
        return Err(too_many_pixels(format!(
            "{frames} frames of {width}×{height}; the limit is 500 megapixels in all"
        )));
    }
    // Decoding now means that a picture which was accepted can be fitted later.
    let decoded = opened.decode()?;
    let still = stripped.frames == 1 && format != Format::Gif;
    let frames = (stripped.frames > 1).then_some(stripped.frames);
    let convertible = still && is_opaque(&decoded.pixels);
    let (format, bytes, (width, height)) = if !still || decoded.orientation == Orientation::NoTransforms {
        (format, stripped.bytes, (width, height))
    } else if convertible && format != Format::Png {
        let (bytes, dimensions) =
            fit::jpeg(decoded, Bounds::bytes(MAX_BYTES as u64), fit::ORIGINAL_QUALITIES)?;
        (Format::Jpeg, bytes, dimensions)
    } else {
        let (bytes, dimensions) = upright_png(decoded)?;
        (Format::Png, bytes, dimensions)
    };
    let file = File { format, size: bytes.len() as u64, width, height, convertible, frames, video: None };
    Ok(Picture { file, bytes: bytes.into() })
}

fn fit_now(bytes: &[u8], bounds: Bounds) -> Result<Bytes, Refusal> {
    let opened = Opened::new(bytes, sniff(bytes)?)?;
    let _turn = opened.wait_if_large();
    Ok(fit::jpeg(opened.decode()?, bounds, fit::PLATFORM_QUALITIES)?.0.into())
}

fn upright_png(Decoded { mut pixels, orientation, .. }: Decoded) -> Result<(Vec<u8>, (u32, u32)), Refusal> {
    pixels.apply_orientation(orientation);
    let mut bytes = Vec::new();
    pixels.write_with_encoder(image::codecs::png::PngEncoder::new(&mut bytes)).map_err(Refusal::internal)?;
    if bytes.len() > MAX_BYTES {
        let cause = "The picture's Exif says to turn it, and upright it is over 16 MiB. Turn it before you upload it.";
        return Err(Refusal::new(Kind::TooLarge, "media_too_large", cause).at("file"));
    }
    Ok((bytes, (pixels.width(), pixels.height())))
}

fn is_opaque(pixels: &DynamicImage) -> bool {
    let color = pixels.color();
    let (pixel, channel) =
        (usize::from(color.bytes_per_pixel()), usize::from(color.bytes_per_pixel() / color.channel_count()));
    !color.has_alpha()
        || pixels
            .as_bytes()
            .chunks_exact(pixel)
            .all(|bytes| bytes[pixel - channel..].iter().all(|byte| *byte == 0xff))
}

fn too_many_pixels(what: String) -> Refusal {
    Refusal::invalid("media_too_many_pixels", "file", format!("The picture unpacks to {what}."))
}

/// A picture whose header has been read, and is within the limits.
struct Opened<'a> {
    format: Format,
    decoder: Box<dyn ImageDecoder + 'a>,
}

struct Decoded {
    pixels: DynamicImage,
    orientation: Orientation,
    color_profile: Option<Vec<u8>>,
}

impl<'a> Opened<'a> {
    fn new(bytes: &'a [u8], format: Format) -> Result<Self, Refusal> {
        let codec = match format {
            Format::Jpeg => ImageFormat::Jpeg,
            Format::Png => ImageFormat::Png,
            Format::Webp => ImageFormat::WebP,
            Format::Gif => ImageFormat::Gif,
            Format::Mp4 | Format::Mov => {
                return Err(Refusal::invalid("media_type_unsupported", "file", "The file is not a picture."));
            }
        };
        let mut reader = ImageReader::with_format(Cursor::new(bytes), codec);
        let mut limits = Limits::default();
        limits.max_alloc = Some(MAX_DECODED_BYTES);
        reader.limits(limits);
        let decoder = reader.into_decoder().map_err(|error| undecodable(format, error))?;
        let (width, height) = decoder.dimensions();
        if width == 0 || height == 0 {
            return Err(damaged(format, "it has no pixels"));
        }
        if u64::from(width) * u64::from(height) > MAX_PIXELS || decoder.total_bytes() > MAX_DECODED_BYTES {
            return Err(too_many_pixels(format!("{width}×{height}; the limit is 64 megapixels and 256 MiB")));
        }
        if width.max(height) > MAX_SIDE {
            return Err(too_many_pixels(format!("{width}×{height}; the limit is {MAX_SIDE} pixels a side")));
        }
        Ok(Self { format, decoder: Box::new(decoder) })
    }

    fn wait_if_large(&self) -> Option<MutexGuard<'static, ()>> {
        static LARGE: Mutex<()> = Mutex::const_new(());
        let (width, height) = self.decoder.dimensions();
        (u64::from(width) * u64::from(height) > LARGE_PIXELS).then(|| LARGE.blocking_lock())
    }

    fn decode(mut self) -> Result<Decoded, Refusal> {
        let orientation = self.decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let color_profile = self.decoder.icc_profile().ok().flatten();
        let pixels =
            DynamicImage::from_decoder(self.decoder).map_err(|error| undecodable(self.format, error))?;
        Ok(Decoded { pixels, orientation, color_profile })
    }
}

fn undecodable(format: Format, error: ImageError) -> Refusal {
    match error {
        ImageError::Limits(_) => too_many_pixels("more than the limit of 64 megapixels and 256 MiB".into()),
        ImageError::IoError(_) => damaged(format, crate::CUT_OFF),
        error => damaged(format, format_args!("it cannot be decoded ({})", error.to_string().trim())),
    }
}
