//! The settings of signing in.

use super::at_least;

#[derive(clap::Args)]
#[command(next_help_heading = "Sign-in")]
pub struct SignInArgs {
    /// Tries a minute at signing in from one address, in each process; 0 for no limit
    #[arg(long, env = "CRIER_SIGN_IN_LIMIT", value_name = "N", value_parser = at_least::<0>)]
    #[arg(default_value_t = crier_signin::Settings::default().tries_per_minute)]
    sign_in_limit: u32,
}

impl SignInArgs {
    pub fn for_sign_in(&self) -> crier_signin::Settings {
        crier_signin::Settings { tries_per_minute: self.sign_in_limit }
    }
}
