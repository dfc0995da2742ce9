//! One call is one process.

use std::time::Duration;

use crate::build::Build;
use crate::host::Workspace;
use crate::process::{self, End};
use crate::rpc::{self, CallError, Failure, Method};

pub const CALL_LIMIT: Duration = Duration::from_secs(60);
const INHERITED: [&str; 7] = ["PATH", "LANG", "TERM", "TZ", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];

impl Workspace {
    /// Dropping the future kills the process and all that it started.
    pub async fn call<M: Method>(&self, build: &Build, params: &M) -> Result<M::Reply, CallError> {
        let (adapter, method) = (build.manifest.name.as_str(), M::NAME);
        let mut command = process::command(build.python(), |name| INHERITED.contains(&name));
        command
            .args(["-m", "relaysms_adapter_sdk", &build.manifest.entry])
            .current_dir(build.code())
            .env("HOME", self.home())
            .env("TMPDIR", self.home())
            .env("LOG_LEVEL", if self.options.log_output { "INFO" } else { "ERROR" })
            .env("RELAYSMS_ADAPTER_CONFIG_DIR", self.config())
            .env("RELAYSMS_ADAPTER_STATE_DIR", self.state());
        let sandbox =
            self.sandbox(vec![build.directory.clone(), self.config()], vec![self.state(), self.home()]);

        let request = rpc::request(params);
        let output = process::run(command, Some(sandbox), &request, self.options.call_limit).await.map_err(
            |error| {
                tracing::error!(adapter, method, %error, "cannot start an adapter");
                Failure::NotStarted
            },
        )?;
        if self.options.log_output {
            for line in String::from_utf8_lossy(&output.stderr).lines() {
                tracing::info!(adapter, method, line, "adapter output");
            }
        }
        let fault = match &output.end {
            end if end.is_success() => None,
            End::TimedOut => Some(Failure::TimedOut),
            _ => Some(Failure::Internal),
        };
        if fault.is_some() {
            tracing::warn!(adapter, method, "an adapter {}", output.end.describe());
        }
        rpc::reply(&output.stdout, fault)
    }
}
