//! A store that is locked or large, and a log that cannot be removed.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::probe::{Probe, hold};
use crate::daemon::Daemon;
use crate::http::Connection;
use crate::measure::{Figure, scaled};
use crate::records;

pub fn locked_store() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    Probe::new(&daemon)?.measure("a start while another program has the store's write lock", || {
        let other = rusqlite::Connection::open(daemon.store_path())?;
        other.execute_batch("BEGIN IMMEDIATE")?;
        let mut start = daemon.begin_call("POST", "/v1/tasks", json!({"argv": ["true"]}))?;
        hold();
        other.execute_batch("ROLLBACK")?;
        start.receive_any().map(drop)
    })
}

pub fn close_large_session() -> Result<Vec<Figure>> {
    with_history("closing a session of", |api| {
        api.send("DELETE", "/v1/sessions/default", &json!({}))?;
        api.receive().map(drop)
    })
}

pub fn list_untold() -> Result<Vec<Figure>> {
    with_history("five lists with untold=true of", |api| {
        (0..5).try_for_each(|_| api.get("/v1/tasks?session=default&untold=true").map(drop))
    })
}

pub fn clean() -> Result<Vec<Figure>> {
    with_history("a clean of", |api| {
        let reply = api.post("/v1/clean", json!({"session": "default"}))?;
        ensure!(reply["removed"] == scaled(100_000), "{reply}");
        Ok(())
    })
}

fn with_history(what: &str, call: impl FnOnce(&mut Connection) -> Result<()>) -> Result<Vec<Figure>> {
    let tasks = scaled(100_000);
    let daemon = records::daemon_with(tasks)?;
    Probe::new(&daemon)?.measure(&format!("{what} {tasks} tasks"), || call(&mut daemon.connect()?))
}

pub fn log_replaced_by_folder() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("task_bytes = '1MiB'\nsession_bytes = '4MiB'")?;
    let (probe, mut api) = (Probe::new(&daemon)?, daemon.connect()?);
    let logs_much = |session| json!({"command": "head -c 900K /dev/zero", "session": session, "queue": true});
    for session in ["closed", "full"] {
        let task = api.start(logs_much(session))?;
        let result = api.post(&format!("{task}/wait"), json!({}))?;
        let log = result["log_path"].as_str().context("the task has no log")?;
        fs::remove_file(log).and_then(|()| fs::create_dir(log))?;
    }
    probe.measure("closing a session and filling a budget, each with a folder for a log", || {
        let _close = daemon.begin_call("DELETE", "/v1/sessions/closed", json!({}))?;
        let starts = (0..10).map(|_| daemon.begin_call("POST", "/v1/tasks", logs_much("full")));
        let _starts = starts.collect::<Result<Vec<_>>>()?;
        hold();
        Ok(())
    })
}
