//! Who sent a request that came through the operator's own proxies. Nothing here does I/O.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use reqwest::header::HeaderMap;

use crate::{Allowed, BadRange};

/// The proxies whose `X-Forwarded-For` is believed.
#[derive(Clone, Debug, Default)]
pub struct Proxies(Allowed);

impl Proxies {
    /// The nearest hop that is not a trusted proxy. Each proxy appends the address that it saw, so anything
    /// further left is the client's own claim.
    pub fn client(&self, peer: IpAddr, headers: &HeaderMap) -> IpAddr {
        let mut client = peer.to_canonical();
        if self.0.is_none() {
            return client;
        }
        let lines = headers.get_all("x-forwarded-for").iter().rev();
        let mut hops = lines.flat_map(|line| line.as_bytes().rsplit(|byte| *byte == b','));
        while self.0.lists(client)
            && let Some(hop) = hops.next().and_then(address)
        {
            client = hop.to_canonical();
        }
        client
    }
}

/// Some proxies add the port.
fn address(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.trim_matches(['[', ']']).parse().ok().or_else(|| Some(hop.parse::<SocketAddr>().ok()?.ip()))
}

impl FromStr for Proxies {
    type Err = BadRange;

    fn from_str(text: &str) -> Result<Self, BadRange> {
        text.parse().map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn client(trusted: &str, peer: &str, lines: &[&str]) -> String {
        let mut headers = HeaderMap::new();
        for line in lines {
            headers.append("x-forwarded-for", (*line).to_owned().try_into().unwrap());
        }
        trusted.parse::<Proxies>().unwrap().client(peer.parse().unwrap(), &headers).to_string()
    }

    #[test]
    fn only_a_trusted_peer_is_believed() {
        assert_eq!(client("none", "10.0.0.1", &["203.0.113.7"]), "10.0.0.1");
        assert_eq!(client("10.0.0.0/8", "198.51.100.1", &["203.0.113.7"]), "198.51.100.1");
        assert_eq!(client("10.0.0.0/8", "::ffff:10.0.0.1", &["203.0.113.7"]), "203.0.113.7");
    }

    #[test]
    fn what_a_client_puts_in_front_counts_for_nothing() {
        for lines in
            [&["192.0.2.1, 203.0.113.7,10.0.0.2"][..], &["10.9.9.9", "nonsense, 203.0.113.7", "10.0.0.2"]]
        {
            assert_eq!(client("10.0.0.0/8", "10.0.0.1", lines), "203.0.113.7");
        }
    }

    #[test]
    fn a_port_is_dropped_and_nonsense_leaves_the_proxy() {
        assert_eq!(client("10.0.0.1", "10.0.0.1", &["203.0.113.7:4711"]), "203.0.113.7");
        assert_eq!(client("10.0.0.1", "10.0.0.1", &["[2001:db8::7]:4711"]), "2001:db8::7");
        assert_eq!(client("10.0.0.1", "10.0.0.1", &["203.0.113.7, unknown"]), "10.0.0.1");
        assert_eq!(client("10.0.0.1", "10.0.0.1", &[]), "10.0.0.1");
    }
}
