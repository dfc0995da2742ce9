//! One SMS: a whole payload, or a segment of one.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};

use crate::{ATTACHMENT_SLOTS, Error, Payload, take};

const VERSION: u8 = 1;
const VERSION_BITS: u8 = 0b111;
const LINKED: u8 = 1 << 3;
const SEGMENTED: u8 = 1 << 4;
const MAX_SESSION: u8 = 127;

/// What precedes a ciphertext. No tag covers it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub key_id: u8,
    /// `None` for a sender with no linked account.
    pub token_id: Option<u32>,
    pub attachment_length: u16,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Segment {
    pub session: u8,
    pub number: u8,
    /// Present in segment 0 and no other.
    pub header: Option<Header>,
    /// Segment 0 is never the last.
    pub last: bool,
    pub chunk: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Frame {
    Single(Payload),
    Segment(Segment),
}

impl Frame {
    /// Carriers and mail clients add line breaks and spaces, so all but base64's digits is skipped.
    pub fn from_sms(text: &str) -> Result<Self, Error> {
        let digits: Vec<u8> =
            text.bytes().filter(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/')).collect();
        Self::decode(&STANDARD_NO_PAD.decode(digits).map_err(|_| Error::NotBase64)?)
    }

    pub fn to_sms(&self) -> Result<String, Error> {
        Ok(STANDARD.encode(self.encode()?))
    }

    pub fn decode(mut bytes: &[u8]) -> Result<Self, Error> {
        let rest = &mut bytes;
        let [flags, second] = take(rest, "header")?;
        if flags & VERSION_BITS != VERSION {
            return Err(Error::Version(flags & VERSION_BITS));
        }
        let token_id = |rest: &mut &[u8]| {
            (flags & LINKED != 0).then(|| take(rest, "token id").map(u32::from_le_bytes)).transpose()
        };
        if flags & SEGMENTED == 0 {
            if flags >> 5 != 0 {
                return Err(Error::StraySession);
            }
            let header = Header { key_id: second, token_id: token_id(rest)?, attachment_length: 0 };
            if rest.is_empty() {
                return Err(Error::Truncated("ciphertext"));
            }
            return Ok(Self::Single(Payload { header, ciphertext: rest.to_vec() }));
        }
        let [third] = take(rest, "header")?;
        let session = flags >> 5 | (second & 0x0F) << 3;
        let number = second >> 4 | third << 4;
        let header = match number {
            0 => Some(Header {
                key_id: third >> 4,
                token_id: token_id(rest)?,
                attachment_length: u16::from_le_bytes(take(rest, "attachment length")?),
            }),
            _ => None,
        };
        let last = number != 0 && third & 0x10 != 0;
        Ok(Self::Segment(Segment { session, number, header, last, chunk: rest.to_vec() }))
    }

    pub fn encode(&self) -> Result<Vec<u8>, Error> {
        match self {
            Self::Single(Payload { header, ciphertext }) => {
                if header.attachment_length != 0 {
                    return Err(Error::OverLimit { what: "attachment length in a single frame", limit: 0 });
                }
                let mut bytes = vec![VERSION | header.linked_bit(), header.key_id];
                bytes.extend(header.token_id.into_iter().flat_map(u32::to_le_bytes));
                bytes.extend(ciphertext);
                Ok(bytes)
            }
            Self::Segment(segment) => segment.encode(),
        }
    }
}

impl Header {
    fn linked_bit(&self) -> u8 {
        if self.token_id.is_some() { LINKED } else { 0 }
    }
}

impl Segment {
    fn encode(&self) -> Result<Vec<u8>, Error> {
        let Self { session, number, header, last, chunk } = self;
        if *session > MAX_SESSION {
            return Err(Error::OverLimit { what: "session id", limit: MAX_SESSION.into() });
        }
        let (flags, second) = (VERSION | SEGMENTED | session << 5, session >> 3 | number << 4);
        let mut bytes = match (number, header, last) {
            (0, Some(header), false) if header.key_id < ATTACHMENT_SLOTS => {
                let mut bytes = vec![flags | header.linked_bit(), second, header.key_id << 4];
                bytes.extend(header.token_id.into_iter().flat_map(u32::to_le_bytes));
                bytes.extend(header.attachment_length.to_le_bytes());
                bytes
            }
            (0, Some(_), false) => {
                let limit = usize::from(ATTACHMENT_SLOTS) - 1;
                return Err(Error::OverLimit { what: "key id for an attachment", limit });
            }
            (1.., None, _) => vec![flags, second, number >> 4 | u8::from(*last) << 4],
            _ => return Err(Error::Incomplete),
        };
        bytes.extend(chunk);
        Ok(bytes)
    }
}
