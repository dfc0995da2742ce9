//! `crier relay client`: an app and a gateway client in one. It speaks only the wire protocol.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::Subcommand;
use crier_engines::write_private;
use crier_relay_client::{Account, App, Gateway, Pool, write_offline};
use crier_relay_wire::{Content, Layout};
use serde::Deserialize;

use crate::cli::print;
use crate::dev::DataDir;
use crate::operator::Target;
use crate::settings::{DEFAULT_GRPC_PORT, DEFAULT_RELAY_PORT};

/// An adapter gets a minute.
pub const PATIENCE: Duration = Duration::from_secs(75);
/// From the range that is kept for fiction.
pub const SAMPLE_SENDER: &str = "+12025550100";

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
    /// The file that holds the linked account and its keys
    #[arg(long, value_name = "FILE", default_value = "relay-account.json", global = true)]
    account: PathBuf,
    /// The relay's REST API [default: that of --data-dir, else http://127.0.0.1:16000]
    #[arg(long, value_name = "URL", global = true)]
    relay_url: Option<String>,
    /// The relay's gRPC service [default: that of --data-dir, else http://127.0.0.1:6000]
    #[arg(long, value_name = "URL", global = true)]
    grpc_url: Option<String>,
}

#[derive(Subcommand)]
enum Command {
    /// Link an account, by OAuth2 or with --phone by phone number
    Link(Link),
    /// Encrypt a message, forward its SMS and wait for the outcome
    Send(Send),
    /// Get 256 new keys
    Sync,
    /// Delete the account from the relay, and its file
    Revoke,
}

#[derive(clap::Args)]
struct Link {
    /// The adapter's name
    platform: String,
    #[arg(long, value_name = "NUMBER")]
    phone: Option<String>,
    /// The code from the platform [default: ask for it]
    #[arg(long)]
    code: Option<String>,
    /// The account's password, if the platform wants it as well [default: ask for it]
    #[arg(long, requires = "phone")]
    password: Option<String>,
}

#[derive(clap::Args)]
struct Send {
    body: String,
    /// The recipient of an email or a message
    #[arg(long, value_name = "RECIPIENT")]
    to: Option<String>,
    #[arg(long)]
    subject: Option<String>,
    /// A file to attach, of up to about 19,000 bytes
    #[arg(long, value_name = "FILE")]
    attach: Option<PathBuf>,
    /// The number that the SMS comes from
    #[arg(long, value_name = "NUMBER", default_value = SAMPLE_SENDER)]
    from: String,
    /// Send an email with no linked account
    #[arg(long)]
    offline: bool,
    /// The relay's shared secret for offline payloads
    #[arg(long, requires = "offline")]
    tag: Option<String>,
    /// Print the SMS texts, one on each line, and forward nothing
    #[arg(long)]
    print: bool,
}

#[derive(Deserialize)]
pub struct Urls {
    relay_url: String,
    grpc_url: String,
}

impl Urls {
    pub fn of(target: &Target) -> Result<Self> {
        let on_loopback = |port| format!("http://127.0.0.1:{port}");
        Ok(match &target.data_dir {
            Some(dir) => serde_json::from_slice(&fs::read(DataDir::running_at(dir)?.description_path())?)?,
            None => {
                Self { relay_url: on_loopback(DEFAULT_RELAY_PORT), grpc_url: on_loopback(DEFAULT_GRPC_PORT) }
            }
        })
    }

    pub fn gateway(&self) -> Result<Gateway> {
        Ok(Gateway::new(&self.relay_url)?)
    }

    pub async fn app(&self) -> Result<App> {
        Ok(App::connect(&self.grpc_url, self.gateway()?.server_keys().await?).await?)
    }
}

