//! Just enough HTTP/1.1 for the load and the sink, at a small part of a real client's cost.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

/// A request or a reply.
pub struct Message<'b> {
    head: &'b str,
    pub body: &'b [u8],
}

impl Message<'_> {
    /// A request's path, or a reply's status.
    pub fn second_word(&self) -> &str {
        self.head.split(' ').nth(1).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(':'));
        headers.find(|(found, _)| found.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim())
    }
}

pub struct Connection {
    stream: TcpStream,
    received: Vec<u8>,
    sending: Vec<u8>,
}

impl Connection {
    pub fn new(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self { stream, received: Vec::with_capacity(8192), sending: Vec::new() })
    }

    /// `head` is the first line and any headers, each with its line end.
    pub async fn send(&mut self, head: &str, body: &[u8]) -> Result<()> {
        self.sending.clear();
        write!(self.sending, "{head}content-length: {}\r\n\r\n", body.len())?;
        self.sending.extend_from_slice(body);
        Ok(self.stream.write_all(&self.sending).await?)
    }

    /// The next message, or `None` if the other side has closed the connection.
    pub async fn receive(&mut self) -> Result<Option<Message<'_>>> {
        self.received.clear();
        let head_length = loop {
            if self.stream.read_buf(&mut self.received).await.unwrap_or(0) == 0 {
                return Ok(None);
            }
            if let Some(end) = memchr::memmem::find(&self.received, b"\r\n\r\n") {
                break end + 4;
            }
        };
        let head = Message { head: str::from_utf8(&self.received[..head_length])?, body: &[] };
        ensure!(head.header("transfer-encoding").is_none(), "the benchmark cannot read a chunked body");
        let length: usize = head.header("content-length").unwrap_or("0").parse().context("a bad length")?;
        while self.received.len() < head_length + length {
            ensure!(self.stream.read_buf(&mut self.received).await? > 0, "a body was cut off");
        }
        let (head, body) = self.received.split_at(head_length);
        Ok(Some(Message { head: str::from_utf8(head)?, body }))
    }
}
