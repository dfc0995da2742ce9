//! The management events as releases have stored them. A change that fails here needs a new `FORMAT`.

use serde_json::{Value, json};

use super::adapter_jobs::AdapterJob;
use super::adapters::Adapter;
use super::credentials::Credential;
use super::gateways::Gateway;
use super::trail::Trail;
use super::upkeep::Upkeep;
use crate::{Aggregate, Time};

const SECRET: &str = "sec_01h455vb4pex5vsknk084sn02q";
const EPOCH: &str = "1970-01-01T00:00:00Z";

/// Each event reads and writes back the same, and together they make this state.
#[track_caller]
fn check<A: Aggregate>(events: Value, expected: Value) {
    let mut state = A::default();
    for stored in events.as_array().unwrap() {
        let event: A::Event = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(&json!(event), stored);
        state.evolve(&event, Time::default());
    }
    assert_eq!(json!(state), expected);
    assert_eq!(json!(serde_json::from_value::<A>(expected.clone()).unwrap()), expected);
}

#[test]
fn a_stored_credential_is_still_read() {
    check::<Credential>(
        json!([
            {"created": {"username": "ada", "scopes": ["gc:read"], "digest": "00"}},
            "logged_in",
            {"updated": {"scopes": ["audit:read"], "active": true}},
            {"password_reset": {"digest": "01"}},
            "sessions_revoked",
            "deleted",
        ]),
        json!({
            "exists": false, "username": "ada", "scopes": ["audit:read"], "active": false, "digest": "",
            "created_at": EPOCH, "last_login_at": EPOCH, "session_epoch": 4, "revision": 5,
        }),
    );
}

#[test]
fn a_stored_gateway_client_is_still_read() {
    let listing = json!({
        "msisdn": "+237670000001", "country": "Cameroon", "operator": "MTN",
        "operator_code": "62401", "protocols": ["https"],
    });
    check::<Gateway>(
        json!([
            {"registered": {"listing": listing, "by": null}},
            {"updated": {"listing": listing, "enabled": false, "by": "ada"}},
            "deleted",
        ]),
        json!({
            "exists": false, "listing": listing, "enabled": false, "revision": 3,
            "stamps": {"created_at": EPOCH, "created_by": null, "updated_at": EPOCH, "updated_by": "ada"},
        }),
    );
}

#[test]
fn a_stored_adapter_is_still_read() {
    let job = "adjob_01h455vb4pex5vsknk084sn02q";
    let release = json!({"tag": "v1.0.0", "commit": "c0", "manifest": {
        "entry": "a:B", "name": "mail", "display_name": "Mail", "protocol": "oauth2", "category": "email",
        "offline_first": false, "auth_provider": null, "icons": {"svg": null, "png": null}, "setup": {},
        "config": {"port": {"type": "integer", "required": true, "secret": false, "description": ""}},
    }});
    let installed = json!({"installed": {"release": release, "state_key": SECRET, "by": null}});
    let settings = json!({"secret": SECRET, "keys": ["port"]});
    check::<Adapter>(
        json!([
            {"job_opened": {"job": job, "source_url": "file:///mail"}},
            installed,
            "job_closed",
            "removed",
            {"secrets_erased": {"secrets": [SECRET]}},
            installed,
            {"updated": {"release": release, "by": null}},
            {"switched": {"enabled": false, "by": null}},
            {"configured": {"settings": settings, "by": "ada"}},
        ]),
        json!({
            "source_url": "file:///mail", "open_job": null, "jobs": [job], "revision": 6, "retired": [],
            "installed": {
                "release": release, "enabled": false, "settings": settings, "state_key": SECRET,
                "stamps": {"created_at": EPOCH, "created_by": null, "updated_at": EPOCH, "updated_by": "ada"},
            },
        }),
    );
}

#[test]
fn a_stored_job_is_still_read() {
    let request = json!({
        "adapter": "adpt_01h455vb4pex5vsknk084sn02q", "action": "update", "tag": "v2.0.0",
        "from_commit": "c0", "by": "ada",
    });
    check::<AdapterJob>(
        json!([
            {"queued": request},
            "started",
            "renewed",
            {"failed": {"log": ""}},
            {"succeeded": {"tag": "v2.0.0", "commit": "c1", "log": "$ pip install"}},
        ]),
        json!({
            "request": request, "state": "succeeded", "to_commit": "c1", "log": "$ pip install",
            "created_at": EPOCH, "finished_at": EPOCH, "leased_until": "1970-01-01T00:00:20Z",
        }),
    );
}

#[test]
fn stored_audit_events_and_chores_are_still_read() {
    let deed =
        json!({"actor": "ada", "action": "creds.update", "target": "lin", "details": {"active": false}});
    check::<Trail>(
        json!([{"recorded": {"deed": deed, "outcome": "denied", "expires_at": EPOCH}}]),
        Value::Null,
    );
    check::<Upkeep>(
        json!(["heartbeats_started", "heartbeats_stopped", "heartbeat_sent", "swept"]),
        json!({"heartbeat_at": "1970-01-01T00:01:00Z", "sweep_at": "1970-01-01T03:00:00Z"}),
    );
}
