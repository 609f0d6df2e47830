//! Stopping many processes, a paused keeper, and a restart of the daemon.

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::json;

use super::probe::{Probe, hold};
use crate::daemon::{Daemon, Sleeper};
use crate::measure::{Figure, scaled};
use crate::process::{self, OwnedChild, Process};

pub fn mass_stop() -> Result<Vec<Figure>> {
    stop_sleepers(Sleeper::Ordinary)
}

pub fn mass_stop_ignoring_term() -> Result<Vec<Figure>> {
    stop_sleepers(Sleeper::IgnoresTerm)
}

fn stop_sleepers(sleeper: Sleeper) -> Result<Vec<Figure>> {
    let tasks = scaled(2000);
    let daemon = Daemon::with_sleepers(tasks, sleeper)?;
    Probe::new(&daemon)?
        .measure(&format!("a stop of {tasks} tasks"), || daemon.connect()?.stop_session("default", tasks))
}

pub fn paused_keeper() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let (probe, mut api) = (Probe::new(&daemon)?, daemon.connect()?);
    probe.measure("a keeper that is paused past its task's deadline", || {
        let task = api.start(json!({"argv": ["sleep", "1"], "timeout_secs": 2}))?;
        let pid = api.get_json(&task)?["pid"].as_i64().context("the task has no pid")?;
        let keeper = process::parent_of(pid.try_into()?);
        ensure!(daemon.is_ancestor_of(keeper)?, "the task has lost its keeper");
        let paused = Process::open(keeper)?.pause()?;
        hold();
        drop(paused);
        api.post(&format!("{task}/wait"), json!({})).map(drop)
    })
}

/// The time without any daemon counts as time that a status waited.
pub fn restart_during_wait() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let probe = Probe::new(&daemon)?;
    daemon.connect()?.start(json!({"argv": ["sleep", "600"], "name": "awaited"}))?;
    let _wait = OwnedChild::spawn(&mut daemon.shell("exec \"$0\" wait awaited"))?;
    hold();
    probe.measure("SIGTERM and a new daemon during a wait", || {
        daemon.process()?.end_with(Signal::TERM)?;
        daemon.serve("")?;
        hold();
        Ok(())
    })
}
