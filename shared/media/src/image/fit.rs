//! Encoding a picture as the best JPEG that stays within bounds.
//!
//! Quality gives way first, and then size. Each choice is tried on a sample of the picture, so the
//! whole of it is usually encoded once.

use std::borrow::Cow;

use crier_domain::Refusal;
use crier_domain::media::Bounds;
use fast_image_resize::images::{TypedImage, TypedImageRef};
use fast_image_resize::pixels::U8x3;
use fast_image_resize::{FilterType, ResizeAlg, ResizeOptions, Resizer};
use image::{DynamicImage, RgbImage};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use super::Decoded;

pub const ORIGINAL_QUALITIES: &[u8] = &[92, 88, 80, 72];
pub const PLATFORM_QUALITIES: &[u8] = &[88, 80, 72, 64];

/// The side of the squares that JPEG encodes one by one.
const BLOCK: usize = 16;
const SAMPLE_BLOCKS: usize = 1024;
/// The share of the limit to aim for, which leaves room for the sample's error.
const AIM: f64 = 0.95;
/// A size down to this share of the aim is not worth another try.
const CLOSE_ENOUGH: f64 = 0.85;
const MAX_TRIES: usize = 4;
const MAX_SIDE: f64 = u16::MAX as f64;
const MAX_PROFILE_BYTES: usize = 64 << 10;

/// The JPEG, and its width and height.
pub fn jpeg(decoded: Decoded, bounds: Bounds, qualities: &[u8]) -> Result<(Vec<u8>, (u32, u32)), Refusal> {
    let Decoded { pixels, orientation, color_profile } = decoded;
    // A profile for grey or CMYK no longer describes the pixels.
    let profile =
        color_profile.filter(|icc| icc.get(16..20) == Some(b"RGB ") && icc.len() <= MAX_PROFILE_BYTES);
    let mut upright = DynamicImage::from(on_white(pixels));
    upright.apply_orientation(orientation);
    let source = upright.into_rgb8();

    let mut aim = bounds.bytes as f64 * AIM - profile.as_ref().map_or(0, Vec::len) as f64;
    for _ in 0..MAX_TRIES {
        let (picture, quality) = choose(&source, bounds, aim.max(1.0), qualities)?;
        let bytes = encode(&picture, picture.dimensions(), quality, profile.as_deref())?;
        if bytes.len() as u64 <= bounds.bytes {
            return Ok((bytes, picture.dimensions()));
        }
        aim = aim.min(estimate(&picture, quality)?) * AIM * bounds.bytes as f64 / bytes.len() as f64;
    }
    let message = format!("The picture could not be brought under {} bytes.", bounds.bytes);
    Err(Refusal::invalid("media_too_large", "file", message))
}

/// The size and quality that are expected to come to at most `aim` bytes.
fn choose<'a>(
    source: &'a RgbImage,
    bounds: Bounds,
    aim: f64,
    qualities: &[u8],
) -> Result<(Cow<'a, RgbImage>, u8), Refusal> {
    let (width, height) = (f64::from(source.width()), f64::from(source.height()));
    let largest = (bounds.pixels as f64 / (width * height))
        .sqrt()
        .min(f64::from(bounds.sides) / (width + height))
        .min(MAX_SIDE / width.max(height))
        .min(1.0);
    let mut picture = scaled(source, largest)?;
    let (mut quality, mut size) = (0, 0.0);
    for &lower in qualities {
        (quality, size) = (lower, estimate(&picture, lower)?);
        if size <= aim {
            return Ok((picture, quality));
        }
    }
    // Size goes as a power of the scale: a guess at first, and then what the last try showed.
    // Shrinking smooths away grain, so the power is usually above 2.
    let (mut scale, mut power) = (largest, 2.5);
    for _ in 0..MAX_TRIES {
        let next = (scale * (aim * 0.97 / size).powf(1.0 / power)).min(largest);
        drop(picture);
        picture = scaled(source, next)?;
        let next_size = estimate(&picture, quality)?;
        let shown = (next_size / size).ln() / (next / scale).ln();
        (scale, size, power) =
            (next, next_size, if shown.is_finite() { shown.clamp(1.0, 8.0) } else { power });
        if (aim * CLOSE_ENOUGH..=aim).contains(&size) {
            break;
        }
    }
    Ok((picture, quality))
}

