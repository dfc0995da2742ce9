//! Crier as its users meet it: real processes, on real NATS and Postgres. One module for each subject.
mod api;
mod channels;
mod faults;
mod posts;
mod scheduling;
mod text;
mod webhooks;
