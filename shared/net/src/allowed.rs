//! Which addresses may be reached. Nothing here does I/O.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::str::FromStr;
use std::sync::Arc;

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

use crate::Refused;

const fn v4(address: [u8; 4], prefix: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::from_octets(address), prefix))
}

const fn v6(address: [u16; 8], prefix: u8) -> IpNet {
    IpNet::V6(Ipv6Net::new_assert(Ipv6Addr::from_segments(address), prefix))
}

/// What no setting opens: link-local ranges and the other homes of clouds' metadata services, and
/// addresses that name no single host.
const NEVER: [IpNet; 8] = [
    v4([0, 0, 0, 0], 8),
    v4([100, 100, 100, 200], 32),
    v4([169, 254, 0, 0], 16),
    v4([224, 0, 0, 0], 4),
    v6([0; 8], 128),
    v6([0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254], 128),
    v6([0xfe80, 0, 0, 0, 0, 0, 0, 0], 10),
    v6([0xff00, 0, 0, 0, 0, 0, 0, 0], 8),
];

/// The rest of IANA's special-purpose ranges that are not globally reachable.
const PRIVATE: [IpNet; 15] = [
    v4([10, 0, 0, 0], 8),
    v4([100, 64, 0, 0], 10),
    v4([127, 0, 0, 0], 8),
    v4([172, 16, 0, 0], 12),
    v4([192, 0, 0, 0], 24),
    v4([192, 0, 2, 0], 24),
    v4([192, 88, 99, 0], 24),
    v4([192, 168, 0, 0], 16),
    v4([198, 18, 0, 0], 15),
    v4([198, 51, 100, 0], 24),
    v4([203, 0, 113, 0], 24),
    v4([240, 0, 0, 0], 4),
    v6([0x2001, 0, 0, 0, 0, 0, 0, 0], 23),
    v6([0x2001, 0xdb8, 0, 0, 0, 0, 0, 0], 32),
    v6([0x3fff, 0, 0, 0, 0, 0, 0, 0], 20),
];

const GLOBAL_UNICAST: IpNet = v6([0x2000, 0, 0, 0, 0, 0, 0, 0], 3);

/// The private ranges that the operator has opened. Only they may be reached over plain HTTP.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Allowed(Arc<[IpNet]>);

impl Allowed {
    pub fn loopback() -> Self {
        Self([v4([127, 0, 0, 0], 8), v6([0, 0, 0, 0, 0, 0, 0, 1], 128)].into())
    }

    pub fn is_none(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn lists(&self, address: IpAddr) -> bool {
        within(&self.0, address)
    }

    /// Whether `address` may be reached, with TLS if `secure` and otherwise without.
    pub fn check(&self, address: IpAddr, secure: bool) -> Result<(), Refused> {
        let address = address.to_canonical();
        let destination = translated(address);
        if within(&NEVER, destination) {
            Err(Refused::PrivateAddress)
        } else if within(&self.0, address) {
            Ok(())
        } else if within(&PRIVATE, destination)
            || (destination.is_ipv6() && !GLOBAL_UNICAST.contains(&destination))
        {
            Err(Refused::PrivateAddress)
        } else if secure {
            Ok(())
        } else {
            Err(Refused::HttpsRequired)
        }
    }
}

fn within(ranges: &[IpNet], address: IpAddr) -> bool {
    ranges.iter().any(|range| range.contains(&address))
}

/// Where a NAT64 or 6to4 gateway would take a packet for `address`.
fn translated(address: IpAddr) -> IpAddr {
    let IpAddr::V6(v6) = address else { return address };
    match v6.segments() {
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            Ipv4Addr::from_bits(u32::from(high) << 16 | u32::from(low)).into()
        }
        _ => address,
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("`{0}` is not an address or a range: give a list such as `10.0.0.0/8,::1`, or `none`")]
pub struct BadRange(String);

impl FromStr for Allowed {
    type Err = BadRange;

    fn from_str(text: &str) -> Result<Self, BadRange> {
        if text.trim().eq_ignore_ascii_case("none") {
            return Ok(Self::default());
        }
        let items = text.split(|c: char| c == ',' || c.is_whitespace()).filter(|item| !item.is_empty());
        let ranges = items.map(|item| {
            let single = |_| item.parse::<IpAddr>().map(|address| address.to_canonical().into());
            item.parse::<IpNet>().or_else(single).map_err(|_| BadRange(item.into()))
        });
        ranges.collect::<Result<_, _>>().map(Self)
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((first, rest)) = self.0.split_first() else { return f.write_str("none") };
        write!(f, "{first}")?;
        rest.iter().try_for_each(|range| write!(f, ",{range}"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn check(allowed: &str, address: &str, secure: bool) -> Result<(), Refused> {
        allowed.parse::<Allowed>().unwrap().check(address.parse().unwrap(), secure)
    }

    #[test]
    fn private_addresses_are_refused_in_every_spelling() {
        let private = "127.0.0.1 10.1.2.3 172.31.255.255 192.168.0.1 100.64.0.1 198.19.0.1 0.0.0.0 \
            255.255.255.255 ::1 :: fd12::1 fec0::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 \
            64:ff9b:1::1 2002:a00:1:: 2001::1 2001:db8::1";
        for address in private.split_whitespace() {
            assert_eq!(check("none", address, true), Err(Refused::PrivateAddress), "{address}");
        }
    }

    #[test]
    fn public_addresses_need_tls() {
        for address in ["172.32.0.1", "100.128.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::11.0.0.1"] {
            assert_eq!(check("10.0.0.0/8", address, true), Ok(()), "{address}");
            assert_eq!(check("10.0.0.0/8", address, false), Err(Refused::HttpsRequired), "{address}");
        }
    }

    #[test]
    fn an_allowed_range_opens_only_itself() {
        let allowed = " 10.1.0.0/16 , 192.168.1.7,";
        assert_eq!(check(allowed, "10.1.9.9", false), Ok(()));
        assert_eq!(check(allowed, "::ffff:192.168.1.7", false), Ok(()));
        assert_eq!(check(allowed, "10.2.0.1", true), Err(Refused::PrivateAddress));
        assert_eq!(check(allowed, "64:ff9b::10.1.9.9", true), Err(Refused::PrivateAddress));
    }

    #[test]
    fn allowing_everything_still_leaves_out_link_local_addresses() {
        for address in ["169.254.0.9", "::ffff:169.254.0.9", "64:ff9b::169.254.0.9", "fe80::1"] {
            assert_eq!(check("0.0.0.0/0,::/0", address, true), Err(Refused::PrivateAddress), "{address}");
        }
    }

    #[test]
    fn the_setting_reads_back_as_it_prints_and_names_a_bad_item() {
        assert_eq!(Allowed::loopback().to_string().parse(), Ok(Allowed::loopback()));
        assert_eq!(" None ".parse::<Allowed>().unwrap().to_string(), "none");
        assert_eq!("10.0.0.0/8,lan".parse::<Allowed>(), Err(BadRange("lan".into())));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(2027), failure_persistence: None, ..Config::default() })]

        #[test]
        fn wrapping_an_address_in_ipv6_changes_no_verdict(bits: u32) {
            let (none, plain, bits) = (Allowed::default(), Ipv4Addr::from_bits(bits), u128::from(bits));
            for wrapped in [0xffff << 32 | bits, 0x64_ff9b << 96 | bits, 0x2002 << 112 | bits << 80] {
                prop_assert_eq!(none.check(Ipv6Addr::from_bits(wrapped).into(), true), none.check(plain.into(), true));
            }
        }
    }
}
