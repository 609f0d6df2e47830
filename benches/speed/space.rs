//! Memory and disk space stay bounded.

use std::fs;
use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::daemon::Daemon;
use crate::measure::{Figure, scaled, wait_until};
use crate::records;

pub fn memory_after_tasks() -> Result<Vec<Figure>> {
    let (daemon, batch) = (Daemon::start("")?, scaled(1000));
    let (mut api, process) = (daemon.connect()?, daemon.process()?);
    let mut memory_after = |batches| {
        (0..batches).try_for_each(|_| api.run_no_ops(batch, 8))?;
        anyhow::Ok(process.resident_mebibytes())
    };
    let (early, late) = (memory_after(5)?, memory_after(15)?);
    let what = format!("the daemon's memory after {} tasks, MiB", 20 * batch);
    Ok(vec![Figure::against(what, [late, early], "after a quarter of them", 1.1)])
}

pub fn memory_for_unfinished_bodies() -> Result<Vec<Figure>> {
    let (daemon, bodies) = (Daemon::start("")?, scaled(200));
    let process = daemon.process()?;
    let _connections = daemon.send_unfinished_bodies(bodies)?;
    thread::sleep(Duration::from_millis(500));
    let what = format!("the daemon's memory with {bodies} unfinished bodies of 1 MB, MiB");
    Ok(vec![Figure::at_most(what, process.resident_mebibytes(), 100.0)])
}

pub fn store_after_clean() -> Result<Vec<Figure>> {
    const MOST_LEFT: f64 = 0.1;
    let tasks = scaled(100_000);
    let daemon = records::daemon_with(tasks)?;
    let mebibytes = || {
        let files = ["db", "db-wal"].map(|extension| fs::metadata(daemon.store_path().with_extension(extension)));
        files.iter().flatten().map(fs::Metadata::len).sum::<u64>() as f64 / f64::from(1 << 20)
    };
    let before = mebibytes();
    let reply = daemon.connect()?.post("/v1/clean", json!({}))?;
    ensure!(reply["removed"] == tasks, "{reply}");
    // The space may come back after the reply. If it does not, the figure shows that.
    let _ = wait_until("the store has shrunk", || Ok(mebibytes() <= before * MOST_LEFT));
    let what = format!("the store after a clean of {tasks} tasks, MiB");
    Ok(vec![Figure::against(what, [mebibytes(), before], "before", MOST_LEFT)])
}
