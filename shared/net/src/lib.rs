//! The HTTP client for every address that a tenant chooses.
