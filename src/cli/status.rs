use std::time::Duration;

use anyhow::Result;
use taskward::{Size, Task, Timestamp};
use taskward_actors::shared::text;

use super::caller::mention_older_task;
use super::render::{self, plain};
use super::{Caller, Exit, values};

const EXAMPLES: &str = "\
Examples:
  taskward status build
  taskward status --json 3f9c";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The task, by id or name
    #[arg(value_parser = values::task)]
    task: String,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let task = caller.client.status(&self.task, &caller.session)?;
        caller.show(&task, describe)?;
        mention_older_task(&task);
        Ok(Exit::SUCCESS)
    }
}

fn describe(task: &Task) -> String {
    let time = |time: Option<Timestamp>| time.map(String::from);
    let is_live = !task.status.is_final();
    let cut = if task.capture_complete { "" } else { " (incomplete)" };
    let evicted = if task.log_evicted { " (evicted)" } else { "" };
    let fields = [
        ("id", Some(task.id.to_string())),
        ("name", Some(plain(&task.name))),
        ("description", task.description.as_deref().map(plain)),
        ("session", Some(plain(&task.session))),
        ("reused by", render::words(&task.reused_by)),
        ("command", Some(text::abridged_lines(&task.command, render::FIELD_CHARS))),
        ("pool", task.pool.as_deref().map(plain)),
        ("node", task.node.as_deref().map(plain)),
        ("cwd", Some(plain(&task.cwd.to_string_lossy()))),
        ("status", Some(render::status(task))),
        ("progress", task.progress.as_deref().map(plain)),
        ("parent", task.parent.as_ref().map(ToString::to_string)),
        ("after", render::ids(&task.after, usize::MAX)),
        ("locks", render::words(&task.locks)),
        ("waits for", render::blocked_by(task)),
        ("prompt", task.needs_input.as_ref().map(|need| plain(&need.prompt))),
        ("attempt", task.attempt_of_all()),
        ("previous", render::previous_attempt(task)),
        ("restarts at", time(task.restart_at)),
        ("exit", render::exit(task)),
        ("pipeline", task.hidden_failure()),
        ("cause", task.cause.map(|cause| cause.to_string())),
        ("reason", task.reason.as_deref().map(plain)),
        ("leftovers", render::leftovers(task)),
        ("pid", task.pid.filter(|_| is_live).map(|pid| pid.to_string())),
        ("ports", render::words(&task.ports)),
        ("launcher", Some(plain(&task.launcher))),
        ("created", time(Some(task.created_at))),
        ("started", time(task.started_at)),
        ("ended", time(task.ended_at)),
        ("duration", task.duration().map(text::duration)),
        ("timeout", Some(text::duration(Duration::from_secs(task.timeout_secs)))),
        ("deadline", time(task.deadline.filter(|_| is_live))),
        ("containment", task.containment.map(|containment| containment.to_string())),
        ("usage", task.usage.map(|usage| usage.to_string())),
        ("output", Some(format!("{}{cut}", Size(task.bytes)))),
        ("dropped", (task.first_offset > 0).then(|| format!("the first {}", Size(task.first_offset)))),
        ("log", Some(format!("{}{evicted}", plain(&task.log_path.to_string_lossy()))).filter(|log| !log.is_empty())),
        (
            "folder",
            task.folder
                .as_ref()
                .map(|kept| format!("{} in {}{evicted}", Size(kept.bytes), plain(&kept.path.to_string_lossy()))),
        ),
        (
            "stderr",
            task.stderr
                .as_ref()
                .map(|log| format!("{} in {}", Size(log.bytes), plain(&log.log_path.to_string_lossy()))),
        ),
    ];
    let labels = task.labels.iter().map(|(key, value)| ("label", Some(plain(&format!("{key}={value}")))));
    render::fields(fields.into_iter().chain(labels))
}
