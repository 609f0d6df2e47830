//! Calls cost the same with a long history as with none.

use anyhow::Result;

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, paired_medians, scaled};
use crate::records;

pub fn calls() -> Result<Vec<Figure>> {
    let tasks = scaled(100_000);
    let daemons = [records::daemon_with(tasks)?, Daemon::start("")?];
    // The second daemon's history is emptied before every round of either, so that both get the same pause.
    let cost = |before: &[&str], words: &[&str]| {
        paired_medians(scaled(101), |side| {
            daemons[1].cli(&["clean"])?;
            daemons[side].cli(before)?;
            millis(|| daemons[side].cli(words))
        })
    };
    let start_up = cost(&["shutdown"], &["admission"])?;
    let run = cost(&["admission"], &["run", "--wait", "--", "sh", "-c", "true"])?;
    let list = cost(&["admission"], &["list"])?;
    Ok(vec![
        Figure::against(format!("start-up with {tasks} tasks in history, ms"), start_up, "with none", 1.5),
        Figure::against("run --wait with them, ms", run, "with none", 1.5),
        Figure::against("list with them, ms", list, "with none", 1.5),
    ])
}
