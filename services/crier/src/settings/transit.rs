//! A master key in Vault or OpenBao.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use crier_vault::{Login, TransitSettings};
use url::Url;

use super::values::{parsed, pem_file, web_url};

const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Transit")]
pub struct Transit {
    /// A Vault or OpenBao server, whose Transit key then wraps new data keys
    #[arg(long, env = "CRIER_TRANSIT_URL", value_name = "URL", global = true, value_parser = web_url)]
    pub transit_url: Option<Url>,
    /// Where the Transit engine is mounted [default: transit]
    #[arg(long, env = "CRIER_TRANSIT_MOUNT", value_name = "PATH", global = true, value_parser = mount)]
    transit_mount: Option<String>,
    /// The key's name [default: crier]
    #[arg(long, env = "CRIER_TRANSIT_KEY", value_name = "NAME", global = true, value_parser = name)]
    transit_key: Option<String>,
    /// A token that may encrypt and decrypt with it
    #[arg(long, env = "CRIER_TRANSIT_TOKEN", value_name = "TOKEN", global = true, value_parser = token)]
    transit_token: Option<String>,
    /// A Kubernetes or JWT role to log in with, in place of a token
    #[arg(long, env = "CRIER_TRANSIT_ROLE", value_name = "NAME", global = true, value_parser = parsed::<String>)]
    transit_role: Option<String>,
    /// Where that auth method is mounted [default: kubernetes]
    #[arg(long, env = "CRIER_TRANSIT_AUTH_MOUNT", value_name = "PATH", global = true, value_parser = mount)]
    transit_auth_mount: Option<String>,
    /// The file with the JWT to log in with [default: the pod's service account token]
    #[arg(long, env = "CRIER_TRANSIT_JWT_PATH", value_name = "PATH", global = true)]
    #[arg(value_parser = parsed::<PathBuf>)]
    transit_jwt_path: Option<PathBuf>,
    /// The namespace, on a server that has them
    #[arg(long, env = "CRIER_TRANSIT_NAMESPACE", value_name = "PATH", global = true, value_parser = mount)]
    transit_namespace: Option<String>,
    /// The authorities that signed the server's certificate, in place of the system's
    #[arg(long, env = "CRIER_TRANSIT_CA", value_name = "PATH", global = true, value_parser = pem_file)]
    transit_ca: Option<PathBuf>,
    /// Let the first of CRIER_MASTER_KEYS wrap, to move away from Transit
    #[arg(long, env = "CRIER_TRANSIT_UNWRAP_ONLY", global = true)]
    #[arg(value_parser = clap::builder::BoolishValueParser::new())]
    transit_unwrap_only: bool,
}

fn name(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    let is_name = text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    (is_name && !text.trim_matches('.').is_empty())
        .then(|| text.into())
        .ok_or("write it with letters, digits, `-`, `_` and `.`")
}

fn mount(text: &str) -> Result<String, &'static str> {
    let names = text.trim().trim_matches('/').split('/').map(name);
    Ok(names.collect::<Result<Vec<_>, _>>()?.join("/"))
}

fn token(text: &str) -> Result<String, &'static str> {
    let text = text.trim();
    text.bytes().all(|byte| byte.is_ascii_graphic()).then(|| text.into()).ok_or("a token is one word")
}

impl Transit {
    /// Makes no call, so a process starts while the server is down.
    pub fn client(&self) -> Result<Option<crier_vault::Transit>> {
        let Some(url) = self.transit_url.clone() else {
            ensure!(
                self.transit_token.is_none() && self.transit_role.is_none() && self.transit_key.is_none(),
                "CRIER_TRANSIT_URL (--transit-url) is missing: set it to a URL such as \
                 https://vault.example.com:8200, or unset the other Transit settings"
            );
            return Ok(None);
        };
        let or = |setting: &Option<String>, usual: &str| setting.as_deref().unwrap_or(usual).to_owned();
        let login = match (self.transit_token.clone(), self.transit_role.clone()) {
            (Some(token), None) => Login::Token(token.into()),
            (None, Some(role)) => {
                let jwt_path = self.transit_jwt_path.clone().unwrap_or(SERVICE_ACCOUNT_TOKEN.into());
                ensure!(
                    jwt_path.is_file(),
                    "CRIER_TRANSIT_JWT_PATH (--transit-jwt-path) is wrong: name the file that holds the JWT"
                );
                let mount = or(&self.transit_auth_mount, "kubernetes");
                Login::Role { mount: mount.trim_start_matches("auth/").into(), role, jwt_path }
            }
            _ => bail!(
                "CRIER_TRANSIT_URL needs a way to log in: set CRIER_TRANSIT_TOKEN or CRIER_TRANSIT_ROLE, not both"
            ),
        };
        let wrong_ca = "CRIER_TRANSIT_CA (--transit-ca) is wrong";
        let settings = TransitSettings {
            url,
            mount: or(&self.transit_mount, "transit"),
            key: or(&self.transit_key, "crier"),
            login,
            namespace: self.transit_namespace.clone(),
            ca: self.transit_ca.as_ref().map(std::fs::read).transpose().context(wrong_ca)?,
            unwrap_only: self.transit_unwrap_only,
        };
        crier_vault::Transit::new(settings)
            .map(Some)
            .context("cannot verify the Transit server: set CRIER_TRANSIT_CA")
    }
}
