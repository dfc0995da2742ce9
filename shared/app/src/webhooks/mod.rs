//! Webhooks: managing `endpoints`, looking into `deliveries`, and `sending` them.

mod deliveries;
mod endpoints;
mod sending;

pub use deliveries::{DeliveryAttemptView, DeliveryFilter, DeliveryView, ReplayRequest, ReplayView};
pub use endpoints::{EndpointRequest, EndpointStatus, EndpointUpdate, EndpointView};
pub(crate) use sending::{Bodies, Outcomes};
