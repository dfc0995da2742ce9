use std::collections::BTreeMap;
use std::sync::Arc;

use crier_domain::channels::{Channel, ChannelStatus, provider};
use crier_domain::directory::Row;
use crier_domain::ids::{BrandId, ChannelId};
use crier_domain::{Platform, Record, Time};
use serde::Serialize;

use crate::Result;

#[derive(Debug, Serialize, utoipa::ToSchema)]
#[schema(as = Channel)]
pub struct ChannelView {
    pub id: ChannelId,
    pub object: &'static str,
    pub livemode: bool,
    pub brand: BrandId,
    /// `sandbox`, or the platform.
    pub provider: &'static str,
    /// The platform whose rules a sandbox obeys.
    pub emulates: Option<Platform>,
    pub display_name: String,
    pub handle: Option<String>,
    pub profile_url: Option<String>,
    /// The settings that hold no secret.
    pub settings: BTreeMap<String, String>,
    pub status: ChannelStatus,
    pub status_note: Option<String>,
    pub checked_at: Option<Time>,
    pub check_error: Option<String>,
    /// Rises with each change.
    pub version: u64,
    pub created_at: Time,
}

impl ChannelView {
    fn new(id: ChannelId, version: u64, channel: Channel) -> Self {
        Self {
            id,
            object: "channel",
            livemode: channel.mode.is_live(),
            brand: channel.brand,
            provider: provider(channel.mode, channel.platform),
            emulates: (!channel.mode.is_live()).then_some(channel.platform),
            display_name: channel.display_name().into(),
            handle: channel.link.account.handle,
            profile_url: channel.link.account.profile_url,
            settings: channel.link.settings,
            status: channel.status,
            status_note: channel.status_note,
            checked_at: channel.checked_at,
            check_error: channel.check_error,
            version,
            created_at: channel.created_at,
        }
    }

    pub(super) fn of_row(row: &Arc<Row<Channel>>) -> Self {
        Self::new(row.id, row.version, row.state.clone())
    }

    pub(crate) fn of(record: &Record) -> Result<Self> {
        Ok(Self::new(record.id.into(), record.version, record.state()?))
    }
}
