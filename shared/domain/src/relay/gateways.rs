//! A gateway client: a phone number that apps may send their SMS to.

use serde::{Deserialize, Serialize};

use super::admin::Stamps;
use crate::directory::Listed;
use crate::{Aggregate, Problems, Refusal, Time, TypedId, typed_id};

pub const MAX_GATEWAYS: usize = 10_000;
const MAX_NAME_CHARS: usize = 100;
const MAX_PROTOCOLS: usize = 8;
const MAX_PROTOCOL_CHARS: usize = 20;

typed_id!(GatewayId, "gwc");

impl GatewayId {
    /// `msisdn` is in E.164, so one number has one id.
    pub fn of(msisdn: &str) -> Self {
        Self::derive(&[msisdn.as_bytes()])
    }
}

/// What the public list shows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Listing {
    pub msisdn: String,
    pub country: String,
    pub operator: String,
    /// MCC and MNC.
    pub operator_code: String,
    pub protocols: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Gateway {
    pub exists: bool,
    pub listing: Listing,
    pub enabled: bool,
    pub stamps: Stamps,
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GatewayEvent {
    Registered { listing: Listing, by: Option<String> },
    Updated { listing: Listing, enabled: bool, by: Option<String> },
    Deleted,
}

impl Aggregate for Gateway {
    const KIND: &'static str = "gateway_client";
    type Id = GatewayId;
    type Event = GatewayEvent;

    fn evolve(&mut self, event: &GatewayEvent, at: Time) {
        self.revision += 1;
        match event {
            GatewayEvent::Registered { listing, by } => {
                (self.exists, self.enabled) = (true, true);
                (self.listing, self.stamps) = (listing.clone(), Stamps::new(by, at));
            }
            GatewayEvent::Updated { listing, enabled, by } => {
                (self.listing, self.enabled) = (listing.clone(), *enabled);
                self.stamps.touch(by, at);
            }
            GatewayEvent::Deleted => self.exists = false,
        }
    }
}

impl Listed for Gateway {
    fn is_gone(&self) -> bool {
        !self.exists
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct GatewayChanges {
    pub country: Option<String>,
    pub operator: Option<String>,
    pub operator_code: Option<String>,
    pub protocols: Option<Vec<String>>,
    pub enabled: Option<bool>,
}

impl Gateway {
    pub fn register(&self, listing: Listing, by: Option<String>) -> Result<GatewayEvent, Refusal> {
        if self.exists {
            return Err(Refusal::conflict(
                "msisdn_taken",
                format!("{} is already registered.", listing.msisdn),
            ));
        }
        Ok(GatewayEvent::Registered { listing: listing.checked()?, by })
    }

    pub fn update(
        &self,
        changes: GatewayChanges,
        by: Option<String>,
    ) -> Result<Option<GatewayEvent>, Refusal> {
        let old = self.listing.clone();
        let listing = Listing {
            msisdn: old.msisdn,
            country: changes.country.unwrap_or(old.country),
            operator: changes.operator.unwrap_or(old.operator),
            operator_code: changes.operator_code.unwrap_or(old.operator_code),
            protocols: changes.protocols.unwrap_or(old.protocols),
        };
        let (listing, enabled) = (listing.checked()?, changes.enabled.unwrap_or(self.enabled));
        let is_change = (&listing, enabled) != (&self.listing, self.enabled);
        Ok(is_change.then_some(GatewayEvent::Updated { listing, enabled, by }))
    }
}

impl Listing {
    fn checked(mut self) -> Result<Self, Refusal> {
        let mut problems = Problems::default();
        self.operator_code.retain(|c| c != '-' && !c.is_whitespace());
        for (param, text) in [
            ("country", &mut self.country),
            ("operator", &mut self.operator),
            ("operator_code", &mut self.operator_code),
        ] {
            *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            problems.limit_length(param, text, MAX_NAME_CHARS);
            if text.is_empty() {
                problems.add("missing", param, format!("Give `{param}`: the number does not tell it."));
            } else if text.contains(char::is_control) {
                problems.add("invalid", param, format!("`{param}` holds a control character."));
            }
        }
        let code = &self.operator_code;
        if !matches!(code.len(), 0 | 5 | 6) || !code.bytes().all(|byte| byte.is_ascii_digit()) {
            problems.add("invalid", "operator_code", "`operator_code` is the MCC and MNC: 5 or 6 digits.");
        }

        let is_name = |name: &String| {
            (1..=MAX_PROTOCOL_CHARS).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric())
        };
        self.protocols.iter_mut().for_each(|name| *name = name.trim().to_ascii_lowercase());
        self.protocols.sort();
        self.protocols.dedup();
        if !(1..=MAX_PROTOCOLS).contains(&self.protocols.len()) || !self.protocols.iter().all(is_name) {
            problems.add("invalid", "protocols", "`protocols` is 1 to 8 names, such as `https` and `smtp`.");
        }
        problems.finish().map(|()| self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listing() -> Listing {
        Listing {
            msisdn: "+237670000001".into(),
            country: " Cameroon ".into(),
            operator: "MTN  Cameroon".into(),
            operator_code: "624-01".into(),
            protocols: vec!["SMTP".into(), " https".into(), "smtp".into()],
        }
    }

    fn registered() -> Gateway {
        let mut gateway = Gateway::default();
        gateway.evolve(&gateway.register(listing(), None).unwrap(), Time::default());
        gateway
    }

    #[test]
    fn values_as_people_type_them_are_tidied() {
        let Listing { country, operator, operator_code, protocols, .. } = registered().listing;
        assert_eq!([country, operator, operator_code], ["Cameroon", "MTN Cameroon", "62401"]);
        assert_eq!(protocols, ["https", "smtp"]);
    }

    #[test]
    fn a_number_is_registered_once_and_an_empty_change_is_no_event() {
        assert_eq!(registered().register(listing(), None).unwrap_err().code(), "msisdn_taken");
        assert_eq!(registered().update(GatewayChanges::default(), None), Ok(None));
    }

    #[test]
    fn every_wrong_field_is_named() {
        let wrong =
            Listing { operator: " ".into(), operator_code: "62".into(), protocols: vec![], ..listing() };
        let refusal = Gateway::default().register(wrong, None).unwrap_err();
        let params: Vec<_> =
            refusal.problems().iter().filter_map(|problem| problem.param.as_deref()).collect();
        assert_eq!(params, ["operator", "operator_code", "protocols"]);
    }
}
