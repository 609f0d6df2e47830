use anyhow::Result;
use taskward::{ListQuery, Size, Status, Task, TaskList, Timestamp, Usage};
use taskward_actors::shared::text;

use super::{Caller, Exit, output, render, values};

const EXAMPLES: &str = "\
Examples:
  taskward list
  taskward list --all-sessions --status failed --limit 100";

type Cell = fn(&Task) -> Option<String>;

/// Each is shown only if some task has a value for it, and `SESSION` only in a list of all sessions.
const COLUMNS: [(&str, Cell); 16] = [
    ("ID", |task| Some(task.id.to_string())),
    ("STATUS", |task| Some(render::status(task))),
    ("EXIT", |task| Some(render::exit(task).unwrap_or_else(|| NONE.into()))),
    ("AGE", |task| Some(text::duration(Timestamp::now().since(task.created_at)))),
    ("RAN", |task| Some(task.duration().map_or_else(|| NONE.into(), text::duration))),
    ("CPU", |task| usage_now(task).map(|usage| format!("{:.1}s", usage.cpu_secs))),
    ("MEMORY", |task| Some(Size(usage_now(task)?.memory_bytes?).to_string())),
    ("PROCESSES", |task| Some(usage_now(task)?.processes?.to_string())),
    ("OUTPUT", |task| Some(Size(task.bytes).to_string())),
    ("SESSION", |task| Some(render::plain(&task.session))),
    ("NODE", |task| task.node.as_deref().map(render::plain)),
    ("PORTS", |task| render::words(&task.ports)),
    ("ATTEMPT", Task::attempt_of_all),
    ("WAITS FOR", render::blocker),
    ("NAME", |task| Some(render::name(task))),
    ("PROGRESS", |task| task.progress.as_deref().filter(|_| !task.status.is_final()).map(render::plain)),
];
const NONE: &str = "-";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List the tasks of all sessions, not only this one
    #[arg(long)]
    all_sessions: bool,
    /// Only tasks with this status: queued, running, succeeded, failed, timed_out,
    /// cancelled, output_limit, skipped or lost
    #[arg(long, value_parser = values::word::<Status>, verbatim_doc_comment)]
    status: Option<Status>,
    /// Only tasks with this label; KEY alone matches any value
    #[arg(long, value_name = "KEY=VALUE")]
    label: Option<String>,
    /// List this many of the newest tasks, up to 1000
    /// [default: the newest 20, and all that are running]
    #[arg(long, value_name = "COUNT", verbatim_doc_comment)]
    limit: Option<u32>,
    /// Only tasks older than this one. To get the next page, give the last task of
    /// the previous page
    #[arg(long, value_name = "TASK", value_parser = values::task, verbatim_doc_comment)]
    before: Option<String>,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        let mut query = ListQuery::default();
        (query.session, query.status, query.limit) = (caller.scope(self.all_sessions), self.status, self.limit);
        query.label = self.label;
        query.before = self.before.map(|task| caller.find(&task)).transpose()?.map(|task| task.id.to_string());
        let list = caller.client.list(&query)?;
        if list.tasks.is_empty() && !caller.json {
            let scope = query.session.map(|name| format!(" in session {name:?}; --all-sessions shows the others"));
            output::hint(format_args!("no tasks to list{}", scope.unwrap_or_default()));
        } else {
            caller.show(&list, |list| table(list, self.all_sessions))?;
        }
        Ok(Exit::SUCCESS)
    }
}

fn usage_now(task: &Task) -> Option<Usage> {
    task.usage.filter(|usage| usage.processes.is_some())
}

fn table(list: &TaskList, with_session: bool) -> String {
    let (mut header, mut rows) = (Vec::new(), vec![Vec::new(); list.tasks.len()]);
    for (title, cell) in COLUMNS.into_iter().filter(|(title, _)| with_session || *title != "SESSION") {
        let cells: Vec<_> = list.tasks.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            header.push(title);
            rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell.unwrap_or_else(|| NONE.into())));
        }
    }
    let table = render::table(&header, rows);
    match list.omitted {
        0 => table,
        omitted => format!("{table}\n{omitted} more left out; --limit and --before show them"),
    }
}
