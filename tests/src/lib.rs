//! End-to-end tests, their fakes, and the benchmarks.
