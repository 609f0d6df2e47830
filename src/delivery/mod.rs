//! The push deliveries that a configuration can name, one file for each.
//!
//! Each makes a single attempt. Order, retries, gates and status are the runtime's.

mod command;
mod desktop;
mod endpoint;
mod error;
mod message;
#[cfg(feature = "fleet")]
mod nats;
mod ntfy;
mod runner;
mod webhook;

use std::path::Path;

use anyhow::{Context, Result};
use command::Command;
use desktop::Desktop;
use endpoint::Endpoint;
use ntfy::Ntfy;
use runner::Runner;
use taskward::Destination;
use webhook::Webhook;

use crate::config::delivery::{Settings, Target};
use crate::config::{Config, Secret, read_secret};
use crate::home::Home;

/// A destination for each configured delivery. One that cannot be set up is there too, and says why.
pub fn destinations(config: &Config, home: &Home) -> Vec<Destination> {
    let destination = |settings: &Settings| {
        let broken = |error| Destination::broken(&settings.name, format!("{error:#}"));
        let destination = set_up(settings, config, home.config_folder()).unwrap_or_else(broken);
        let destination = destination.enabled(settings.enabled).gates(|gates| *gates = settings.gates.clone());
        settings.give_up_after.into_iter().fold(destination, Destination::give_up_after)
    };
    config.deliveries.iter().map(destination).collect()
}

fn set_up(Settings { name, timeout, target, .. }: &Settings, config: &Config, folder: &Path) -> Result<Destination> {
    let runner = || Runner { folder: folder.to_owned(), timeout: *timeout, hidden_variables: secret_variables(config) };
    Ok(match target {
        Target::Webhook { address, secret } => {
            let endpoint = Endpoint::new(address, *timeout)?;
            let secret = secret.as_ref().context("a webhook is signed, so it needs `secret_file` or `secret_env`")?;
            Destination::new(name, Webhook::new(endpoint, &read_secret("secret", secret, folder)?)?)
        }
        Target::Ntfy { address, topic, token } => {
            let endpoint = Endpoint::new(address, *timeout)?;
            let token = token.as_ref().map(|token| read_secret("token", token, folder)).transpose()?;
            Destination::new(name, Ntfy::new(endpoint, topic.clone(), token.as_deref())?)
        }
        #[cfg(feature = "fleet")]
        Target::Nats { access, subject } => Destination::new(
            name,
            nats::Nats::new(access.as_ref(), config.fleet.as_ref(), subject.clone(), *timeout, folder)?,
        ),
        Target::Desktop => Destination::new(name, Desktop { runner: runner() }),
        Target::Command { program, arguments } => {
            Destination::new(name, Command { runner: runner(), program: program.clone(), arguments: arguments.clone() })
        }
    })
}

fn secret_variables(config: &Config) -> Vec<String> {
    let variable = |settings: &Settings| match &settings.target {
        Target::Webhook { secret: Some(Secret::Variable(name)), .. }
        | Target::Ntfy { token: Some(Secret::Variable(name)), .. } => Some(name.clone()),
        #[cfg(feature = "fleet")]
        Target::Nats { access: Some(access), .. } => access.secret_variable().cloned(),
        _ => None,
    };
    let all = config.deliveries.iter().filter_map(variable);
    #[cfg(feature = "fleet")]
    let all = all.chain(config.fleet.iter().filter_map(|fleet| fleet.access.secret_variable().cloned()));
    all.collect()
}
