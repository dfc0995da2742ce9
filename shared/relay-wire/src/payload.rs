//! A whole ciphertext with its header, and its passage to and from segments.

use crate::{Error, Header, Segment};

const SEGMENT_HEADER_BYTES: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Payload {
    pub header: Header,
    pub ciphertext: Vec<u8>,
}

impl Payload {
    /// The size of the apps' segments: 104 characters of base64.
    pub const SEGMENT_BYTES: usize = 78;

    /// Cuts it into at least two segments of at most `segment_bytes` each, headers included.
    pub fn split(&self, session: u8, segment_bytes: usize) -> Result<Vec<Segment>, Error> {
        let first_header = SEGMENT_HEADER_BYTES + 2 + if self.header.token_id.is_some() { 4 } else { 0 };
        let room = segment_bytes.checked_sub(first_header).ok_or(Error::Truncated("header"))?;
        let mut rest = self.ciphertext.as_slice();
        let mut segments = Vec::new();
        for number in 0..=u8::MAX {
            let header = (number == 0).then_some(self.header);
            let room = if number == 0 { room } else { segment_bytes - SEGMENT_HEADER_BYTES };
            let chunk = rest.split_off(..room.min(rest.len())).unwrap_or_default().to_vec();
            let last = number != 0 && rest.is_empty();
            segments.push(Segment { session, number, header, last, chunk });
            if last {
                return Ok(segments);
            }
        }
        Err(Error::TooManySegments)
    }

    /// Joins segments that come in order, from 0 to the one marked last.
    pub fn join<'a>(segments: impl IntoIterator<Item = &'a Segment>) -> Result<Self, Error> {
        let (mut header, mut ciphertext, mut ended) = (None, Vec::new(), false);
        for (expected, segment) in segments.into_iter().enumerate() {
            if ended || usize::from(segment.number) != expected {
                return Err(Error::Incomplete);
            }
            header = header.or(segment.header);
            ciphertext.extend_from_slice(&segment.chunk);
            ended = segment.last;
        }
        Ok(Self { header: header.filter(|_| ended).ok_or(Error::Incomplete)?, ciphertext })
    }
}
