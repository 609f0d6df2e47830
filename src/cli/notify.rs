use std::time::Duration;

use anyhow::{Result, ensure};
use taskward::{DeliveryStatus, DeliveryTrial, Turn};

use super::render::{self, plain};
use super::{Caller, Exit, output, values};

const EXAMPLES: &str = "\
Examples:
  taskward notify turn --summary Fixed --duration 4m --model-calls 12
  taskward notify test phone
  taskward notify status

A delivery sends events, such as the end of a task, to a webhook, a phone, the desktop or a command.
Each is a [[delivery]] table in config.toml.";

const NO_DELIVERIES: &str = "there is no delivery; add a [[delivery]] to config.toml, and restart the daemon";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Report the end of an agent's turn to the deliveries
    Turn(TurnFlags),
    /// Send a test event through each delivery, ignoring its filters. Exits 125 if one fails
    Test {
        /// The delivery to test [default: all of them]
        name: Option<String>,
    },
    /// Show each delivery's state, backlog and last error
    Status,
}

#[derive(clap::Args)]
struct TurnFlags {
    /// A short summary of what the agent did
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// How long the turn took, such as 90s or 4m [default: 0]
    #[arg(long, value_parser = values::duration)]
    duration: Option<Duration>,
    /// The turn ended in an error
    #[arg(long)]
    failed: bool,
    /// How many model calls the turn made. A successful turn with 0 is not reported
    #[arg(long, value_name = "COUNT")]
    model_calls: Option<u32>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        match self.action {
            Action::Turn(flags) => turn(caller, flags)?,
            Action::Test { name } => test(caller, name)?,
            Action::Status => status(caller)?,
        }
        Ok(Exit::SUCCESS)
    }
}

fn turn(caller: &Caller, flags: TurnFlags) -> Result<()> {
    let mut turn = Turn::default();
    turn.session = Some(caller.session.clone());
    turn.summary = flags.summary.unwrap_or_default();
    turn.duration_secs = flags.duration.unwrap_or_default().as_secs_f64();
    (turn.failed, turn.model_calls) = (flags.failed, flags.model_calls);
    let notified = caller.client.notify_turn(&turn)?;
    if notified.event.is_none() {
        output::hint("nothing was sent: a successful turn with no model call is not reported");
    }
    // A host runs this from a hook, where anything on stdout may reach the model.
    caller.show(&notified, |_| String::new())
}

fn test(caller: &Caller, name: Option<String>) -> Result<()> {
    let trials = caller.client.test_deliveries(name)?;
    ensure!(!trials.deliveries.is_empty(), NO_DELIVERIES);
    let row = |trial: &DeliveryTrial| {
        let result = trial.error.as_deref().map_or("delivered".into(), |error| format!("failed: {}", plain(error)));
        vec![plain(&trial.name), format!("{:.2}s", trial.duration_secs), result]
    };
    caller.show(&trials, |trials| render::table(&["NAME", "TOOK", "RESULT"], trials.deliveries.iter().map(row)))?;
    let failed = trials.deliveries.iter().filter(|trial| trial.error.is_some()).count();
    ensure!(failed == 0, "{failed} of {} deliveries failed", trials.deliveries.len());
    Ok(())
}

fn status(caller: &Caller) -> Result<()> {
    let list = caller.client.deliveries()?;
    if list.deliveries.is_empty() && !caller.json {
        output::hint(NO_DELIVERIES);
        return Ok(());
    }
    let row = |delivery: &DeliveryStatus| {
        let when = delivery.last_error_at.map(|time| format!(" ({time})")).unwrap_or_default();
        vec![
            plain(&delivery.name),
            delivery.state.to_string(),
            delivery.backlog.to_string(),
            delivery.delivered.to_string(),
            delivery.given_up.to_string(),
            delivery.last_error.as_deref().map_or("-".into(), |error| plain(error) + &when),
        ]
    };
    let header = ["NAME", "STATE", "BACKLOG", "DELIVERED", "GIVEN UP", "LAST ERROR"];
    caller.show(&list, |list| render::table(&header, list.deliveries.iter().map(row)))
}
