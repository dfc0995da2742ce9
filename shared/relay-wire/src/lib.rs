//! The RelaySMS wire format and its cryptography, in both directions, with no I/O.
//!
//! An SMS is one [`Frame`]. One frame, or several segments, carry a [`Payload`]. Its ciphertext opens
//! under a [`Slot`] of a linked account, or by [`offline::open`], and holds [`Content`]. Every gRPC call
//! carries an [`Envelope`].

// Every input here comes from strangers, and a panic ends the process.
#![deny(clippy::indexing_slicing, clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod cipher;
mod content;
mod envelope;
mod frame;
mod keys;
pub mod offline;
mod payload;
mod slot;

pub use content::{Content, Layout};
pub use envelope::{Call, Envelope};
pub use frame::{Frame, Header, Segment};
pub use keys::{KeyPair, PublicKey};
pub use payload::Payload;
pub use slot::Slot;

/// How many identity keys a server has, and how many slots an account's pool has.
pub const KEY_COUNT: usize = 256;
/// Only the slots below this can carry an attachment, as segment 0 has four bits for the key id.
pub const ATTACHMENT_SLOTS: u8 = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("it is not base64")]
    NotBase64,
    #[error("it ends before its {0} does")]
    Truncated(&'static str),
    #[error("its version is {0}, not 1")]
    Version(u8),
    #[error("it has a session id but is not a segment")]
    StraySession,
    #[error("its segments do not run from 0 to a last one")]
    Incomplete,
    #[error("its {0} is not UTF-8")]
    NotText(&'static str),
    #[error("its {what} is over the format's limit of {limit}")]
    OverLimit { what: &'static str, limit: usize },
    #[error("with its attachment it needs over 256 SMS, which hold about 19 kB")]
    TooManySegments,
    #[error("a public key has low order, so it would protect nothing")]
    WeakKey,
    #[error("the key is wrong or the ciphertext was altered")]
    Inauthentic,
}

/// Takes `N` bytes off the front.
fn take<const N: usize>(bytes: &mut &[u8], what: &'static str) -> Result<[u8; N], Error> {
    let (taken, rest) = bytes.split_first_chunk().ok_or(Error::Truncated(what))?;
    *bytes = rest;
    Ok(*taken)
}

/// Takes `length` bytes of UTF-8 off the front.
fn take_text<'a>(bytes: &mut &'a [u8], length: usize, what: &'static str) -> Result<&'a str, Error> {
    let taken = bytes.split_off(..length).ok_or(Error::Truncated(what))?;
    str::from_utf8(taken).map_err(|_| Error::NotText(what))
}

/// The length of `text` as the one byte that announces it.
fn short_length(text: &str, limit: u8, what: &'static str) -> Result<u8, Error> {
    let length = u8::try_from(text.len()).ok().filter(|length| *length <= limit);
    length.ok_or(Error::OverLimit { what, limit: limit.into() })
}
