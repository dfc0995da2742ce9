//! The HTTP client for every address that a tenant chooses.
//!
//! It checks each address when it connects, so neither a redirect nor a name that changes its
//! answer leads into a private network. It bounds time and size, takes no proxy from the
//! environment, and never repeats a request that may have arrived.

mod allowed;
mod client;
mod error;
mod proxies;
mod request;
#[cfg(test)]
mod tests;

pub use allowed::{Allowed, BadRange};
pub use client::Client;
pub use error::{Cause, NetError, Refused};
pub use proxies::Proxies;
pub use request::{Download, Reply, Request};
pub use reqwest::{Body, Method, StatusCode, header, multipart};
pub use url::Url;
