//! `crier relay adapters`.

use std::io::Read;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use clap::Subcommand;
use crier_domain::relay::adapter_jobs::JobState;
use crier_domain::relay::admin::{Admin, Expected};
use crier_domain::relay::manifest::{Field, FieldKind, Settings};
use crier_relay::Relay;
use crier_relay::adapters::{AdapterView, ConfigView, JobView};
use serde_json::Value;

use crate::output::{Output, yes_or_no};

const LOOK_EVERY: Duration = Duration::from_millis(100);
const HINT_AFTER: Duration = Duration::from_secs(15);
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: Output,
}

#[derive(Subcommand)]
enum Command {
    /// List them, disabled ones too
    List,
    /// Install and enable an adapter, and wait until a relay worker has built it
    Add {
        /// A git URL, or the folder of a repository that every replica can read
        #[arg(value_name = "GIT_URL")]
        source: String,
        #[command(flatten)]
        tag: Tag,
    },
    /// Move an adapter to another tag, and wait. Its settings and state are kept
    Update {
        #[command(flatten)]
        adapter: Named,
        #[command(flatten)]
        tag: Tag,
    },
    /// Let it link and publish again
    Enable(Named),
    /// Stop it from linking and publishing
    Disable(Named),
    /// Delete it with its settings and state, unless accounts are linked to it
    Remove(Named),
    /// Show its settings, after making any changes
    Config {
        #[command(flatten)]
        adapter: Named,
        /// KEY=VALUE, KEY=@FILE (@- for standard input), or KEY= to remove. A list has commas between
        #[arg(value_name = "CHANGE")]
        changes: Vec<String>,
    },
    /// Run its setup, which replaces all its settings
    Setup {
        #[command(flatten)]
        adapter: Named,
        /// KEY=VALUE or KEY=@FILE
        #[arg(value_name = "INPUT")]
        inputs: Vec<String>,
    },
    /// Show its latest installs and updates
    Jobs(Named),
}

#[derive(clap::Args)]
struct Tag {
    /// The git tag to take [default: the highest X.Y.Z, else the default branch]
    #[arg(long)]
    tag: Option<String>,
}

#[derive(clap::Args)]
struct Named {
    /// Its name, or its id where two share a name
    adapter: String,
}

impl Named {
    async fn find(&self, relay: &Relay) -> Result<AdapterView> {
        let wanted = self.adapter.trim().to_lowercase();
        let mut found = relay.list_adapters(&Admin::operator()).await?;
        found.retain(|view| view.platform.name == wanted || view.id.to_string() == wanted);
        if let [first, second, ..] = &found[..] {
            bail!("two adapters are called `{wanted}`: give the id, {} or {}", first.id, second.id);
        }
        found.pop().with_context(|| {
            format!("there is no adapter `{wanted}`; `crier relay adapters list` shows them")
        })
    }
}

fn version(view: &AdapterView) -> String {
    view.tag.clone().unwrap_or_else(|| view.commit.chars().take(12).collect())
}

fn describe(view: &AdapterView) -> String {
    let (name, state) = (&view.platform.name, if view.enabled { "enabled" } else { "disabled" });
    let hint = format!(" It needs settings: see `crier relay adapters config {name}`.");
    format!("{name} {} is installed and {state}.{}", version(view), if view.configured { "" } else { &hint })
}

