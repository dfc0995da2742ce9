use std::time::Instant;

use anyhow::{Result, ensure};
use base64::prelude::*;
use crier_domain::{Time, TypedId};
use crier_engines::free_port;
use crier_tests::{Api, Fields};
use tokio::process::Command;

use super::Row;
use crate::Plan;
use crate::report::{Figure, percentiles};
use crate::rig::Rig;

pub const ROW: Row = Row {
    name: "relay-summary",
    work: "GET /v1/stats/publications/summary over a million publications in 30 days, put straight into Postgres",
    rivals_svix: false,
    run: |plan| Box::pin(run(plan)),
};

const PUBLICATIONS: u64 = 1_000_000;
const REQUESTS: usize = 50;
const PERIOD_MILLIS: i64 = 30 * 86_400_000 - 3_600_000;

async fn run(plan: &Plan) -> Result<Vec<Figure>> {
    let address = format!("127.0.0.1:{}", free_port()?);
    let rig =
        Rig::start(plan, &[("CRIER_RELAY_LISTEN", &address), ("CRIER_ROLES", "api,relay,projector")]).await?;
    let made = rig.world.run(&["relay", "credentials", "create", "bench", "--json"]).await.json();
    let basic = BASE64_STANDARD.encode(format!("bench:{}", made.text("password")));
    let api =
        Api::new(&format!("http://{address}"), "").with_header("authorization", &format!("Basic {basic}"));
    api.wait_for("/v1/stats/publications", |_| true).await;

    // 6 platforms, 2 protocols, 20 countries and 4 outcomes. The table's triggers keep the counts.
    let (org, start) = (crier_domain::relay::org().uuid(), Time::now().millis() - PERIOD_MILLIS);
    let fill = format!(
        "SELECT set_config('search_path', table_schema, false) FROM information_schema.tables
         WHERE table_name = 'relay_publications';
         INSERT INTO relay_publications
         SELECT '{org}', gen_random_uuid(), ({start} + n * {PERIOD_MILLIS} / {PUBLICATIONS}) << 20,
                CASE WHEN n % 31 < 3 THEN 'failed' ELSE 'published' END, 'platform' || floor(random() * 6),
                CASE WHEN random() < 0.8 THEN 'https' ELSE 'smtp' END, 'C' || chr(65 + floor(random() * 20)::int),
                CASE WHEN n % 31 < 3 THEN 'reason' || n % 31 ELSE '' END
         FROM generate_series(1::int8, {PUBLICATIONS}) AS n;"
    );
    let mut psql = Command::new(rig.world.postgres.bin().join("psql"));
    let filled = psql.args(["--no-psqlrc", "--command", &fill, &rig.world.postgres.url()]).output().await?;
    ensure!(filled.status.success(), "psql failed: {}", String::from_utf8_lossy(&filled.stderr));

    let mut figures = Vec::new();
    for (unit, query) in [
        ("ms by status, at the median", ""),
        (
            "ms by day, platform and country, at the median",
            "interval=day&group_by=platform_name&group_by=country_code",
        ),
    ] {
        let mut times = Vec::new();
        for _ in 0..REQUESTS {
            let asked = Instant::now();
            let reply = api.get(format!("/v1/stats/publications/summary?{query}")).await;
            times.push(asked.elapsed().as_secs_f64() * 1e3);
            ensure!(reply.json["total"] == PUBLICATIONS, "the summary is wrong: {}", reply.status);
        }
        figures.push(Figure::new(unit, percentiles(times)[0]));
    }
    Ok(figures)
}
