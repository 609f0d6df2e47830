use std::time::Duration;

use anyhow::{Result, ensure};
use taskward::{DeliveryStatus, DeliveryTrial, Turn};

use super::render::{self, plain};
use super::{Caller, Exit, output, values};

const EXAMPLES: &str = "\
Examples:
  taskward notify turn --summary Fixed --duration 4m --model-calls 12
  taskward notify test phone
  taskward notify status";

const NO_DELIVERIES: &str = "there is no delivery; add a [[delivery]] to config.toml, and restart the daemon";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Tell the deliveries that an agent's turn has ended
    Turn(TurnFlags),
    /// Send a test event through each delivery, whatever its gates say. Exits 125 if one fails
    Test {
        /// Only the delivery of this name
        name: Option<String>,
    },
    /// Show each delivery's state, backlog and last error
    Status,
}

#[derive(clap::Args)]
struct TurnFlags {
    /// What the turn did
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    summary: Option<String>,
    /// How long it took
    #[arg(long, value_parser = values::duration)]
    duration: Option<Duration>,
    /// It ended in an error
    #[arg(long)]
    failed: bool,
    /// How often it called a model. A successful turn with 0 is not told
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
        output::hint("a successful turn with no model call is not told");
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
