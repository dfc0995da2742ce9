//! `crier relay gateway-clients`.

use anyhow::Result;
use clap::Subcommand;
use crier_domain::relay::admin::{Admin, Expected};
use crier_domain::relay::gateways::GatewayChanges;
use crier_relay::Relay;
use crier_relay::gateways::{GatewayView, NewGateway, gateway_id};

use crate::output::{Output, yes_or_no};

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
    /// Show what a number tells of its country and network
    Suggest { msisdn: String },
    /// Register a number, such as +237670000001. What is left out is taken from the number
    #[command(alias = "create")]
    Add(Details),
    /// Change its details
    Update(Details),
    /// Show it to apps again
    Enable { msisdn: String },
    /// Hide it from apps
    Disable { msisdn: String },
    /// Delete it
    #[command(alias = "delete")]
    Remove { msisdn: String },
}

#[derive(clap::Args)]
struct Details {
    msisdn: String,
    /// How it forwards, with commas between [default for a new one: https]
    #[arg(long, value_delimiter = ',')]
    protocols: Option<Vec<String>>,
    /// The country's name
    #[arg(long)]
    country: Option<String>,
    /// The network's name
    #[arg(long)]
    operator: Option<String>,
    /// The network's MCC and MNC, such as 62401
    #[arg(long)]
    operator_code: Option<String>,
}

const HEADS: [&str; 6] = ["MSISDN", "COUNTRY", "OPERATOR", "CODE", "PROTOCOLS", "ENABLED"];

fn cells(view: &GatewayView) -> [String; 6] {
    let listing = view.listing.clone();
    [
        listing.msisdn,
        listing.country,
        listing.operator,
        listing.operator_code,
        listing.protocols.join(","),
        yes_or_no(view.enabled),
    ]
}

pub async fn run(Args { command, output }: Args, relay: &Relay) -> Result<()> {
    let (admin, any) = (&Admin::operator(), &Expected::Any);
    let update = async |msisdn: String, changes| {
        relay.update_gateway(admin, gateway_id(&msisdn)?, any, &changes).await
    };
    let switch = |enabled| GatewayChanges { enabled: Some(enabled), ..GatewayChanges::default() };
    let gateway = match command {
        Command::List => return output.table(&relay.gateways(admin).await?, HEADS, cells),
        Command::Suggest { msisdn } => {
            return output.one(&relay.suggest_gateway(admin, &msisdn)?, |found| {
                let [country, operator] =
                    [found.country, found.operator].map(|name| name.unwrap_or("unknown"));
                let networks = found
                    .candidates
                    .iter()
                    .map(|one| format!("\n  {:6}  {}", one.operator_code, one.network));
                format!(
                    "{}: country {country}, operator {operator}{}",
                    found.msisdn,
                    networks.collect::<String>()
                )
            });
        }
        Command::Remove { msisdn } => {
            relay.delete_gateway(admin, gateway_id(&msisdn)?, any).await?;
            return output.done(format!("Removed {msisdn}."));
        }
        Command::Add(Details { msisdn, protocols, country, operator, operator_code }) => {
            let protocols = protocols.unwrap_or_else(|| vec!["https".into()]);
            relay
                .register_gateway(admin, NewGateway { msisdn, protocols, country, operator, operator_code })
                .await?
        }
        Command::Update(Details { msisdn, protocols, country, operator, operator_code }) => {
            update(msisdn, GatewayChanges { country, operator, operator_code, protocols, enabled: None })
                .await?
        }
        Command::Enable { msisdn } => update(msisdn, switch(true)).await?,
        Command::Disable { msisdn } => update(msisdn, switch(false)).await?,
    };
    output.one(&gateway.value, |view| {
        HEADS
            .iter()
            .zip(cells(view))
            .map(|(head, cell)| format!("{head:11}{cell}"))
            .collect::<Vec<_>>()
            .join("\n")
    })
}
