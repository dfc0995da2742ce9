//! Reading settings as people write them.

use std::fmt;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use crier_domain::time::DAY;
use jiff::{SignedDuration, Span, SpanRelativeTo};
use url::Url;

const LONGEST_WAIT: Duration = DAY.saturating_mul(366);

/// A value without the spaces or line end that a file of variables can leave around it.
pub fn parsed<T: FromStr<Err: fmt::Display>>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|error: T::Err| error.to_string())
}

/// A whole number from `LEAST` up.
pub fn at_least<const LEAST: u32>(text: &str) -> Result<u32, String> {
    let number = text.trim().parse().ok().filter(|number| *number >= LEAST);
    number.ok_or_else(|| format!("write a whole number, {LEAST} or more"))
}

/// `HOST:PORT`, or a bare port on loopback.
pub fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let text = text.trim();
    let port = text.parse().ok().map(|port: u16| (Ipv4Addr::LOCALHOST, port).into());
    port.or_else(|| text.to_socket_addrs().ok()?.min())
        .ok_or("write it as 127.0.0.1:8080, or as 0.0.0.0:8080")
}

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    let is_plain = |url: &Url| url.username().is_empty() && url.query().is_none() && url.fragment().is_none();
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https") && is_plain(url));
    url.ok_or("write it as https://crier.example.com")
}

/// A page of the operator's own site, which may have a query.
pub fn page_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
    url.ok_or("write it as https://example.com/page, with no user name")
}

/// The path of a certificate or a key.
pub fn pem_file(text: &str) -> Result<PathBuf, String> {
    match std::fs::read_to_string(text.trim()) {
        Ok(content) if content.contains("-----BEGIN ") => Ok(text.trim().into()),
        Ok(_) => Err("the file is not PEM; name one that has a `-----BEGIN` line".into()),
        Err(error) => Err(format!("{error}; name a PEM file that this user can read")),
    }
}

/// A length of time, such as `500ms`, `90s`, `1h 30m` or `3 days`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Wait(pub Duration);

impl FromStr for Wait {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let span = text.trim().to_lowercase().parse::<Span>();
        let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()));
        let duration =
            duration.map_err(|_| "write a time with its unit, such as 500ms, 90s, 5m, 72h or 3d")?;
        let duration = Duration::try_from(duration).unwrap_or_default();
        let in_range = (Duration::from_millis(1)..=LONGEST_WAIT).contains(&duration);
        in_range.then_some(Self(duration)).ok_or("write a time between 1ms and 366d")
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let duration = SignedDuration::try_from(self.0).map_err(|_| fmt::Error)?;
        f.write_str(&format!("{duration:#}").replace(' ', ""))
    }
}

/// Waits with commas between, or `none`.
#[derive(Clone, Debug, PartialEq)]
pub struct Waits(pub Vec<Duration>);

impl FromStr for Waits {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self(Vec::new()));
        }
        let waits = text.split(',').filter(|wait| !wait.trim().is_empty());
        waits.map(|wait| Ok(wait.parse::<Wait>()?.0)).collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Waits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(|wait| Wait(*wait).to_string()).collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_read_as_people_write_it() {
        for typed in ["72h", " 3d\r", "3 Days", "PT72H", "71h 60m", "259200s"] {
            assert_eq!(typed.parse(), Ok(Wait(DAY * 3)), "{typed}");
        }
        assert_eq!("1.5s".parse(), Ok(Wait(Duration::from_millis(1500))));
    }

    #[test]
    fn a_wait_without_a_unit_or_out_of_range_is_refused() {
        assert!("30".parse::<Wait>().unwrap_err().contains("unit"));
        for typed in ["0s", "-5s", "400d"] {
            assert!(typed.parse::<Wait>().unwrap_err().contains("between"), "{typed}");
        }
    }

    #[test]
    fn a_list_of_waits_reads_back_as_it_is_shown() {
        let waits: Waits = "500ms, 90s,8h,".parse().unwrap();
        assert_eq!(waits.to_string(), "500ms,1m30s,8h");
        assert_eq!(waits.to_string().parse(), Ok(waits));
        assert_eq!("None".parse(), Ok(Waits(Vec::new())));
    }

    #[test]
    fn a_bare_port_is_on_loopback() {
        assert_eq!(address("9000 ").unwrap().to_string(), "127.0.0.1:9000");
        assert_eq!(address("[::]:80").unwrap().to_string(), "[::]:80");
        assert!(address("127.0.0.1").is_err());
    }
}
