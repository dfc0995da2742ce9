//! `crier relay demo`: an SMS on its whole way, from an app to the example adapter.

use anyhow::{Context, Result, ensure};
use crier_domain::relay::manifest::Protocol;
use crier_relay_wire::Content;
use serde_json::Value;

use super::client::{PATIENCE, SAMPLE_SENDER, Urls};
use super::{adapters, open};
use crate::cli::print;
use crate::operator::Target;

const PLATFORM: &str = "noticeboard";

#[derive(clap::Args)]
pub struct Args {
    #[arg(default_value = "No internet here, and this still got through.")]
    text: String,
}

pub async fn run(Args { text }: Args, target: &Target) -> Result<()> {
    let dir = target.data_dir.as_ref().context("the demo needs a running `crier dev`: add --data-dir DIR")?;
    let (urls, relay) = (Urls::of(target)?, open(target).await?);
    if relay.adapter_manifest(PLATFORM, Protocol::OAuth2).await?.is_none() {
        print(format_args!("Installing the example adapter `{PLATFORM}`, which takes some seconds."))?;
        let examples = dir.canonicalize()?.join("example-adapters");
        crier_adapters::example::write(&examples)
            .await
            .context("cannot write the example adapters with git")?;
        adapters::add(&relay, &examples.join(PLATFORM).to_string_lossy(), None).await?;
    }

    let (app, gateway) = (urls.app().await?, urls.gateway()?);
    let mut account = app.link_by_oauth2(PLATFORM, "demo", "").await?;
    print(format_args!("1. While online, the app links {}.", account.identifier))?;
    let texts = account.write(&Content { body: &text, ..Content::default() })?;
    print(format_args!("2. Offline, it sends this SMS:\n\n   {}\n", texts.concat()))?;
    let id = gateway.forward_all(SAMPLE_SENDER, &texts, None).await?;
    let outcome = gateway.outcome(&id, PATIENCE).await?;
    print(format_args!("3. A gateway client forwards it, and reads that {id} is {outcome}."))?;
    let proof = account.prove()?;
    app.revoke(&account, proof).await?;
    ensure!(outcome.is_published(), "the message was not published");

    let posts = relay.adapter_files(PLATFORM, Protocol::OAuth2, "published/").await?;
    let (_, latest) = posts.iter().max().context("the adapter has kept no post")?;
    Ok(print(format_args!("4. The platform now has:\n\n{:#}", serde_json::from_slice::<Value>(latest)?))?)
}
