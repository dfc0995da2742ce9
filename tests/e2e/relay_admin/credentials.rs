use crier_tests::{Api, Fields, eventually};
use reqwest::Method;
use serde_json::json;

use super::{Office, basic, matching, refused, send};

async fn log_in(public: &Api, username: &str, password: &str) -> Api {
    let reply = public.post("/v1/auth/login", json!({"username": username, "password": password})).await;
    let cookie = reply.header("set-cookie").unwrap_or_else(|| panic!("{reply}"));
    assert!(cookie.ends_with("Path=/v1; HttpOnly; Secure; SameSite=Strict"), "{cookie}");
    public.with_header("cookie", &format!("theme=dark; {}", cookie.split(';').next().unwrap()))
}

#[tokio::test]
async fn credentials_change_only_within_the_callers_scopes_and_under_their_etag() {
    let Some(office) = Office::with(&[]).await else { return };
    let (ada, public) = (&office.ada, &office.rest);
    let anonymous = public.get("/v1/creds").await;
    assert_eq!(anonymous.header("www-authenticate"), Some(r#"Basic realm="relaysms""#));
    assert_eq!(anonymous.header("cache-control"), Some("private, no-store"));
    refused(anonymous, 401, "Log in");

    let made = ada.post("/v1/creds", json!({"username": "Lin", "scopes": ["gc:read"]})).await;
    assert_eq!((made.status, made.header("location")), (201, Some(&*format!("{}/v1/creds/lin", public.url))));
    let lin = basic(public, "LIN", made.json.text("password"));
    assert_eq!(lin.get("/v1/auth/me").await.ok()["auth_method"], "basic");
    refused(lin.get("/v1/creds").await, 403, "creds:read");
    refused(ada.post("/v1/creds", json!({"username": "lin", "scopes": ["gc:read"]})).await, 409, "taken");
    refused(ada.post("/v1/creds", json!({"username": "max", "scopes": ["gc:write"]})).await, 400, "gc:read");
    refused(ada.post("/v1/creds", json!({"username": "max", "scopes": ["root"]})).await, 422, "scopes[0]");
    refused(
        ada.post("/v1/creds", json!({"username": "max", "scopes": [], "x": 1})).await,
        422,
        "unknown field",
    );

    let grace = office.hire("grace", &["creds:read", "creds:write"]).await;
    refused(
        grace.post("/v1/creds", json!({"username": "max", "scopes": ["gc:read"]})).await,
        403,
        "cannot grant",
    );
    refused(grace.post("/v1/creds/lin/revoke-sessions", json!({})).await, 403, "gc:read");
    refused(grace.post("/v1/creds/grace/revoke-sessions", json!({})).await, 403, "their own");

    let (path, off) = ("/v1/creds/lin", json!({"active": false}));
    refused(send(ada, Method::PATCH, path, off.clone()).await, 428, "If-Match");
    let informed = matching(ada, path).await;
    assert_eq!(send(&informed, Method::PATCH, path, off).await.ok()["active"], false);
    refused(informed.delete(path).await, 412, "changed");
    refused(lin.get("/v1/auth/me").await, 401, "wrong");
    assert_eq!(matching(ada, path).await.delete(path).await.status, 204);
    refused(ada.get(path).await, 404, "lin");

    let listed = office.world.run(&["relay", "credentials", "list"]).await.ok();
    assert!(listed.contains("grace") && !listed.contains("lin"), "{listed}");
    assert_eq!(
        office.audit("").await,
        [
            "- creds.create ada success",
            "ada creds.create lin success",
            "ada creds.create grace success",
            "grace creds.create max denied",
            "grace creds.revoke_sessions lin denied",
            "grace creds.revoke_sessions grace denied",
            "ada creds.update lin success",
            "lin auth.login lin failed",
            "ada creds.delete lin success",
        ]
    );
}

#[tokio::test]
async fn a_session_works_on_every_replica_from_its_own_origin_until_it_is_ended() {
    let Some(office) = Office::with(&[("CRIER_RELAY_WEB_ORIGINS", "https://dashboard.example")]).await else {
        return;
    };
    let address = format!("127.0.0.1:{}", crier_engines::free_port().unwrap());
    let _replica = office.replica_with(&[("CRIER_ROLES", "relay"), ("CRIER_RELAY_LISTEN", &address)]).await;
    let elsewhere = format!("http://{address}");
    let session = log_in(&office.rest, "ada", &office.password).await;
    let there = session.at(&elsewhere);
    assert_eq!(basic(&there, "nobody", "x").get("/v1/auth/me").await.ok()["auth_method"], "session");
    let shown = there.get("/v1/creds/ada").await.ok();
    assert!(shown["active_sessions"] == 1 && shown["last_login_at"].is_string(), "{shown}");

    let new = |name| json!({"username": name, "scopes": ["gc:read"]});
    for (header, page) in
        [("origin", "https://other.example"), ("origin", "null"), ("referer", "https://other.example/a")]
    {
        refused(session.with_header(header, page).post("/v1/creds", new("one")).await, 403, "origin");
    }
    let login = json!({"username": "ada", "password": office.password});
    refused(
        office.rest.with_header("origin", "https://other.example").post("/v1/auth/login", login).await,
        403,
        "origin",
    );
    session.with_header("origin", &office.rest.url).post("/v1/creds", new("one")).await.ok();
    let dashboard = session.with_header("origin", "https://dashboard.example");
    for reply in [
        dashboard.post("/v1/creds", new("two")).await,
        send(&dashboard, Method::OPTIONS, "/v1/creds", json!({})).await,
    ] {
        assert!(reply.is_ok(), "{reply}");
        assert_eq!(reply.header("access-control-allow-origin"), Some("https://dashboard.example"));
    }

    refused(office.ada.post("/v1/auth/logout", json!({})).await, 400, "Basic");
    assert_eq!(there.post("/v1/auth/logout", json!({})).await.status, 204);
    refused(session.get("/v1/auth/me").await, 401, "over");

    let session = log_in(&office.rest, "ada", &office.password).await;
    let reset = office.world.run(&["relay", "credentials", "reset-password", "ada", "--json"]).await.json();
    refused(session.at(&elsewhere).get("/v1/auth/me").await, 401, "over");
    refused(office.ada.get("/v1/auth/me").await, 401, "wrong");
    assert_eq!(
        basic(&office.rest, "ada", reset.text("password")).get("/v1/creds/ada").await.ok()["active_sessions"],
        0
    );
}

#[tokio::test]
async fn wrong_passwords_are_limited_without_locking_anyone_out() {
    let Some(office) = Office::with(&[]).await else { return };
    let attempt = async |username| {
        office.rest.post("/v1/auth/login", json!({"username": username, "password": "x"})).await
    };
    refused(attempt("stranger").await, 401, "wrong");
    let limited = eventually("wrong logins are limited", async || {
        Some(attempt("ada").await).filter(|reply| reply.status == 429)
    })
    .await;
    assert!(limited.header("retry-after").is_some());

    log_in(&office.rest, "ada", &office.password).await;
    let logins = office.audit("action=auth.login").await;
    let (last, failures) = logins.split_last().unwrap();
    assert_eq!(last, "ada auth.login ada success");
    assert!(
        failures.len() >= 4 && failures.iter().all(|line| line == "ada auth.login ada failed"),
        "{logins:?}"
    );
}

#[tokio::test]
async fn idle_sessions_and_old_audit_events_expire() {
    let Some(office) =
        Office::with(&[("CRIER_RELAY_SESSION_IDLE", "1s"), ("CRIER_RELAY_AUDIT_RETENTION", "1s")]).await
    else {
        return;
    };
    let session = log_in(&office.rest, "ada", &office.password).await;

    office.ada.wait_for("/v1/creds/ada", |ada| ada["active_sessions"] == 0).await;
    refused(session.get("/v1/auth/me").await, 401, "over");
    eventually("the login has left the audit log", async || {
        office.audit("action=auth.login").await.is_empty()
    })
    .await;
}
