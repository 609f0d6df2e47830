//! The check of an agent host: whether it is set up, and whether its idle agent can be woken.

use std::env;

use anyhow::Result;

use super::finding::{Finding, State};
use crate::hook::install::{Goal, Setup, Status};
use crate::hook::{Host, codex};

pub fn check(host: Host) -> Result<Finding> {
    let install = format!("run `taskward hook install --host {host}`");
    let finding = match Setup::new(host, Goal::Installed)?.status()? {
        Status::Absent if is_on_path(host) => Finding::new(State::Unused, "on the PATH, and not set up").fix(install),
        Status::Absent => Finding::new(State::Unused, "not on the PATH, and not set up"),
        Status::ProgramMissing(program) => {
            Finding::new(State::Problem, format!("set up to run {program}, which is gone")).fix(install)
        }
        Status::SwitchedOff(setting) => Finding::new(State::Problem, "set up, but its hooks are switched off")
            .fix(format!("remove `{setting}` from its settings")),
        Status::Untrusted => Finding::new(State::Warning, "set up, but it runs no hook until you trust it")
            .fix("start Codex, and trust the hooks when it asks, or in /hooks"),
        Status::Outdated => {
            let detail = "set up by another version or copy of this program, or only in part";
            return Ok(Finding::new(State::Warning, detail).fix(install));
        }
        Status::Current(program) => return Ok(working(host, program)),
    };
    Ok(finding.wakes(Some(false)))
}

fn working(host: Host, other_program: Option<String>) -> Finding {
    let set_up = other_program.map_or("set up".to_owned(), |program| format!("set up with {program}"));
    let wakes = match host {
        Host::Claude | Host::Pi | Host::OpenCode => Some(true),
        Host::Codex => codex::has_queue("codex"),
        Host::Gemini => Some(false),
    };
    let not_woken = format!("{set_up}; an idle agent cannot be woken, and is told with your next message");
    let finding = match wakes {
        Some(true) => Finding::new(State::Ok, format!("{set_up}; an idle agent is woken")),
        Some(false) if host == Host::Codex => {
            Finding::new(State::Warning, not_woken).fix("update Codex to a version that has `codex queue`")
        }
        Some(false) => Finding::new(State::Ok, not_woken),
        None => Finding::new(State::Ok, format!("{set_up}; no `codex` is on the PATH to ask whether it can be woken")),
    };
    finding.wakes(wakes)
}

/// Each host's program has the name that `--host` takes.
fn is_on_path(host: Host) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(host.to_string()).is_file())
}
