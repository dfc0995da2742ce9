//! End-to-end tests, their fakes, and the benchmarks.

pub mod fakes;
