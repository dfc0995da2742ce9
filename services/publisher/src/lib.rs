//! The worker that calls platforms.
