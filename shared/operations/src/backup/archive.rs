//! The archive: one age file that holds a line naming its format, and then frames. A frame is a byte
//! for its kind, its length in four bytes (big-endian), and its content.
//!
//! age authenticates every block and the end of the file, so reading to the end finds any damage.

use std::io::{self, BufRead, Read, Write};

use age::stream::{StreamReader, StreamWriter};
use age::{DecryptError, Decryptor, Encryptor};
use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use crier_domain::Time;
use crier_log::copying::{Copied, Described};
use serde::{Deserialize, Serialize};

use super::keys::{Identities, Recipients};

const FORMAT: &[u8] = b"crier-backup/1\n";
/// Above the largest message that NATS can be set to take.
const MAX_FRAME_BYTES: u32 = 65 << 20;
const DAMAGED: &str = "the archive is damaged or cut short";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Manifest {
    pub release: String,
    pub taken_at: Time,
}

pub enum Frame {
    /// First.
    Manifest(Manifest),
    /// Followed by the chunks of its snapshot.
    Stream(Described),
    Chunk(Bytes),
    /// Something that a stream gained after its snapshot began.
    Message {
        stream: String,
        message: Copied,
    },
    /// Last.
    End,
}

pub struct Writer<W: Write>(StreamWriter<W>);

impl<W: Write> Writer<W> {
    pub fn new(output: W, recipients: &Recipients) -> Result<Self> {
        let mut sealed = Encryptor::with_recipients(recipients.iter())?.wrap_output(output)?;
        sealed.write_all(FORMAT)?;
        Ok(Self(sealed))
    }

    pub fn write(&mut self, frame: Frame) -> Result<()> {
        let (kind, content): (u8, Bytes) = match frame {
            Frame::Manifest(manifest) => (b'A', serde_json::to_vec(&manifest)?.into()),
            Frame::Stream(stream) => (b'S', serde_json::to_vec(&stream)?.into()),
            Frame::Chunk(chunk) => (b'C', chunk),
            Frame::Message { stream, message } => (b'M', postcard::to_stdvec(&(stream, message))?.into()),
            Frame::End => (b'Z', Bytes::new()),
        };
        let length = u32::try_from(content.len())?.to_be_bytes();
        let written =
            [&[kind][..], &length, &content].into_iter().try_for_each(|part| self.0.write_all(part));
        written.context("cannot write the archive")
    }

    pub fn finish(mut self) -> Result<()> {
        self.write(Frame::End)?;
        self.0.finish().and_then(|mut output| output.flush()).context("cannot write the archive")
    }
}

pub struct Reader<R>(StreamReader<R>);

impl<R: BufRead> Reader<R> {
    pub fn new(input: R, identities: &Identities) -> Result<Self> {
        let opened = Decryptor::new_buffered(input).and_then(|sealed| sealed.decrypt(identities.iter()));
        let mut plain = opened.map_err(|error| match error {
            DecryptError::NoMatchingKeys => anyhow!("the archive was not encrypted to this identity's key"),
            _ => anyhow!("this is not an archive from `crier admin backup`, or its start is damaged"),
        })?;
        let mut format = Vec::new();
        plain.by_ref().take(FORMAT.len() as u64).read_to_end(&mut format).map_err(damaged)?;
        ensure!(format == FORMAT, "this is not a backup of Crier, or it is from a newer release");
        Ok(Self(plain))
    }

    pub fn read(&mut self) -> Result<Frame> {
        let mut head = [0; 5];
        self.0.read_exact(&mut head).map_err(damaged)?;
        let [kind, length @ ..] = head;
        let length = u32::from_be_bytes(length);
        ensure!(length <= MAX_FRAME_BYTES, DAMAGED);
        let mut content = vec![0; length as usize];
        self.0.read_exact(&mut content).map_err(damaged)?;
        Ok(match kind {
            b'A' => Frame::Manifest(serde_json::from_slice(&content).context(DAMAGED)?),
            b'S' => Frame::Stream(serde_json::from_slice(&content).context(DAMAGED)?),
            b'C' => Frame::Chunk(content.into()),
            b'M' => {
                let (stream, message) = postcard::from_bytes(&content).context(DAMAGED)?;
                Frame::Message { stream, message }
            }
            b'Z' if self.0.read(&mut [0]).map_err(damaged)? == 0 => Frame::End,
            _ => bail!(DAMAGED),
        })
    }
}

fn damaged(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => anyhow!(DAMAGED),
        _ => anyhow!(error).context("cannot read the archive"),
    }
}

#[cfg(test)]
mod tests {
    use super::super::keys::generate;
    use super::*;

    fn chunks(archive: &[u8], identities: &Identities) -> Result<Vec<Bytes>> {
        let (mut reader, mut chunks) = (Reader::new(archive, identities)?, Vec::new());
        while let Frame::Chunk(chunk) = reader.read()? {
            chunks.push(chunk);
        }
        Ok(chunks)
    }

    #[test]
    fn an_archive_reads_back_only_if_it_is_whole() {
        let (identity_file, recipient) = generate();
        let identities = Identities::parse(&identity_file).unwrap();
        let (mut archive, written) = (Vec::new(), vec![Bytes::from(vec![7; 40_000]); 2]);
        let mut writer = Writer::new(&mut archive, &Recipients::parse(&[recipient]).unwrap()).unwrap();
        written.iter().for_each(|chunk| writer.write(Frame::Chunk(chunk.clone())).unwrap());
        writer.finish().unwrap();
        assert_eq!(chunks(&archive, &identities).unwrap(), written);

        for place in (0..archive.len()).step_by(9973).chain([archive.len() - 1]) {
            let mut flipped = archive.clone();
            flipped[place] ^= 1;
            assert!(chunks(&flipped, &identities).is_err(), "a bit at {place}");
            assert!(chunks(&archive[..place], &identities).is_err(), "cut at {place}");
        }
        assert!(chunks(&[&archive[..], b"\n"].concat(), &identities).is_err());
    }
}
