//! The settings of signing in.

use std::net::SocketAddr;

use super::{Wait, at_least, parsed};

#[derive(clap::Args)]
#[command(next_help_heading = "Sign-in")]
pub struct SignInArgs {
    /// Tries a minute at signing in from one address, in each process; 0 for no limit
    #[arg(long, env = "CRIER_SIGN_IN_LIMIT", value_name = "N", value_parser = at_least::<0>)]
    #[arg(default_value_t = crier_signin::Settings::default().tries_per_minute)]
    sign_in_limit: u32,
    /// How long signing in, or confirming, allows sensitive acts such as making a key
    #[arg(long, env = "CRIER_CONFIRMATION_LASTS", value_name = "TIME")]
    #[arg(default_value_t = Wait(crier_signin::Settings::default().confirmation_lasts))]
    confirmation_lasts: Wait,
    /// The name server for the records that prove email domains, such as 10.0.0.2:53 [default: the system's]
    #[arg(long, env = "CRIER_DNS_SERVER", value_name = "ADDRESS", value_parser = parsed::<SocketAddr>)]
    dns_server: Option<SocketAddr>,
}

impl SignInArgs {
    pub fn for_sign_in(&self) -> crier_signin::Settings {
        crier_signin::Settings {
            tries_per_minute: self.sign_in_limit,
            confirmation_lasts: self.confirmation_lasts.0,
            dns_server: self.dns_server,
        }
    }
}
