//! The relay's use cases: an encrypted SMS becomes a published message.

pub mod adapters;
pub mod admin;
pub mod gateways;
pub mod heartbeat;
mod upkeep;

use std::ops::Deref;
use std::sync::Arc;

use crier_app::App;
use crier_domain::TypedId;
use crier_domain::ids::OrgId;
use crier_domain::relay::manifest::Protocol;
use crier_log::{Result, SetupError};

#[derive(Clone)]
pub struct Relay(Arc<Parts>);

pub struct Parts {
    pub app: App,
    pub org: OrgId,
    management: admin::Management,
}

impl Relay {
    pub async fn open(app: App, settings: admin::AdminSettings) -> Result<Self, SetupError> {
        let management = admin::Management::open(&app.log, settings).await?;
        Ok(Self(Arc::new(Parts { app, org: OrgId::derive(&[b"relay"]), management })))
    }

    /// No account can be linked yet.
    async fn has_accounts(&self, _name: &str, _protocol: Protocol) -> Result<bool> {
        Ok(false)
    }
}

impl Deref for Relay {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
