use base64::prelude::*;
use crier_tests::{Fields, World};
use hmac::{Hmac, KeyInit, Mac};
use serde_json::{Value, json};
use sha2::Sha256;

use super::{operator_of, org_path};

const SECRET: &str = "0123456789abcdef0123456789abcdef";
const PAGE: &str = "https://billing.example/start?product=crier";

#[tokio::test]
async fn only_an_owner_gets_a_signed_link_to_billing_even_while_the_org_is_suspended() {
    let world = World::with(&[("CRIER_BILLING_URL", PAGE), ("CRIER_BILLING_SECRET", SECRET)]).await;
    let (owner, admin, other) = tokio::join!(world.member("owner"), world.member("admin"), world.other_org());
    let path = format!("/orgs/{}/billing", world.org);
    owner.get(world.base("live") + "/settings").await.shows(200, &path);
    let change = json!({"external_ref": "cus_42", "status": "suspended"});
    operator_of(&world).await.post(org_path(&world.org, ""), change).await.ok();
    owner.get("/profile").await.shows(200, &path);

    let reply = owner.post(&path, &[]).await;

    let token = reply.location().strip_prefix(&format!("{PAGE}&token=")).unwrap();
    let (signed, signature) = token.rsplit_once('.').unwrap();
    let decode = |part: &str| BASE64_URL_SAFE_NO_PAD.decode(part).unwrap();
    let mac = Hmac::<Sha256>::new_from_slice(SECRET.as_bytes()).unwrap();
    mac.chain_update(signed).verify_slice(&decode(signature)).unwrap();
    let claims: Value = serde_json::from_slice(&decode(signed.strip_prefix("v1.").unwrap())).unwrap();
    assert_eq!(
        ["org", "external_ref", "email", "role"].map(|name| claims.text(name)),
        [&*world.org, "cus_42", &*owner.email, "owner"]
    );
    assert_eq!(claims["exp"], claims["iat"].as_i64().unwrap() + 300);
    admin.post(&path, &[]).await.shows(403, "Only an owner");
    assert!(!admin.get("/profile").await.text().contains(&path));
    assert_eq!(owner.post(format!("/orgs/{}/billing", other.id), &[]).await.status, 404);
}
