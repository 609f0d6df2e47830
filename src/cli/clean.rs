use anyhow::{Result, bail};
use taskward::{CleanFilter, Status};

use super::{Caller, Exit, values};
use crate::http::wire::Cleaned;

const EXAMPLES: &str = "\
Examples:
  taskward clean                                   Remove all tasks in this session that have ended
  taskward clean --all-sessions --older-than 1d
  taskward clean build 3f9c";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The tasks to remove, by id or name. Not with --all-sessions, --status or
    /// --older-than [default: all in this session that have ended]
    #[arg(value_name = "TASK", value_parser = values::task, conflicts_with_all = ["all_sessions", "status", "older_than"])]
    #[arg(verbatim_doc_comment)]
    tasks: Vec<String>,
    /// Remove the ended tasks of all sessions, not only this one
    #[arg(long)]
    all_sessions: bool,
    /// Only tasks with this status: succeeded, failed, timed_out, cancelled,
    /// output_limit, skipped or lost
    #[arg(long, value_parser = values::word::<Status>, verbatim_doc_comment)]
    status: Option<Status>,
    /// Only tasks that ended at least this long ago, such as 12h or 7d
    #[arg(long, value_name = "DURATION", value_parser = values::seconds)]
    older_than: Option<u64>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let cleaned = if self.tasks.is_empty() {
            let mut filter = CleanFilter::default();
            filter.session = caller.scope(self.all_sessions);
            (filter.status, filter.older_than_secs) = (self.status, self.older_than);
            caller.client.clean(&filter)?
        } else {
            remove_each(caller, &self.tasks)?
        };
        caller.show(&cleaned, |cleaned| match cleaned.removed {
            1 => "removed 1 task".to_owned(),
            count => format!("removed {count} tasks"),
        })?;
        Ok(Exit::SUCCESS)
    }
}

fn remove_each(caller: &Caller, references: &[String]) -> Result<Cleaned> {
    let tasks = caller.find_all(references, Caller::find)?;
    if let Some(live) = tasks.iter().find(|task| !task.status.is_final()) {
        bail!("task {} is still {}, so nothing was removed; stop it first", live.id, live.status);
    }
    for task in &tasks {
        caller.client.remove(&task.id)?;
    }
    Ok(Cleaned { removed: tasks.len() as u64 })
}
