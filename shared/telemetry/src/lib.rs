//! Logs, traces and metrics.
//!
//! Traces and metrics are off until the binary starts them, and until then recording is one atomic read.
//! Neither takes content, secrets or error text, and a metric takes no tenant's id.

pub mod http;
mod logs;
pub mod metrics;
mod otlp;
mod span;

pub use logs::{Filter, Format, init};
pub use opentelemetry::trace::SpanKind;
pub use otlp::Tracing;
pub use span::{Span, Traceparent};
