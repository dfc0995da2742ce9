//! A whole installation: NATS, Postgres, `crier serve` and an org.

use crier_engines::{Nats, Postgres, free_port};
use serde_json::Value;

use crate::api::{Api, Fields};
use crate::binary::{Ran, Server, Settings, run};

/// An org with one brand and no channel. Its keys have every scope.
#[derive(Clone)]
pub struct Org {
    pub id: String,
    pub brand: String,
    pub test: Api,
    pub live: Api,
}

/// The fields are separate so that a test can use one while it stops another.
pub struct World {
    /// The first process, which has the `api` role unless the test chose otherwise.
    pub crier: Server,
    pub nats: Nats,
    pub postgres: Postgres,
    /// The id of the first org, whose brand and callers follow.
    pub org: String,
    pub brand: String,
    pub test: Api,
    pub live: Api,
    /// What every process and command is given. A change here counts for those started later.
    pub settings: Settings,
}

impl World {
    /// Every role in one process, with no rate limit and with loopback allowed.
    pub async fn start() -> Self {
        Self::with(&[]).await
    }

    /// The same with other settings, such as `("CRIER_ROLES", "api,scheduler")`.
    pub async fn with(changes: &[(&str, &str)]) -> Self {
        let (nats, postgres) = tokio::join!(Nats::throwaway(), Postgres::throwaway());
        Self::on(nats.expect("NATS starts"), postgres.expect("Postgres starts"), changes).await
    }

    /// The same on engines that the caller has started.
    pub async fn on(nats: Nats, postgres: Postgres, changes: &[(&str, &str)]) -> Self {
        let mut settings = Self::settings_for(&nats, &postgres.url()).await;
        settings.extend(owned(changes));
        let crier = serve(settings.clone()).await;
        settings.remove("CRIER_ROLES");
        settings.insert("CRIER_PUBLIC_URL".into(), crier.settings["CRIER_PUBLIC_URL"].clone());
        let Org { id: org, brand, test, live } = bootstrap("Acme", &crier.url, &settings).await;
        Self { crier, nats, postgres, org, brand, test, live, settings }
    }

    /// The settings that a world starts from, with a new master key.
    pub async fn settings_for(nats: &Nats, database_url: &str) -> Settings {
        let master_key = run(&["admin", "keys", "generate"], &Settings::new()).await.ok();
        owned(&[
            ("CRIER_NATS_URL", &nats.url()),
            ("CRIER_NATS_MONITOR_URL", &nats.monitor_url()),
            ("CRIER_DATABASE_URL", database_url),
            ("CRIER_MASTER_KEYS", master_key.trim()),
            ("CRIER_RATE_LIMIT", "0"),
            ("CRIER_SIGN_IN_LIMIT", "0"),
            ("CRIER_ALLOW_PRIVATE_NETWORKS", "127.0.0.0/8"),
        ])
    }

    /// Changes settings for commands, for new processes, and for the first one once it restarts.
    pub fn set(&mut self, changes: &[(&str, &str)]) {
        self.settings.extend(owned(changes));
        self.crier.settings.extend(owned(changes));
    }

    /// Starts another process with these roles, such as `"publisher,webhooks"`. It ends when dropped.
    pub async fn serve(&self, roles: &str) -> Server {
        self.serve_with(&[("CRIER_ROLES", roles)]).await
    }

    pub async fn serve_with(&self, changes: &[(&str, &str)]) -> Server {
        serve(self.settings.clone().into_iter().chain(owned(changes)).collect()).await
    }

    /// Runs an operator's command, such as `["admin", "bootstrap"]`, against this installation.
    pub async fn run(&self, args: &[&str]) -> Ran {
        run(args, &self.settings).await
    }

    pub async fn other_org(&self) -> Org {
        bootstrap("Other", &self.crier.url, &self.settings).await
    }

    /// A caller with a new key of the first org: `world.key("test", "posts:read,posts:approve")`.
    pub async fn key(&self, mode: &str, scopes: &str) -> Api {
        let create = ["admin", "api-keys", "create", "--json", "--name", "Granted", "--org", &self.org];
        let key: Value =
            self.run(&[&create[..], &["--mode", mode, "--scopes", scopes]].concat()).await.json();
        self.test.with_key(key.text("secret"))
    }

    /// The position of the log's last message, to show that a request appended nothing.
    pub async fn log_end(&self) -> u64 {
        let state = self.nats.monitor("/jsz?streams=true").await.expect("NATS answers");
        let streams = state.list("/account_details/0/stream_detail");
        let log = streams.iter().find(|stream| stream["name"] == "LOG").expect("a LOG stream");
        log["state"]["last_seq"].as_u64().expect("a position")
    }
}

fn owned(pairs: &[(&str, &str)]) -> Settings {
    pairs.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect()
}

/// Starts `crier serve` on a free port, and waits until it is ready.
pub async fn serve(mut settings: Settings) -> Server {
    let address = format!("127.0.0.1:{}", free_port().expect("a free port"));
    let url = format!("http://{address}");
    settings.insert("CRIER_LISTEN".into(), address);
    settings.entry("CRIER_PUBLIC_URL".into()).or_insert_with(|| url.clone());
    let mut server = Server::spawn(&["serve"], url, settings).await;
    server.wait_until_ready().await;
    server
}

/// Makes an org, whose callers use the API at `url`.
pub async fn bootstrap(name: &str, url: &str, settings: &Settings) -> Org {
    let made =
        run(&["admin", "bootstrap", "--json", "--org-name", name, "--scopes", "all"], settings).await.json();
    let test = Api::new(url, made.text("test_key"));
    let live = test.with_key(made.text("live_key"));
    Org { id: made.text("org").into(), brand: made.text("brand").into(), test, live }
}