pub async fn run(Args { command, account: path, relay_url, grpc_url }: Args, target: &Target) -> Result<()> {
    let usual = Urls::of(target)?;
    let urls = Urls {
        relay_url: relay_url.unwrap_or(usual.relay_url),
        grpc_url: grpc_url.unwrap_or(usual.grpc_url),
    };
    match command {
        Command::Link(link) => {
            ensure!(!path.exists(), "{} exists: name another file with --account", path.display());
            let account = link.run(&urls.app().await?).await?;
            save(&path, &account)?;
            print(format_args!(
                "Linked {} on {}. Its keys are in {}.",
                account.identifier,
                account.platform,
                path.display()
            ))?;
        }
        Command::Send(send) => send.run(&urls.gateway()?, &path).await?,
        Command::Sync => {
            let app = urls.app().await?;
            let (mut account, proof) = spending(&path, |account| Ok(account.prove()?))?;
            app.sync(&mut account, proof, &Pool::generate()).await?;
            save(&path, &account)?;
            print(format_args!("The account has {} new keys.", account.keys_left()))?;
        }
        Command::Revoke => {
            let app = urls.app().await?;
            let (account, proof) = spending(&path, |account| Ok(account.prove()?))?;
            app.revoke(&account, proof).await?;
            fs::remove_file(&path)?;
            print(format_args!("Revoked {}.", account.identifier))?;
        }
    }
    Ok(())
}

fn save(path: &Path, account: &Account) -> Result<()> {
    write_private(&std::path::absolute(path)?, serde_json::to_vec(account)?)
}

/// Uses a key and saves the account without it, before anything that was sealed under it can leave.
fn spending<T>(path: &Path, spend: impl FnOnce(&mut Account) -> Result<T>) -> Result<(Account, T)> {
    let unreadable =
        || format!("cannot read the account in {} (`crier relay client link` makes one)", path.display());
    // Saving replaces the file, so it is the folder that keeps two commands from taking one key.
    let folder = fs::File::open(path.canonicalize().with_context(unreadable)?.parent().unwrap_or(path))?;
    folder.lock()?;
    let mut account = serde_json::from_slice(&fs::read(path)?).with_context(unreadable)?;
    let spent = spend(&mut account)?;
    save(path, &account)?;
    Ok((account, spent))
}

fn given_or_asked(given: Option<String>, prompt: &str) -> Result<String> {
    if let Some(given) = given {
        return Ok(given);
    }
    write!(io::stderr(), "{prompt}: ")?;
    Ok(io::stdin().lines().next().context("no answer was given")??.trim().into())
}

impl Link {
    async fn run(self, app: &App) -> Result<Account> {
        let Self { platform, phone, code, password } = self;
        let Some(phone) = phone else {
            let start = app.authorization_url(&platform).await?;
            let code = given_or_asked(code, &format!("Sign in at {}\nCode", start.authorization_url))?;
            return Ok(app.link_by_oauth2(&platform, &code, &start.code_verifier).await?);
        };
        let sent = app.send_code(&platform, &phone).await?;
        let code = given_or_asked(code, &format!("{}\nCode", sent.message))?;
        if let Some(account) = app.link_by_phone(&platform, &phone, &code, None).await? {
            return Ok(account);
        }
        let password = given_or_asked(password, "Password")?;
        app.link_by_phone(&platform, &phone, &code, Some(&password))
            .await?
            .context("the password was not taken")
    }
}

impl Send {
    async fn run(self, gateway: &Gateway, path: &Path) -> Result<()> {
        let read = |file: &PathBuf| fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        let attachment = self.attach.as_ref().map(read).transpose()?.unwrap_or_default();
        let (recipient, subject) = (self.to.as_deref(), self.subject.as_deref());
        let content = Content { recipient, subject, body: &self.body, attachment: &attachment };
        let texts = if self.offline {
            check_fields(&content, Layout::Email)?;
            write_offline(&gateway.server_keys().await?, &content)?
        } else {
            let write = |account: &mut Account| {
                check_fields(&content, account.layout())?;
                Ok(account.write(&content)?)
            };
            spending(path, write)?.1
        };
        if self.print {
            return Ok(print(texts.join("\n"))?);
        }
        let id = gateway.forward_all(&self.from, &texts, self.tag.as_deref()).await?;
        let outcome = gateway.outcome(&id, PATIENCE).await?;
        ensure!(outcome.is_published(), "{id} is {outcome}");
        Ok(print(format_args!("{id} is published. It took {} SMS.", texts.len()))?)
    }
}

/// A field that the platform has no place for would be dropped unseen.
fn check_fields(content: &Content, layout: Layout) -> Result<()> {
    match (layout, content.recipient, content.subject) {
        (Layout::Text, Some(_), _) => bail!("this platform takes no recipient: leave out --to"),
        (Layout::Email | Layout::Message, None, _) => bail!("this platform needs a recipient: add --to"),
        (Layout::Text | Layout::Message, _, Some(_)) => {
            bail!("only an email has a subject: leave out --subject")
        }
        _ => Ok(()),
    }
}
