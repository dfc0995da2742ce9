use crier_tests::Fields;
use reqwest::Method;
use serde_json::json;

use super::{Office, matching, refused, send};

const REGISTRY: &str = "/v1/gateway-clients/registry";

#[tokio::test]
async fn a_gateway_client_is_filled_in_from_its_number_and_listed_while_enabled_even_without_postgres() {
    let Some(mut office) = Office::with(&[]).await else { return };
    let lin = office.hire("lin", &["gc:read", "audit:read"]).await;
    let (ada, public) = (&office.ada, &office.rest);
    let suggested = ada.get(format!("{REGISTRY}/suggest?msisdn=+237670000001")).await.ok();
    assert_eq!(
        (suggested.text("match"), suggested.text("/candidates/0/operator_code")),
        ("carrier", "62401")
    );

    let new = |msisdn| json!({"msisdn": msisdn, "protocols": ["https"]});
    let made = ada.post(REGISTRY, new("+237 670 000 001")).await;
    let path = format!("{REGISTRY}/{}", made.json.id());
    assert_eq!((made.status, made.json.text("created_by")), (201, "ada"));
    assert!(made.header("location").unwrap().ends_with(&path));
    refused(ada.post(REGISTRY, new("00237670000001")).await, 409, "already");
    refused(ada.post(REGISTRY, new("670000001")).await, 400, "country code");
    refused(ada.post(REGISTRY, new("+12025550143")).await, 400, "`operator_code`");
    refused(lin.post(REGISTRY, new("+237670000002")).await, 403, "gc:write");
    let add = [
        "relay",
        "gateway-clients",
        "add",
        "+12025550143",
        "--operator",
        "Example",
        "--operator-code",
        "310-999",
    ];
    assert!(office.world.run(&add).await.ok().contains("United States"));

    let listing = json!([{
        "msisdn": "+237670000001", "country": "Cameroon", "operator": "MTN Cameroon",
        "operator_code": "62401", "protocols": ["https"],
    }]);
    for query in ["country=cameroon", "msisdn=+237670000001&operator="] {
        assert_eq!(public.get(format!("/v1/gateway-clients?{query}")).await.ok(), listing);
    }
    refused(send(ada, Method::PATCH, &path, json!({"enabled": false})).await, 428, "If-Match");
    refused(
        send(&matching(ada, &path).await, Method::PATCH, &path, json!({"msisdn": "+1"})).await,
        422,
        "msisdn",
    );
    send(&matching(ada, &path).await, Method::PATCH, &path, json!({"enabled": false})).await.ok();
    let seen = lin.list("/v1/audit-events").await;
    let actions: Vec<_> =
        seen.iter().map(|event| event.text("action").trim_start_matches("gateway_clients.")).collect();
    assert_eq!(actions, ["disable", "create", "create", "create"], "only the areas that the reader may read");

    office.world.postgres.stop().await.unwrap();
    assert_eq!(office.rest.get("/v1/gateway-clients").await.ok().as_array().unwrap().len(), 1);
    assert_eq!(lin.get(REGISTRY).await.ok().as_array().unwrap().len(), 2);
    assert_eq!(lin.get("/v1/audit-events").await.status, 503);
    assert_eq!(matching(&office.ada, &path).await.delete(&path).await.status, 204);
    refused(lin.get(&path).await, 404, "gateway client");
}
