//! Every use case, once. Each door (REST, the command line, a worker) calls these methods of [`App`].
//!
//! A use case admits its [`Caller`], decides through the domain's deciders, and writes with
//! `App::create` or `App::change`, which see to idempotency and to who may see what.

pub mod admission;
pub mod ads;
pub mod analytics;
pub mod apps;
pub mod audit;
pub mod billing;
pub mod brands;
mod caller;
pub mod channels;
pub mod engagement;
pub mod events;
pub mod invitations;
mod jobs;
pub mod keys;
mod large_pages;
mod limits;
pub mod mail;
pub mod me;
pub mod media;
pub mod members;
pub mod newsletters;
pub mod notifications;
pub mod observing;
pub mod operator;
pub mod orgs;
pub mod overview;
mod pause;
mod person;
pub mod platforms;
pub mod posts;
mod publishing;
mod rate;
mod readings;
pub mod relay;
pub mod reports;
pub mod requests;
mod room;
mod secrets;
pub mod sources;
pub mod storage;
mod summaries;
pub mod templates;
pub mod users;
pub mod webhooks;
mod writing;

use std::ops::Deref;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

pub use caller::Caller;
use crier_domain::directory::Directory;
use crier_domain::posts::PublishPolicy;
use crier_domain::{Refusal, agenda};
use crier_log::{Folded, Log};
use crier_net::{Allowed, Client, Url};
use crier_projections::Projections;
use crier_vault::Vault;
pub use person::Person;
pub use rate::Allowance;
pub use writing::{Deleted, Written};

pub type Result<T, E = Refusal> = std::result::Result<T, E>;

#[derive(Clone)]
pub struct Settings {
    /// Where others reach this install's API.
    pub public_url: Url,
    /// The private ranges that tenants may point Crier at.
    pub allowed: Allowed,
    /// Requests a second for each key, in each process. 0 is no limit.
    pub rate_limit: u32,
    pub publishing: PublishPolicy,
    pub scheduling: agenda::Policy,
    pub channel_check_every: Duration,
    pub media: media::MediaSettings,
    /// Where people go to get an org. With it, they cannot make one themselves.
    pub signup_url: Option<Url>,
    pub billing: Option<billing::Billing>,
    pub mail: Option<mail::MailSettings>,
}

impl Settings {
    pub fn new(public_url: Url) -> Self {
        Self {
            public_url,
            allowed: Allowed::default(),
            rate_limit: 25,
            publishing: PublishPolicy::default(),
            scheduling: agenda::Policy::default(),
            channel_check_every: crier_domain::time::DAY,
            media: Default::default(),
            signup_url: None,
            billing: None,
            mail: None,
        }
    }

    /// The public address of `path`, which begins with a slash.
    pub fn link(&self, path: impl std::fmt::Display) -> String {
        format!("{}{path}", self.public_url.as_str().trim_end_matches('/'))
    }
}

#[derive(Clone)]
pub struct App(Arc<Parts>);

pub struct Parts {
    pub log: Log,
    pub vault: Vault,
    pub directory: Folded<Directory>,
    pub net: Client,
    pub settings: Settings,
    pub projections: Projections,
    adapters: OnceLock<&'static dyn channels::AdapterConnector>,
    requests: rate::Requests,
    denials: audit::Denials,
    request_log: requests::RequestLog,
    shared_reports: reports::SharedReports,
    inviting: invitations::Pace,
    batches: posts::batch_turns::BatchTurns,
    media: media::Shared,
    outcomes: webhooks::Outcomes,
    bodies: webhooks::Bodies,
    templates: templates::Library,
    storage: storage::Watch,
}

impl App {
    pub fn new(
        log: Log,
        vault: Vault,
        projections: Projections,
        directory: Folded<Directory>,
        settings: Settings,
    ) -> Self {
        Self(Arc::new(Parts {
            net: Client::new(settings.allowed.clone()),
            requests: rate::Requests::new(settings.rate_limit),
            adapters: OnceLock::new(),
            denials: Default::default(),
            request_log: Default::default(),
            shared_reports: Default::default(),
            inviting: Default::default(),
            batches: Default::default(),
            media: Default::default(),
            outcomes: Default::default(),
            bodies: Default::default(),
            templates: Default::default(),
            storage: Default::default(),
            log,
            vault,
            directory,
            projections,
            settings,
        }))
    }
}

impl Deref for App {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}
