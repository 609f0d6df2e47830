//! `taskward doctor`: what works here, and how to mend the rest. It changes nothing, and starts no daemon.

mod daemon;
mod finding;
mod home;
mod hosts;

use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::ValueEnum;
use finding::{Finding, State};
use serde::Serialize;
use serde_json::json;

use super::{Exit, output};
use crate::home::Home;
use crate::hook::Host;

const EXAMPLES: &str = "\
Examples:
  taskward doctor           Exits 125 if it finds a problem
  taskward doctor --json";

/// A daemon or a file system that hangs is something to report.
const TIMEOUT: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

type Examine = Box<dyn FnOnce() -> Result<Finding> + Send>;

#[derive(Serialize)]
struct Check {
    name: String,
    #[serde(flatten)]
    finding: Finding,
}

impl Args {
    pub fn run(self, json: bool) -> Result<Exit> {
        let of_home = |name: &str, examine: fn(&Home) -> Result<Finding>| -> (String, Examine) {
            (name.to_owned(), Box::new(move || examine(&Home::locate()?)))
        };
        let of_host = |&host: &Host| -> (String, Examine) { (host.to_string(), Box::new(move || hosts::check(host))) };
        let mut all = vec![of_home("daemon", daemon::check), of_home("home", home::check)];
        all.push(of_home("configuration", home::check_configuration));
        all.extend(Host::value_variants().iter().map(of_host));
        all.push(of_home("deliveries", daemon::check_deliveries));

        let checks = run_at_once(all);
        let is_well = checks.iter().all(|check| check.finding.state != State::Problem);
        output::lines(&match json {
            true => json!({"ok": is_well, "version": env!("CARGO_PKG_VERSION"), "checks": checks}).to_string(),
            false => checks.iter().map(|check| check.finding.lines(&check.name)).collect(),
        })?;
        Ok(if is_well { Exit::SUCCESS } else { Exit::OWN_FAILURE })
    }
}

fn run_at_once(all: Vec<(String, Examine)>) -> Vec<Check> {
    let deadline = Instant::now() + TIMEOUT;
    let begin = |(name, examine): (String, Examine)| {
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || drop(sender.send(examine())));
        (name, receiver)
    };
    let running: Vec<_> = all.into_iter().map(begin).collect();
    let finish = |(name, receiver): (String, mpsc::Receiver<Result<Finding>>)| {
        let finding = match receiver.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Ok(finding)) => finding,
            Ok(Err(error)) => Finding::new(State::Problem, format!("{error:#}")),
            Err(_) => Finding::new(State::Problem, format!("no answer within {} s", TIMEOUT.as_secs()))
                .fix("see whether the daemon's process is stopped, or a file system hangs"),
        };
        Check { name, finding }
    };
    running.into_iter().map(finish).collect()
}
