//! Many tasks at once, and many in the past.

use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use taskward::Signal;
use taskward_actors::os::process;

use crate::daemon::Daemon;
use crate::measure::{Figure, duel, millis, proc_sum};

pub fn adoption() -> Result<Vec<Figure>> {
    const TASKS: usize = 2000;
    let daemon = Daemon::start(&format!("slots = {TASKS}\nsession_slots = {TASKS}"))?;
    let mut api = daemon.connect()?;
    (0..TASKS).try_for_each(|_| api.start(json!({"argv": ["sleep", "600"]})).map(drop))?;

    let victim = process::look_up(daemon.pid()?)?.context("the daemon is gone")?.id;
    let all_adopted = format!("taskward_tasks_recovered_total{{outcome=\"adopted\"}} {TASKS}\n");
    let took = millis(|| {
        process::signal(victim, &["KILL".parse::<Signal>()?]);
        ensure!(api.receive().is_err());
        daemon.cli(&["list", "--limit", "1"])?;
        let mut api = daemon.connect()?;
        for _ in 0..3000 {
            if api.get("/metrics")?.contains(&all_adopted) {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(10));
        }
        anyhow::bail!("they were not all adopted")
    })?;
    Ok(vec![Figure::at_most("from kill -9 until 2,000 running tasks are adopted, s", took / 1e3, 2.0)])
}

pub fn history() -> Result<Vec<Figure>> {
    let daemons = [Daemon::start("")?, Daemon::start("")?];
    let (mut api, status) = (daemons[0].connect()?, format!("/proc/{}/status", daemons[0].pid()?));
    let mut memory_after = |thousands| {
        (0..thousands).try_for_each(|_| api.run_no_ops(1000, 8))?;
        anyhow::Ok(proc_sum(&status, "VmRSS") / 1024.0)
    };
    let (early, late) = (memory_after(10)?, memory_after(90)?);

    // The other daemon's history is emptied before each round, and the same pause falls on both.
    let cost = |before: &[&str], words: &[&str]| {
        duel(101, |rival| {
            daemons[1].cli(&["clean"])?;
            daemons[rival].cli(before)?;
            millis(|| daemons[rival].cli(words))
        })
    };
    let start_up = cost(&["shutdown"], &["admission"])?;
    let run = cost(&["admission"], &["run", "--wait", "--", "sh", "-c", "true"])?;
    let list = cost(&["admission"], &["list"])?;
    Ok(vec![
        Figure::against("the daemon's memory after 100,000 tasks, MiB", [late, early], "after 10,000", 1.1),
        Figure::against("start-up with 100,000 tasks in history, ms", start_up, "with none", 1.5),
        Figure::against("run --wait with them, ms", run, "with none", 1.5),
        Figure::against("list with them, ms", list, "with none", 1.5),
    ])
}
