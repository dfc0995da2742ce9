//! Checks of NATS and Postgres themselves, which change nothing and need no Crier to be running.

use std::time::Duration;

use tokio::time::timeout;

use super::Findings;
use crate::settings::{Stores, blame_setting};

const CONNECT_LIMIT: Duration = Duration::from_secs(10);
const LEAST_PAYLOAD: usize = 1 << 20;
const OLDEST_POSTGRES: i32 = 15;

/// Returns whether it holds a log that can be read.
pub async fn check_nats(stores: &Stores, findings: &mut Findings) -> bool {
    let inspect = async { crier_log::inspect(&stores.for_log()?).await.map_err(blame_setting) };
    let nats = match inspect.await {
        Ok(nats) => nats,
        Err(error) => {
            findings.stopped_by("nats", &error);
            return false;
        }
    };
    let transport = if nats.requires_tls { "with TLS" } else { "without TLS" };
    findings.pass("nats", format!("version {}, {transport}", nats.version));
    if nats.fsync_was_checked {
        findings.pass("nats fsync", "writes are on disk before they are acknowledged");
    } else {
        findings.warn(
            "nats fsync",
            "cannot tell whether NATS has `sync_interval: always`, or how full it is",
            "set CRIER_NATS_MONITOR_URL or CRIER_NATS_SYSTEM_URL",
        );
    }
    if !nats.requires_credentials {
        findings.warn(
            "nats access",
            "whoever reaches NATS can read and write the log, and that includes relay adapters",
            "give NATS a user or a token, and put it in CRIER_NATS_URL",
        );
    }
    if !nats.requires_tls && !nats.is_local {
        findings.warn(
            "nats tls",
            "posts and NATS's credentials cross the network in the clear",
            "give NATS a certificate, and use a tls:// URL, with CRIER_NATS_TLS_CA for an authority of your own",
        );
    }
    if nats.max_payload < LEAST_PAYLOAD {
        let detail = format!("NATS takes messages of {} bytes at most", nats.max_payload);
        findings.fail("nats payload", detail, "set `max_payload` to 1MB or more in its configuration");
    }
    let wanted = stores.nats_replicas as usize;
    match nats.log_replicas {
        _ if wanted > 1 && !nats.is_clustered => findings.fail(
            "nats replicas",
            format!("a lone server cannot hold {wanted} copies"),
            "set CRIER_NATS_REPLICAS to 1, or run a cluster",
        ),
        found if nats.is_clustered && found.unwrap_or(wanted) < 3 => findings.warn(
            "nats replicas",
            "the log has fewer than three copies, so it cannot outlast a server",
            "set CRIER_NATS_REPLICAS to 3, after `nats stream edit NAME --replicas 3` for each stream but NOTES",
        ),
        _ => {}
    }
    if nats.log_replicas.is_none() {
        findings.warn("log", "Crier has not run on this NATS yet", "start `crier serve`, and check again");
    }
    nats.log_replicas.is_some()
}

/// Returns whether it answers.
pub async fn check_postgres(stores: &Stores, findings: &mut Findings) -> bool {
    let projections = match stores.projections() {
        Ok(projections) => projections,
        Err(error) => {
            findings.stopped_by("postgres", &error);
            return false;
        }
    };
    let answer = timeout(CONNECT_LIMIT, projections.inspect()).await;
    let postgres = match answer.map_err(anyhow::Error::new).and_then(|answer| Ok(answer?)) {
        Ok(postgres) => postgres,
        Err(error) => {
            let fix =
                "check that it is running, and the address, password and `ssl` options in CRIER_DATABASE_URL";
            findings.fail("postgres", format!("cannot connect: {error}"), fix);
            return false;
        }
    };
    let transport = if postgres.uses_tls { "with TLS" } else { "without TLS" };
    if postgres.major_version < OLDEST_POSTGRES {
        let fix = format!(
            "use an empty database of version {OLDEST_POSTGRES} or later, which Crier fills from the log"
        );
        findings.fail("postgres", format!("version {} is too old", postgres.major_version), fix);
    } else {
        findings.pass("postgres", format!("version {}, {transport}", postgres.major_version));
    }
    if !["UTF8", "SQL_ASCII"].contains(&postgres.encoding.as_str()) {
        let detail = format!("the database's encoding is {}", postgres.encoding);
        findings.fail("postgres text", detail, "create it with ENCODING 'UTF8'");
    }
    if !postgres.may_create {
        let fix = "run `GRANT CREATE ON DATABASE name TO user`";
        findings.fail("postgres rights", "the user may not create Crier's schema", fix);
    }
    if !postgres.has_trigrams {
        let fix = "install Postgres's contrib package";
        findings.fail("postgres search", "the extension pg_trgm is not available", fix);
    }
    if !postgres.uses_tls && !postgres.is_local {
        let fix = "give Postgres a certificate, and add `?sslmode=verify-full` to CRIER_DATABASE_URL";
        findings.warn("postgres tls", "posts cross the network in the clear", fix);
    }
    true
}
