//! The checks that ask the daemon, if one is running.

use std::cmp::Ordering;

use anyhow::Result;
use taskward::{DeliveryState, DeliveryStatus};

use super::finding::{Finding, State};
use crate::client::Client;
use crate::config::Config;
use crate::home::Home;
use crate::http::wire::{API_LEVEL, Health};

const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn check(home: &Home) -> Result<Finding> {
    let own = format!("this program is {VERSION} (API level {API_LEVEL})");
    let Some(Health { version, api_level, .. }) = Client::new(home.clone()).health_if_running()? else {
        return Ok(match Config::load(home).map(|config| config.autostart) {
            Ok(true) if home.stop_marker().exists() => {
                Finding::new(State::Warning, format!("shut down, so the hooks do nothing; {own}"))
                    .fix("run `taskward ensure-daemon`")
            }
            Ok(true) => Finding::new(State::Ok, format!("not running, and starts on first use; {own}")),
            Ok(false) => Finding::new(State::Problem, format!("not running, and `autostart = false`; {own}"))
                .fix("start its service, or run `taskward serve`"),
            Err(_) => Finding::new(State::Problem, format!("not running, and cannot start; {own}"))
                .fix("correct the configuration"),
        });
    };
    let running = format!("running {version} (API level {api_level})");
    Ok(match api_level.cmp(&API_LEVEL) {
        Ordering::Less => Finding::new(State::Warning, format!("{running}, which is older; {own}"))
            .fix("run `taskward ensure-daemon --replace-older`; running tasks go on"),
        Ordering::Equal if version == VERSION => Finding::new(State::Ok, format!("{running}, as this program is")),
        Ordering::Equal | Ordering::Greater => Finding::new(State::Ok, format!("{running}; {own}")),
    })
}

pub fn check_deliveries(home: &Home) -> Result<Finding> {
    let Ok(config) = Config::load(home) else {
        return Ok(Finding::new(State::Warning, "unknown until the configuration is corrected"));
    };
    let wanted: Vec<&str> = config.deliveries.iter().filter(|it| it.enabled).map(|it| it.name.as_str()).collect();
    if wanted.is_empty() {
        return Ok(Finding::new(State::Unused, "none is configured"));
    }
    let names = wanted.join(", ");
    let Some(list) = Client::new(home.clone()).deliveries_if_running()? else {
        return Ok(Finding::new(State::Ok, format!("configured: {names}; `taskward notify test` tries them")));
    };
    let status = |name: &str| list.deliveries.iter().find(|status| status.name == name);
    let faults: Vec<_> = wanted.iter().filter_map(|&name| fault(status(name)?)).collect();
    let unknown: Vec<_> = wanted.iter().copied().filter(|&name| status(name).is_none()).collect();
    Ok(if !faults.is_empty() {
        Finding::new(State::Problem, faults.join("; ")).fix("correct that, and check with `taskward notify test`")
    } else if !unknown.is_empty() {
        Finding::new(State::Warning, format!("configured since the daemon started: {}", unknown.join(", ")))
            .fix("restart it: `taskward shutdown`, then `taskward ensure-daemon`")
    } else {
        Finding::new(State::Ok, format!("none is failing: {names}"))
    })
}

fn fault(DeliveryStatus { name, state, backlog, delivered, last_error, .. }: &DeliveryStatus) -> Option<String> {
    // A retry that is under way shows as `sending`, and a delivery that has given up as `idle`.
    let is_failing = matches!(state, DeliveryState::Retrying | DeliveryState::Disabled) || *delivered == 0;
    let error = last_error.as_ref().filter(|_| is_failing)?;
    Some(format!("{name} is {state}, with a backlog of {backlog}: {error}"))
}
