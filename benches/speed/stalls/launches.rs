//! A launch that cannot go on.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::probe::{Probe, hold};
use crate::daemon::Daemon;
use crate::hanging_folder::HangingFolder;
use crate::http::Connection;
use crate::measure::{Figure, wait_until};
use crate::process::{self, Process};

pub fn paused_fork_server() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let (probe, daemon_pid) = (Probe::new(&daemon)?, daemon.process()?.pid);
    let mut children = process::all_pids()?;
    children.retain(|&pid| process::parent_of(pid) == daemon_pid);
    ensure!(children.len() == 1, "the fork server is not the daemon's only child: {children:?}");
    probe.measure("a start and its stop while the fork server is paused", || {
        let paused = Process::open(children[0])?.pause()?;
        let calls = start_and_stop(&daemon, json!({"argv": ["sleep", "600"]}))?;
        drop(paused);
        await_replies(calls)
    })
}

pub fn hanging_folder() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let (probe, folder) = (Probe::new(&daemon)?, mount(&daemon)?);
    probe.measure("a start and its stop in a folder that hangs", || {
        folder.hang();
        let calls = start_and_stop(&daemon, json!({"argv": ["true"], "cwd": folder.path()}));
        let was_entered = folder.has_blocked_caller();
        folder.recover();
        ensure!(was_entered, "nothing tried to enter the folder");
        await_replies(calls?)
    })
}

pub fn hanging_folder_of_queued_task() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("session_slots = 1")?;
    let (probe, folder, mut api) = (Probe::new(&daemon)?, mount(&daemon)?, daemon.connect()?);
    let first = api.start(json!({"argv": ["sleep", "600"]}))?;
    let queued = api.start(json!({"argv": ["true"], "cwd": folder.path(), "queue": true}))?;
    probe.measure("a queued task whose folder hangs, and its stop", || {
        folder.hang();
        let free_slot = daemon.begin_call("POST", &format!("{first}/stop"), json!({}))?;
        wait_until("the queued task enters its folder", || Ok(folder.has_blocked_caller()))?;
        let stop = daemon.begin_call("POST", &format!("{queued}/stop"), json!({}))?;
        hold();
        folder.recover();
        await_replies([free_slot, stop])
    })
}

fn mount(daemon: &Daemon) -> Result<HangingFolder> {
    HangingFolder::mount(daemon.home().join("mount")).context("it needs FUSE")
}

/// Starts a task and stops it a while later, without waiting for either reply.
fn start_and_stop(daemon: &Daemon, request: Value) -> Result<[Connection; 2]> {
    let start = daemon.begin_call("POST", "/v1/tasks", request)?;
    hold();
    let stop = daemon.begin_call("POST", "/v1/sessions/default/stop", json!({}))?;
    hold();
    Ok([start, stop])
}

/// A refusal is a reply too.
fn await_replies(calls: [Connection; 2]) -> Result<()> {
    calls.into_iter().try_for_each(|mut call| call.receive_any().map(drop))
}
