use image::{Frame, GenericImageView, ImageEncoder, RgbImage, RgbaImage};
use proptest::prelude::*;

use super::*;

const PLACE: &[u8] = b"48.8584N 2.2945E";

/// Exif with an orientation and a pointer to GPS data.
fn exif(orientation: u8) -> Vec<u8> {
    let header = b"II*\0\x08\0\0\0\x02\0";
    let turn = [0x12, 0x01, 3, 0, 1, 0, 0, 0, orientation, 0, 0, 0];
    let gps = [0x25, 0x88, 4, 0, 1, 0, 0, 0, 38, 0, 0, 0, 0, 0, 0, 0, 0, 0];
    [&header[..], &turn, &gps, PLACE].concat()
}

/// Red on the left and blue on the right, with `grain` levels of noise.
fn scene(width: u32, height: u32, grain: u32) -> RgbImage {
    let mut state = 2027_u32;
    RgbImage::from_fn(width, height, |x, _| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        let noise = ((state >> 16) % grain) as u8;
        if x < width / 2 { [255 - noise, noise, noise] } else { [noise, noise, 255 - noise] }.into()
    })
}

fn encoded(pixels: impl Into<DynamicImage>, format: Format, exif: Option<Vec<u8>>) -> Vec<u8> {
    fn write(pixels: DynamicImage, mut encoder: impl ImageEncoder, exif: Option<Vec<u8>>) {
        exif.into_iter().for_each(|exif| encoder.set_exif_metadata(exif).unwrap());
        pixels.write_with_encoder(encoder).unwrap();
    }
    let (pixels, mut bytes) = (pixels.into(), Vec::new());
    match format {
        Format::Jpeg => {
            write(pixels, image::codecs::jpeg::JpegEncoder::new_with_quality(&mut bytes, 95), exif)
        }
        Format::Png => write(pixels, image::codecs::png::PngEncoder::new(&mut bytes), exif),
        Format::Webp => write(pixels, image::codecs::webp::WebPEncoder::new_lossless(&mut bytes), exif),
        _ => {
            let frames = [0, 1].map(|_| Frame::new(pixels.to_rgba8()));
            image::codecs::gif::GifEncoder::new(&mut bytes).encode_frames(frames).unwrap();
            if exif.is_some() {
                bytes.splice(bytes.len() - 1.., [b"\x21\xfe\x10", PLACE, b"\0\x3b"].concat());
            }
        }
    }
    bytes
}

const FORMATS: [Format; 4] = [Format::Jpeg, Format::Png, Format::Webp, Format::Gif];

fn tells_the_place(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, PLACE).is_some()
}

fn pixels(bytes: &[u8]) -> DynamicImage {
    image::load_from_memory(bytes).unwrap()
}

#[test]
fn location_data_goes_and_every_pixel_stays() {
    for format in FORMATS {
        let tagged = encoded(scene(64, 48, 8), format, Some(exif(1)));
        assert!(tells_the_place(&tagged));
        let original = [&tagged, PLACE].concat();

        let picture = accept_now(&original).unwrap();

        assert!(!tells_the_place(&picture.bytes), "{format}");
        assert_eq!(pixels(&picture.bytes), pixels(&original), "{format}");
        assert_eq!((picture.file.format, picture.file.width, picture.file.height), (format, 64, 48));
    }
}

#[test]
fn a_picture_without_metadata_is_kept_byte_for_byte() {
    for format in FORMATS {
        let original = encoded(scene(64, 48, 8), format, None);
        assert_eq!(accept_now(&original).unwrap().bytes, original, "{format}");
    }
}

#[test]
fn a_picture_taken_sideways_is_stored_upright() {
    for format in [Format::Jpeg, Format::Png, Format::Webp] {
        let picture = accept_now(&encoded(scene(400, 300, 1), format, Some(exif(6)))).unwrap();

        let upright = pixels(&picture.bytes);
        assert_eq!(
            (upright.dimensions(), (picture.file.width, picture.file.height)),
            ((300, 400), (300, 400))
        );
        assert!(upright.get_pixel(150, 10)[0] > 240, "the left side is now on top");
        assert!(!tells_the_place(&picture.bytes));
    }
}

#[test]
fn a_picture_cannot_outgrow_the_limit_by_being_turned() {
    let mut state = 2027_u64;
    let noise = RgbaImage::from_fn(2100, 2100, |_, _| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        ((state >> 32) as u32).to_le_bytes().into()
    });
    let decoded = Decoded { pixels: noise.into(), orientation: Orientation::Rotate90, color_profile: None };

    assert_eq!(upright_png(decoded).map(|(_, size)| size).unwrap_err().code(), "media_too_large");
}