pub async fn run(Args { command, output }: Args, relay: &Relay) -> Result<()> {
    let (admin, any) = (&Admin::operator(), &Expected::Any);
    let adapter = match command {
        Command::List => {
            let heads = ["NAME", "PROTOCOL", "VERSION", "ENABLED", "CONFIGURED", "ID", "SOURCE"];
            return output.table(&relay.list_adapters(admin).await?, heads, |view| {
                let protocol = if view.platform.proto_id == 0 { "oauth2" } else { "pnba" };
                let (name, source) = (view.platform.name.clone(), view.source_url.clone());
                [
                    name,
                    protocol.into(),
                    version(view),
                    yes_or_no(view.enabled),
                    yes_or_no(view.configured),
                    view.id.to_string(),
                    source,
                ]
            });
        }
        Command::Jobs(adapter) => {
            let jobs = relay.adapter_jobs(admin, adapter.find(relay).await?.id.into()).await?;
            return output.table(&jobs, ["CREATED", "ACTION", "TAG", "STATE", "LAST LINE"], |job| {
                let (tag, last) =
                    (job.tag.clone().unwrap_or_default(), job.log.lines().last().unwrap_or_default());
                [
                    job.created_at.to_string(),
                    format!("{:?}", job.action),
                    tag,
                    format!("{:?}", job.state),
                    last.into(),
                ]
            });
        }
        Command::Remove(adapter) => {
            let found = adapter.find(relay).await?;
            relay.remove_adapter(admin, found.id.into(), any).await?;
            return output.done(format!("Removed {}.", found.platform.name));
        }
        Command::Config { adapter, changes } => {
            let id = adapter.find(relay).await?.id.into();
            let mut config = relay.adapter_config(admin, id).await?.value;
            if !changes.is_empty() {
                let changes = values(&changes, |key| {
                    config
                        .settings
                        .iter()
                        .map(|one| &one.field)
                        .find(|one| one.name == key)
                        .map(|one| &one.field)
                })?;
                config = relay.configure_adapter(admin, id, any, changes).await?.value;
            }
            return output.one(&config, describe_config);
        }
        Command::Setup { adapter, inputs } => {
            let id = adapter.find(relay).await?.id.into();
            let fields = relay.adapter_config(admin, id).await?.value.setup;
            let inputs =
                values(&inputs, |key| fields.iter().find(|one| one.name == key).map(|one| &one.field))?;
            return output.one(&relay.set_up_adapter(admin, id, any, inputs).await?.value, describe_config);
        }
        Command::Add { source, tag } => add(relay, &source, tag.tag.as_deref()).await?,
        Command::Update { adapter, tag } => {
            let id = adapter.find(relay).await?.id.into();
            finished(relay, relay.update_adapter(admin, id, tag.tag.as_deref()).await?).await?
        }
        Command::Enable(adapter) => {
            relay.switch_adapter(admin, adapter.find(relay).await?.id.into(), any, true).await?.value
        }
        Command::Disable(adapter) => {
            relay.switch_adapter(admin, adapter.find(relay).await?.id.into(), any, false).await?.value
        }
    };
    output.one(&adapter, describe)
}

/// Installs and enables an adapter, and waits.
pub async fn add(relay: &Relay, source: &str, tag: Option<&str>) -> Result<AdapterView> {
    finished(relay, relay.install_adapter(&Admin::operator(), source, tag).await?).await
}

/// Waits for a job, and gives the adapter that it built.
async fn finished(relay: &Relay, mut job: JobView) -> Result<AdapterView> {
    let (admin, mut hint_at) = (&Admin::operator(), Some(Instant::now() + HINT_AFTER));
    loop {
        match job.state {
            JobState::Succeeded => return Ok(relay.show_adapter(admin, job.adapter_id.into()).await?.value),
            JobState::Failed => bail!("the adapter was not installed:\n{}", job.log.trim_end()),
            JobState::Queued if hint_at.take_if(|at| *at <= Instant::now()).is_some() => {
                eprintln!(
                    "Still queued. It needs the scheduler and relay-worker roles, and will run even if you stop waiting."
                );
            }
            JobState::Queued | JobState::Running => {}
        }
        tokio::time::sleep(LOOK_EVERY).await;
        job = relay.adapter_job(admin, job.id.into()).await?;
    }
}

/// Reads `KEY=VALUE` by the type that the manifest declares. What does not fit stays text, and is
/// refused by name later.
fn values<'a>(pairs: &[String], field: impl Fn(&str) -> Option<&'a Field>) -> Result<Settings> {
    let read = |pair: &String| {
        let (key, typed) = pair.split_once('=').context("write each as KEY=VALUE")?;
        let key = key.trim().to_lowercase();
        let text = typed.strip_prefix('@').map_or_else(|| Ok(typed.to_owned()), read_file)?;
        let value = match field(&key).map_or(FieldKind::String, |field| field.kind) {
            _ if typed.is_empty() => Value::Null,
            FieldKind::File => text.into(),
            FieldKind::String => text.trim_end_matches(['\r', '\n']).into(),
            FieldKind::List => {
                text.split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).collect()
            }
            FieldKind::Integer | FieldKind::Boolean => {
                serde_json::from_str(&text.to_lowercase()).unwrap_or(text.into())
            }
        };
        Ok((key, value))
    };
    pairs.iter().map(read).collect()
}

fn read_file(path: &str) -> Result<String> {
    let mut text = String::new();
    let read = match path {
        "-" => std::io::stdin().take(MAX_FILE_BYTES).read_to_string(&mut text),
        _ => std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_string(&mut text)),
    };
    read.context("cannot read the text file that follows an `@`")?;
    Ok(text.trim_start_matches('\u{feff}').into())
}

fn describe_config(config: &ConfigView) -> String {
    let settings = config.settings.iter().map(|setting| {
        let value = match (&setting.value, setting.is_set, setting.field.field.required) {
            (Some(value), ..) => value.to_string(),
            (None, true, _) => "(set)".into(),
            (None, false, true) => "(missing)".into(),
            (None, false, false) => "(not set)".into(),
        };
        format!("{} = {value}", setting.field.name)
    });
    let inputs = config.setup.iter().map(|input| format!("Its setup takes `{}`.", input.name));
    let lines: Vec<_> = settings.chain(inputs).collect();
    if lines.is_empty() { "It has no settings.".into() } else { lines.join("\n") }
}
