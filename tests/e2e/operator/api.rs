use crier_tests::{Fields, Member, Reply, World};
use reqwest::Method;
use serde_json::{Value, json};

use super::{operator_of, org_path};

fn did(entries: &[Value], actor: &str, action: &str) -> bool {
    entries.iter().any(|entry| entry["actor"] == actor && entry["action"] == action)
}

#[tokio::test]
async fn an_operator_key_works_only_under_its_path_and_cannot_revoke_itself() {
    let world = World::start().await;
    let operator = operator_of(&world).await;
    assert!(operator.key.starts_with("crier_op_"));

    operator.get("/v1/me").await.refused(401, "invalid_api_key");
    world.live.get("/v1/operator/orgs").await.shows(401, "needs an operator key");
    let document = operator.get("/v1/openapi.json").await.ok();
    let paths = document["paths"].as_object().unwrap().iter();
    let routes: Vec<_> = paths.filter(|(path, _)| path.starts_with("/v1/operator/")).collect();
    assert!(routes.len() >= 15);
    for (path, methods) in routes {
        for method in methods.as_object().unwrap().keys() {
            let method: Method = method.to_uppercase().parse().unwrap();
            Reply::to(world.live.request(method, &path.replace("{id}", &world.org)))
                .await
                .refused(401, "invalid_api_key");
        }
    }

    let keys = "/v1/operator/operator_keys";
    let own = operator.list(keys).await.remove(0);
    assert!(own["secret"].is_null() && own.text("hint").starts_with("crier_op_…"));
    operator.delete(format!("{keys}/{}", own.id())).await.refused(409, "own_key");
    let second = operator.post(keys, json!({"name": "Second"})).await.ok();
    let successor = operator.with_key(second.text("secret"));
    successor.delete(format!("{keys}/{}", own.id())).await.ok();
    operator.get(keys).await.refused(401, "api_key_revoked");

    let audit = successor.list("/v1/operator/audit_events").await;
    assert!(
        did(&audit, own.id(), "operator_key.created") && did(&audit, second.id(), "operator_key.revoked")
    );
    world.run(&["admin", "operator-keys", "revoke", second.id()]).await.ok();
    successor.get(keys).await.refused(401, "api_key_revoked");
}

#[tokio::test]
async fn an_org_is_made_once_with_a_unique_reference_and_is_managed_through_both_doors() {
    let world = World::start().await;
    let (operator, orgs) = (operator_of(&world).await, "/v1/operator/orgs");
    let request = json!({"name": " Globex ", "external_ref": "cus_1", "owner_email": "Ada@Example.com"});

    let end = world.log_end().await;
    let wrong = operator.post(orgs, json!({"name": "", "owner_email": "ada"})).await.refused(422, "required");
    assert_eq!((wrong.text("/errors/1/param"), world.log_end().await), ("owner_email", end));

    let once = operator.with_header("idempotency-key", "first");
    let org = once.post(orgs, request.clone()).await.ok();
    assert_eq!((org.text("name"), org.text("/owner_invitation/role")), ("Globex", "owner"));
    assert!(org.text("/owner_invitation/link").contains("/invitations/"));
    once.post(orgs, request.clone()).await.refused(409, "idempotency_response_withheld");
    operator.post(orgs, request).await.refused(409, "external_ref_taken");
    let found = operator.list(format!("{orgs}?external_ref=cus_1")).await;
    assert_eq!((found.len(), found[0].id(), operator.list(orgs).await.len()), (1, org.id(), 2));

    let at = |rest| org_path(org.id(), rest);
    let invitation = operator.list(at("/invitations")).await.remove(0);
    operator.delete(format!("{}/{}", at("/invitations"), invitation.id())).await.ok();
    let user = operator.post("/v1/operator/users", json!({"email": "bo@example.com"})).await.ok();
    assert_eq!(operator.list("/v1/operator/users?email=BO@example.com").await[0].id(), user.id());
    let password = format!("/v1/operator/users/{}/password", user.id());
    assert!(operator.post(&password, json!({})).await.ok().text("link").starts_with(&world.crier.url));
    operator.post(&password, json!({"password": "a long and lonely phrase"})).await.ok();
    let entered =
        Member::signed_out(&world.crier.url, "bo@example.com").try_password("a long and lonely phrase").await;
    assert_eq!(entered.status, 303);
    let audit = operator.list("/v1/operator/audit_events").await;
    assert!(audit.iter().any(|entry| entry["action"] == "password.set" && entry["target"] == user.id()));
    operator.post(at("/members"), json!({"user": user.id(), "role": "viewer"})).await.ok();
    let member = format!("{}/{}", at("/members"), user.id());
    operator.post(&member, json!({"role": "admin"})).await.ok();
    assert_eq!(operator.list(at("/members")).await[0]["role"], "admin");
    operator.delete(&member).await.ok();
    operator.delete(format!("/v1/operator/users/{}", user.id())).await.ok();

    let key = operator.post(at("/api_keys"), json!({"name": "Theirs", "scopes": ["audit:read"]})).await.ok();
    let tenant = operator.with_key(key.text("secret"));
    let operator_key = operator.list("/v1/operator/operator_keys").await.remove(0);
    assert!(did(&tenant.list("/v1/audit_events").await, operator_key.id(), "api_key.created"));
    assert!(did(&operator.list(at("/audit_events")).await, operator_key.id(), "org.created"));
    let elsewhere = org_path(&world.org, &format!("/api_keys/{}/revoke", key.id()));
    operator.post(elsewhere, json!({})).await.refused(404, "not_found");
    world.run(&["admin", "api-keys", "revoke", "--org", "globex", key.id()]).await.ok();
    assert!(operator.list(at("/api_keys")).await[0]["revoked_at"].is_string());

    let update =
        ["admin", "orgs", "update", "globex", "--external-ref", "cus_2", "--max-brands", "3", "--json"];
    assert_eq!(world.run(&update).await.json(), operator.get(at("")).await.ok());
    let changed = operator.post(at(""), json!({"name": "Globex Corp", "limits": {"members": 5}})).await.ok();
    assert_eq!(
        changed["limits"],
        json!({"brands": 3, "channels": null, "members": 5, "posts_per_month": null, "media_mb": null})
    );
    operator.post(at(""), json!({"status_note": "x".repeat(501)})).await.refused(422, "too_long");
    world.run(&["admin", "orgs", "create", "--name", "Initech", "--external-ref", "cus_1"]).await.ok();
    assert!(world.run(&["admin", "orgs", "list"]).await.ok().contains("Globex Corp"));
}
