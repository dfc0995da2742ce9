//! Events to rows, and every query.
//!
//! Postgres holds nothing that the log does not. Each subject is one module, with the rows that it
//! makes of records (a [`Projection`]) and its queries (methods of [`Projections`]), one file in
//! `migrations/`, and one line in `projections!` below.

mod attempts;
mod audit;
mod columns;
mod compare;
mod database;
mod deleted_orgs;
mod deliveries;
mod engagement;
mod events;
mod health;
mod media;
mod newsletters;
mod notifications;
mod paging;
mod period;
mod planning;
mod posts;
mod rebuild;
mod relay_audit;
mod relay_stats;
mod retention;
mod search;
mod sources;
mod stretches;
mod swap;
mod version;
mod writer;

use std::sync::Arc;

use crier_domain::ids::OrgId;
use crier_domain::record::Unreadable;
use crier_domain::{Mode, Record};
use sqlx::PgConnection;

pub use attempts::AttemptRow;
pub use audit::AuditRow;
pub use compare::Comparison;
pub use database::{BadUrl, Projections};
pub use deliveries::{DeliveryAttempt, DeliveryRow};
pub use engagement::{EngagementRow, PostedRow, PublishingRow, ReadingRow, SummaryFilter, SummaryRow};
pub use health::Inspection;
pub use newsletters::IssueResults;
pub use notifications::NotificationRow;
pub use paging::bounded_page;
pub use period::Period;
pub use posts::{PostFilter, PostRow};
pub use rebuild::Scratch;
pub use relay_audit::{RelayAuditFilter, RelayAuditRow};
pub use relay_stats::{StatsColumn, StatsFilter, StatsGroup, StatsInterval, StatsRow};
pub use search::Search;
pub use sources::{AdFigures, CampaignRow, Dimension, Traffic, WebScope};
pub use swap::Fence;
pub use writer::{WriteError, Writer};

type Result<T, E = crier_domain::Refusal> = std::result::Result<T, E>;

/// Whose rows a query may see.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenant {
    pub org: OrgId,
    pub mode: Mode,
}

/// One subject's changes from one batch of records. The tables must end up the same wherever the
/// batches are cut, and whatever the records hold.
trait Projection: Default {
    /// Whether a message of this kind that cannot be read must stop the projector.
    fn folds(kind: &str) -> bool;

    /// Is given every record, in order.
    fn apply(&mut self, record: &Arc<Record>) -> Result<(), Unreadable>;

    async fn write(self, db: &mut PgConnection) -> Result<(), WriteError>;
}

macro_rules! projections {
    ($($module:ident),+ $(,)?) => {
        /// What a batch of records changes in every table.
        #[derive(Default)]
        pub struct Changes {
            $($module: $module::Rows,)+
            records: deleted_orgs::Sources,
        }

        impl Changes {
            pub fn add(&mut self, record: Result<Arc<Record>, Unreadable>) -> Result<(), Unreadable> {
                match record {
                    Ok(record) => {
                        $(self.$module.apply(&record)?;)+
                        self.records.push(record);
                    }
                    Err(error) if $($module::Rows::folds(&error.kind))||+ => return Err(error),
                    Err(_) => {}
                }
                Ok(())
            }

            async fn write(self, db: &mut PgConnection) -> Result<(), WriteError> {
                let changes = self.without_deleted_orgs(db).await?;
                $(changes.$module.write(db).await?;)+
                Ok(())
            }
        }
    };
}

// Written in this order, so a table comes after those that it refers to.
projections! {
    posts,
    attempts,
    events,
    deliveries,
    audit,
    engagement,
    sources,
    media,
    newsletters,
    notifications,
    relay_stats,
    relay_audit,
}
