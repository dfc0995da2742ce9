//! What a payload holds once it is open.

use crate::{Error, short_length, take, take_text};

const MAX_EMAIL_FIELD_BYTES: u8 = 127;

/// The fields before the body. The wire does not say which: the account's platform does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    Email,
    Message,
    Text,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Content<'a> {
    /// Present in an email and a message.
    pub recipient: Option<&'a str>,
    /// Present in an email, where it may be empty.
    pub subject: Option<&'a str>,
    pub body: &'a str,
    pub attachment: &'a [u8],
}

impl<'a> Content<'a> {
    pub fn decode(layout: Layout, plaintext: &'a [u8], attachment_length: u16) -> Result<Self, Error> {
        let mut rest = plaintext;
        let rest = &mut rest;
        // The length is not authenticated, so it may be anything.
        let start = plaintext.len().checked_sub(attachment_length.into());
        let attachment =
            start.and_then(|start| rest.split_off(start..)).ok_or(Error::Truncated("attachment"))?;
        let lengths = match layout {
            Layout::Text => None,
            Layout::Message => Some((take::<1>(rest, "recipient").map(|[length]| length)?, None)),
            Layout::Email => {
                Some(email_lengths(rest).map(|(recipient, subject)| (recipient, Some(subject)))?)
            }
        };
        let (recipient, subject) = lengths.unzip();
        let mut field =
            |length: Option<u8>, what| length.map(|n| take_text(rest, n.into(), what)).transpose();
        let (recipient, subject) = (field(recipient, "recipient")?, field(subject.flatten(), "subject")?);
        let body = str::from_utf8(rest).map_err(|_| Error::NotText("body"))?;
        Ok(Self { recipient, subject, body, attachment })
    }

    /// Gives the plaintext, and the attachment's length for the header.
    pub fn encode(&self, layout: Layout) -> Result<(Vec<u8>, u16), Error> {
        let (recipient, subject) = (self.recipient.unwrap_or_default(), self.subject.unwrap_or_default());
        let mut bytes = Vec::new();
        match layout {
            Layout::Text => {}
            Layout::Message => {
                bytes.push(short_length(recipient, u8::MAX, "recipient")?);
                bytes.extend(recipient.as_bytes());
            }
            Layout::Email => {
                let recipient_length = short_length(recipient, MAX_EMAIL_FIELD_BYTES, "recipient")?;
                match short_length(subject, MAX_EMAIL_FIELD_BYTES, "subject")? {
                    // A lone zero would be read as the start of the two-byte form.
                    0 if recipient_length != 0 => bytes.push(recipient_length << 1),
                    subject_length => bytes.extend([subject_length << 1 | 1, recipient_length]),
                }
                bytes.extend([recipient.as_bytes(), subject.as_bytes()].concat());
            }
        }
        bytes.extend(self.body.as_bytes());
        bytes.extend(self.attachment);
        Ok((bytes, self.attachment.len().try_into().map_err(|_| Error::TooManySegments)?))
    }
}

/// The lengths of the recipient and the subject. With no subject, the apps write one byte, not two.
fn email_lengths(rest: &mut &[u8]) -> Result<(u8, u8), Error> {
    let [first] = take(rest, "email header")?;
    if first != 0 && first & 1 == 0 {
        return Ok((first >> 1, 0));
    }
    let [second] = take(rest, "email header")?;
    Ok((second & MAX_EMAIL_FIELD_BYTES, first >> 1))
}
