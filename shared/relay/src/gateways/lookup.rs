//! What a phone number tells of its country and network. `data/README.md` credits the tables.
//!
//! A number that was ported keeps the prefix of its first carrier, so this only suggests.

use crier_domain::Refusal;
use phonenumber::Mode;
use serde::Serialize;

/// A calling code, a carrier's name, and the prefixes of its national numbers.
const CARRIERS: &str = include_str!("../../data/carriers.tsv");
/// An ISO code, the country's name, and then each network as its MCC and MNC, a space and its name.
const COUNTRIES: &str = include_str!("../../data/countries.tsv");
const MAX_NUMBER_BYTES: usize = 64;

#[derive(Debug, Serialize)]
pub struct Suggestion {
    /// In E.164.
    pub msisdn: String,
    pub country: Option<&'static str>,
    pub iso: Option<String>,
    pub country_code: String,
    pub operator: Option<&'static str>,
    /// Only when there is one candidate for the carrier.
    pub operator_code: Option<&'static str>,
    #[serde(rename = "match")]
    pub matched: Matched,
    pub candidates: Vec<Network>,
}

/// How the candidates were chosen.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Matched {
    Carrier,
    Region,
    None,
}

#[derive(Clone, Debug, Serialize)]
pub struct Network {
    pub operator_code: &'static str,
    pub network: &'static str,
}

pub fn suggest(typed: &str) -> Result<Suggestion, Refusal> {
    let typed = typed.trim();
    let international = format!("+{}", typed.strip_prefix("00").unwrap_or(typed).trim_start_matches('+'));
    let is_plain =
        typed.len() <= MAX_NUMBER_BYTES && !typed.contains(|c: char| c.is_alphabetic() || ";#,~".contains(c));
    let number = is_plain
        .then(|| phonenumber::parse(None, international).ok())
        .flatten()
        .filter(|number| number.is_valid());
    let number = number.ok_or_else(|| {
        Refusal::invalid(
            "invalid_msisdn",
            "msisdn",
            "`msisdn` is not a phone number with its country code, such as +237670000001.",
        )
    })?;

    let (msisdn, country_code) =
        (number.format().mode(Mode::E164).to_string(), number.code().value().to_string());
    let iso = number.country().id().map(|id| id.as_ref().to_owned());
    let row = COUNTRIES.lines().find_map(|line| line.strip_prefix(iso.as_deref()?)?.strip_prefix('\t'));
    let mut cells = row.into_iter().flat_map(|row| row.split('\t'));
    let country = cells.next();
    let networks = cells.filter_map(|cell| cell.split_once(' '));
    let networks: Vec<_> =
        networks.map(|(operator_code, network)| Network { operator_code, network }).collect();

    let operator = carrier(&country_code, &msisdn[1 + country_code.len()..]);
    let is_its =
        |network: &&Network| operator.is_some_and(|operator| brand(operator) == brand(network.network));
    let own: Vec<_> = networks.iter().filter(is_its).cloned().collect();
    let operator_code = own.first().map(|first| first.operator_code);
    let operator_code = operator_code.filter(|code| own.iter().all(|network| network.operator_code == *code));
    let (matched, candidates) = match (own.is_empty(), networks.is_empty()) {
        (false, _) => (Matched::Carrier, own),
        (true, false) => (Matched::Region, networks),
        (true, true) => (Matched::None, networks),
    };
    Ok(Suggestion { msisdn, country, iso, country_code, operator, operator_code, matched, candidates })
}

/// The carrier with the longest prefix of this national number.
fn carrier(country_code: &str, national: &str) -> Option<&'static str> {
    let rows = CARRIERS
        .lines()
        .filter_map(|line| line.strip_prefix(country_code)?.strip_prefix('\t')?.split_once('\t'));
    let prefixes = rows.flat_map(|(name, prefixes)| prefixes.split(' ').map(move |prefix| (prefix, name)));
    prefixes
        .filter(|(prefix, _)| national.starts_with(prefix))
        .max_by_key(|(prefix, _)| prefix.len())
        .map(|(_, name)| name)
}

/// The two tables write "MTN Cameroon" and "MTN" for one company.
fn brand(name: &str) -> String {
    name.split([' ', '/'])
        .next()
        .unwrap_or_default()
        .chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_as_people_write_it_gives_its_country_carrier_and_network() {
        for typed in ["+237670000001", " 237 6 70 00 00 01", "00237-670-000-001", "+237 (670) 000.001"] {
            let found = suggest(typed).unwrap();
            assert_eq!((found.msisdn.as_str(), found.iso.as_deref()), ("+237670000001", Some("CM")));
            assert_eq!((found.country, found.operator), (Some("Cameroon"), Some("MTN Cameroon")));
            assert_eq!((found.operator_code, found.matched), (Some("62401"), Matched::Carrier));
        }
    }

    #[test]
    fn with_no_carrier_the_countrys_networks_are_offered_and_none_is_chosen() {
        let found = suggest("+1 202 555 0143").unwrap();
        assert_eq!((found.operator, found.operator_code, found.matched), (None, None, Matched::Region));
        assert!(found.candidates.len() > 1);
    }

    #[test]
    fn what_is_no_number_is_refused() {
        for typed in [
            "",
            "+",
            "0670000001",
            "+237",
            "+999123456789",
            "+237670000001;ext=1",
            "tel:;phone-context=",
            "+٢",
            &"9".repeat(60),
        ] {
            assert_eq!(suggest(typed).unwrap_err().code(), "invalid_msisdn", "{typed}");
        }
    }
}
