//! The settings of the relay's adapters and admin routes.

use std::path::PathBuf;

use crier_adapters::{CALL_LIMIT, Isolation, Options};
use crier_relay::admin::AdminSettings;
use url::Url;

use super::{Wait, at_least, parsed, web_url};

#[derive(clap::Parser)]
#[command(next_help_heading = "Relay adapters and admin routes")]
pub struct RelayAdmin {
    /// Where adapters are built and keep their files [default: in dev's folder, else ~/.cache/crier/adapters]
    #[arg(long, env = "CRIER_ADAPTER_DIR", value_name = "DIR", value_parser = parsed::<PathBuf>)]
    pub adapter_dir: Option<PathBuf>,
    /// The Python that adapters run on, 3.12 or later [default: the scripts' own, else the first on PATH]
    #[arg(long, env = "CRIER_PYTHON", value_name = "PROGRAM", value_parser = parsed::<PathBuf>)]
    python: Option<PathBuf>,
    /// How adapters are confined: auto, landlock, user or none
    #[arg(long, env = "CRIER_ADAPTER_ISOLATION", value_name = "HOW", default_value = "auto", value_parser = isolation)]
    adapter_isolation: Isolation,
    /// More files and folders that every adapter may read, with commas between
    #[arg(long, env = "CRIER_ADAPTER_READ_PATHS", value_name = "PATHS", value_delimiter = ',', value_parser = parsed::<PathBuf>)]
    adapter_read_paths: Vec<PathBuf>,
    /// How long one call of an adapter may run
    #[arg(long, env = "CRIER_ADAPTER_TIMEOUT", value_name = "TIME", default_value_t = Wait(CALL_LIMIT))]
    adapter_timeout: Wait,
    /// The most processes of one adapter that this process runs at once
    #[arg(long, env = "CRIER_ADAPTER_MAX_CALLS", value_name = "N", value_parser = at_least::<1>)]
    #[arg(default_value_t = AdminSettings::default().max_adapter_calls as u32)]
    adapter_max_calls: u32,
    /// Log what adapters write to standard error, which may hold numbers and messages
    #[arg(long, env = "CRIER_ADAPTER_LOG_OUTPUT", value_name = "BOOL", default_value = "false")]
    #[arg(action = clap::ArgAction::Set, value_parser = yes_or_no)]
    adapter_log_output: bool,
    /// The GitHub organisations whose adapters may be installed over REST, with commas between
    #[arg(long, env = "CRIER_ADAPTER_GITHUB_ORGS", value_name = "ORGS", value_delimiter = ',')]
    adapter_github_orgs: Vec<String>,
    /// How others reach the relay's REST listener, for its links [default: each request's Host]
    #[arg(long, env = "CRIER_RELAY_PUBLIC_URL", value_name = "URL", value_parser = web_url)]
    relay_public_url: Option<Url>,
    /// Other sites whose pages may use the admin routes, with commas between
    #[arg(long, env = "CRIER_RELAY_WEB_ORIGINS", value_name = "URLS", value_delimiter = ',', value_parser = web_url)]
    relay_web_origins: Vec<Url>,
    /// A web session ends after this long without a request
    #[arg(long, env = "CRIER_RELAY_SESSION_IDLE", value_name = "TIME")]
    #[arg(default_value_t = Wait(AdminSettings::default().session_idle))]
    relay_session_idle: Wait,
    /// ...and in any case this long after its login
    #[arg(long, env = "CRIER_RELAY_SESSION_MAX", value_name = "TIME")]
    #[arg(default_value_t = Wait(AdminSettings::default().session_max))]
    relay_session_max: Wait,
    /// How long the relay's audit events and adapter jobs are kept
    #[arg(long, env = "CRIER_RELAY_AUDIT_RETENTION", value_name = "TIME")]
    #[arg(default_value_t = Wait(AdminSettings::default().audit_retention))]
    relay_audit_retention: Wait,
    /// Fetched once a minute for as long as the scheduler and a relay worker both run
    #[arg(long, env = "CRIER_RELAY_HEARTBEAT_URL", value_name = "URL", value_parser = push_url)]
    relay_heartbeat_url: Option<Url>,
}

/// For an operator's command, which may run an adapter's setup and writes audit events.
pub fn from_environment() -> AdminSettings {
    crate::cli::parse_from::<RelayAdmin>(["crier".into()]).for_relay()
}

fn isolation(text: &str) -> Result<Isolation, &'static str> {
    text.trim().parse().map_err(|_| "choose from auto, landlock, user and none")
}

pub(super) fn yes_or_no(text: &str) -> Result<bool, &'static str> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => Err("write true or false"),
    }
}

pub(super) fn push_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https") && url.username().is_empty());
    url.ok_or("write it as https://monitor.example.com/api/push/TOKEN")
}

impl RelayAdmin {
    pub fn for_relay(&self) -> AdminSettings {
        AdminSettings {
            adapters: Options {
                root: self.adapter_dir.clone().unwrap_or(Options::default().root),
                isolation: self.adapter_isolation,
                python: self.python.clone(),
                python_folders: vec![crier_engines::tools_dir().join("peers/python/bin")],
                read_paths: self.adapter_read_paths.clone(),
                call_limit: self.adapter_timeout.0,
                log_output: self.adapter_log_output,
            },
            max_adapter_calls: self.adapter_max_calls as usize,
            github_orgs: self.adapter_github_orgs.clone(),
            audit_retention: self.relay_audit_retention.0,
            session_idle: self.relay_session_idle.0,
            session_max: self.relay_session_max.0,
            heartbeat: self.relay_heartbeat_url.clone(),
        }
    }

    pub fn for_listener(&self) -> crier_relay_api::Settings {
        crier_relay_api::Settings {
            public_url: self.relay_public_url.clone(),
            web_origins: self.relay_web_origins.clone(),
        }
    }
}
