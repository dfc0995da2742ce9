//! The link that takes an owner to the operator's own billing page, and vouches for who they are.

use std::time::Duration;

use crier_domain::ids::OrgId;
use crier_domain::members::{MemberId, Role};
use crier_domain::time::MINUTE;
use crier_domain::{Refusal, Time};
use data_encoding::BASE64URL_NOPAD;
use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;
use sha2::Sha256;
use url::Url;

use crate::{App, Person, Result};

const LIFETIME: Duration = MINUTE.saturating_mul(5);
const MIN_SECRET_LENGTH: usize = 32;

/// The secret that the billing page shares.
#[derive(Clone)]
pub struct BillingKey(Hmac<Sha256>);

impl std::str::FromStr for BillingKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let secret = Some(text.trim()).filter(|secret| secret.chars().count() >= MIN_SECRET_LENGTH);
        let mac = secret.and_then(|secret| Hmac::new_from_slice(secret.as_bytes()).ok());
        mac.map(Self).ok_or("write at least 32 characters, such as those of `openssl rand -hex 32`")
    }
}

#[derive(Clone)]
pub struct Billing {
    pub url: Url,
    pub key: BillingKey,
}

impl App {
    /// It takes no [`crate::Caller`], since a suspended org has none, and its owner may have a bill to pay.
    pub async fn billing_link(&self, person: &Person, id: OrgId) -> Result<Url> {
        let Billing { mut url, key } =
            self.settings.billing.clone().ok_or_else(|| Refusal::not_found("billing page of the org", id))?;
        self.directory.fresh().await?;
        let (role, org) = {
            let directory = self.directory.read();
            let role =
                directory.members.get(id, MemberId::of(id, person.user)).and_then(|member| member.role);
            role.zip(directory.orgs.get(id, id).cloned()).ok_or_else(|| Refusal::not_found("org", id))?
        };
        person.check_entry(id, &org)?;
        if role != Role::Owner {
            return Err(Refusal::forbidden("missing_role", "Only an owner can open the org's billing."));
        }
        let (email, now) = (self.user(person.user).await?.email, Time::now());
        let claims = json!({
            "org": id, "external_ref": org.external_ref, "user": person.user, "email": email, "role": role,
            "iat": now.seconds(), "exp": (now + LIFETIME).seconds(),
        });
        let signed = format!("v1.{}", BASE64URL_NOPAD.encode(claims.to_string().as_bytes()));
        let signature = BASE64URL_NOPAD.encode(&key.0.chain_update(&signed).finalize().into_bytes());
        url.query_pairs_mut().append_pair("token", &format!("{signed}.{signature}"));
        Ok(url)
    }
}