fn on_white(pixels: DynamicImage) -> RgbImage {
    if !pixels.color().has_alpha() {
        return pixels.into_rgb8();
    }
    let layered = pixels.into_rgba8();
    RgbImage::from_fn(layered.width(), layered.height(), |x, y| {
        let [red, green, blue, alpha] = layered[(x, y)].0.map(u16::from);
        [red, green, blue].map(|color| (255 - (255 - color) * alpha / 255) as u8).into()
    })
}

fn scaled(source: &RgbImage, scale: f64) -> Result<Cow<'_, RgbImage>, Refusal> {
    if scale >= 1.0 {
        return Ok(Cow::Borrowed(source));
    }
    let side = |side: u32| ((f64::from(side) * scale) as u32).max(1);
    let (width, height) = (side(source.width()), side(source.height()));
    let mut smaller = RgbImage::new(width, height);
    let from = TypedImageRef::<U8x3>::from_buffer(source.width(), source.height(), source)
        .map_err(Refusal::internal)?;
    let mut to = TypedImage::<U8x3>::from_buffer(width, height, &mut smaller).map_err(Refusal::internal)?;
    let options = ResizeOptions::new().resize_alg(ResizeAlg::Convolution(FilterType::CatmullRom));
    Resizer::new().resize_typed(&from, &mut to, &options).map_err(Refusal::internal)?;
    Ok(Cow::Owned(smaller))
}

/// The bytes that `picture` would take, judged by a column of blocks drawn evenly from all over it.
fn estimate(picture: &RgbImage, quality: u8) -> Result<f64, Refusal> {
    /// Neighbours are sampled together, since a block is encoded as its difference from the last.
    const RUN: usize = 4 * BLOCK;
    const RUNS: usize = SAMPLE_BLOCKS * BLOCK / RUN;
    let (width, height) = (picture.width() as usize, picture.height() as usize);
    let (columns, rows) = (width / RUN, height / BLOCK);
    if columns * rows < 2 * RUNS {
        return Ok(encode(picture, picture.dimensions(), quality, None)?.len() as f64);
    }
    let mut sample = Vec::with_capacity(RUNS * RUN * BLOCK * 3);
    for run in 0..RUNS {
        // Steps of the golden ratio fall in with no pattern of the picture's.
        let column = ((run as f64 * 0.618_033_988_75).fract() * columns as f64) as usize;
        let (left, top) = (column * RUN, run * rows / RUNS * BLOCK);
        for y in top..top + BLOCK {
            sample.extend_from_slice(&picture.as_raw()[(y * width + left) * 3..][..RUN * 3]);
        }
    }
    let bytes = encode(&sample, (RUN as u32, (RUNS * BLOCK) as u32), quality, None)?.len();
    Ok(bytes as f64 * (width * height) as f64 / (RUNS * RUN * BLOCK) as f64)
}

fn encode(
    rgb: &[u8],
    (width, height): (u32, u32),
    quality: u8,
    profile: Option<&[u8]>,
) -> Result<Vec<u8>, Refusal> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, quality);
    encoder.set_sampling_factor(SamplingFactor::R_4_2_0);
    if let Some(profile) = profile {
        encoder.add_icc_profile(profile).map_err(Refusal::internal)?;
    }
    let side = |side: u32| u16::try_from(side).map_err(Refusal::internal);
    encoder.encode(rgb, side(width)?, side(height)?, ColorType::Rgb).map_err(Refusal::internal)?;
    Ok(bytes)
}
