//! Reading, cleaning, fitting and storing pictures and video.
//!
//! A picture is handled whole, on a blocking thread. A video is never held: it is probed as it
//! streams into the store.

pub mod image;
mod sniff;
mod store;
pub mod video;

use crier_domain::Refusal;
use crier_domain::media::Format;
pub use sniff::{SNIFF_BYTES, sniff};
pub use store::{Chunks, Object, S3Settings, Store, Written};

/// A file that begins as a `format` and does not go on as one.
fn damaged(format: Format, cause: impl std::fmt::Display) -> Refusal {
    Refusal::invalid("media_damaged", "file", format!("The file begins as a {format}, but {cause}."))
}

const CUT_OFF: &str = "it is cut off before its end";

#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(2027),
        failure_persistence: None,
        ..Default::default()
    }
}