#[test]
fn only_still_opaque_pictures_may_become_jpegs() {
    let convertible = |alpha, format| {
        let original = encoded(RgbaImage::from_pixel(8, 8, [9, 9, 9, alpha].into()), format, None);
        accept_now(&original).unwrap().file.convertible
    };
    assert!(convertible(255, Format::Png));
    assert!(!convertible(254, Format::Png));
    assert!(!convertible(255, Format::Gif));
}

#[test]
fn a_picture_that_would_inflate_is_refused_from_its_header() {
    let mut png = encoded(scene(8, 8, 1), Format::Png, None);
    png[16..24].copy_from_slice(&[40_000_u32.to_be_bytes(); 2].concat());
    let checksum = crc32fast::hash(&png[12..29]);
    png[29..33].copy_from_slice(&checksum.to_be_bytes());
    let frame = b"\x2c\0\0\0\0\x01\0\x01\0\0\x02\x02\x44\x01\0".repeat(100);
    let gif = [b"GIF89a\xa0\x0f\xa0\x0f\x80\0\0\0\0\0\xff\xff\xff", &frame[..], b"\x3b"].concat();

    for bomb in [png, gif] {
        assert_eq!(accept_now(&bomb).unwrap_err().code(), "media_too_many_pixels");
    }
}

#[test]
fn a_side_has_a_limit_of_its_own() {
    let accept = |width, height| accept_now(&encoded(scene(width, height, 1), Format::Png, None));

    assert!(accept(MAX_SIDE, 1).is_ok());
    assert_eq!(accept(MAX_SIDE + 1, 1).unwrap_err().code(), "media_too_many_pixels");
    assert_eq!(accept(1, MAX_SIDE + 1).unwrap_err().code(), "media_too_many_pixels");
}

#[test]
fn a_picture_cut_off_anywhere_is_refused() {
    for format in FORMATS {
        let whole = encoded(scene(24, 16, 8), format, None);
        for length in crate::SNIFF_BYTES..whole.len() {
            assert_eq!(
                accept_now(&whole[..length]).unwrap_err().code(),
                "media_damaged",
                "{format} {length}"
            );
        }
    }
}

#[test]
fn quality_gives_way_first_and_size_only_as_far_as_needed() {
    let original = encoded(scene(1200, 900, 64), Format::Png, None);
    let fitted = |bounds| fit_now(&original, bounds).unwrap();
    let at_best = fitted(Bounds::bytes(u64::MAX)).len() as u64;

    assert_eq!(pixels(&fitted(Bounds::bytes(at_best * 9 / 10))).dimensions(), (1200, 900));
    for limit in [at_best / 3, at_best / 10] {
        let small = fitted(Bounds::bytes(limit));
        assert!((limit * 3 / 4..=limit).contains(&(small.len() as u64)), "{} of {limit}", small.len());
        let (width, height) = pixels(&small).dimensions();
        assert!((width * 3).abs_diff(height * 4) < 4);
    }
    assert_eq!(pixels(&fitted(Bounds { sides: 1050, ..Bounds::bytes(u64::MAX) })).dimensions(), (600, 450));
}

#[test]
fn a_jpeg_segment_is_judged_by_its_own_bytes_and_must_have_a_length() {
    let stripped = |jpeg: &[u8]| strip::strip(jpeg, Format::Jpeg).map(|stripped| stripped.bytes);

    assert!(stripped(b"\xff\xd8\xff\xdb\0\0\xff\xd9").is_err());
    assert_eq!(stripped(b"\xff\xd8\xff\xe0\0\x02JFIF\0\xff\xd9").unwrap(), b"\xff\xd8\xff\xd9");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_damaged_picture_is_refused_or_can_be_fitted(
        format in proptest::sample::select(&FORMATS[..]),
        damage in proptest::collection::vec(any::<(proptest::sample::Index, u8)>(), 1..4),
    ) {
        let mut bytes = encoded(scene(24, 16, 8), format, Some(exif(1)));
        for (at, byte) in damage {
            *at.get_mut(&mut bytes) = byte;
        }
        if let Ok(picture) = accept_now(&bytes) {
            prop_assert!(fit_now(&picture.bytes, Bounds::bytes(1_000_000)).is_ok());
        }
    }
}
