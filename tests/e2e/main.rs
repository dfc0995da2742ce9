//! Crier as its users meet it: real processes, on real NATS and Postgres. One module for each subject.

mod access;
mod admin;
mod api;
mod channels;
mod dashboard;
mod deploying;
mod dev;
mod engagement;
mod faults;
mod library_pages;
mod media;
mod operator;
mod people;
mod platforms;
mod posts;
mod recovery;
mod relay;
mod relay_admin;
mod scheduling;
mod serve;
mod sign_in;
mod story;
mod telemetry;
mod templates;
mod text;
mod webhooks;
