//! Webhooks: managing `endpoints`, looking into `deliveries`, and `sending` them.

mod bodies;
mod deliveries;
mod endpoints;
mod sending;

pub(crate) use bodies::Bodies;
pub use deliveries::{DeliveryAttemptView, DeliveryFilter, DeliveryView, ReplayRequest, ReplayView};
pub use endpoints::{EndpointRequest, EndpointStatus, EndpointUpdate, EndpointView};
pub(crate) use sending::Outcomes;
