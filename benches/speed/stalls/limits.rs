//! A daemon that is short of descriptors, pipe buffers or room for request bodies.

use anyhow::Result;
use serde_json::json;

use super::probe::{Probe, hold};
use crate::daemon::{Daemon, Sleeper};
use crate::measure::Figure;

const FEW_DESCRIPTORS: &str = "ulimit -n 256";

pub fn adoption_with_few_descriptors() -> Result<Vec<Figure>> {
    let daemon = Daemon::with_sleepers(100, Sleeper::Ordinary)?;
    let probe = Probe::new(&daemon)?;
    daemon.cli(&["shutdown"])?;
    daemon.serve(FEW_DESCRIPTORS)?;
    probe.measure("100 running tasks for a new daemon with 256 descriptors", || {
        hold();
        Ok(())
    })
}

pub fn attached_starts_with_few_descriptors() -> Result<Vec<Figure>> {
    let daemon = with_few_descriptors()?;
    Probe::new(&daemon)?.measure("150 attached starts with 256 descriptors", || {
        let request = json!({"argv": ["sleep", "600"], "wait_secs": 600});
        let starts = (0..150).map(|_| daemon.begin_call("POST", "/v1/tasks", request.clone()));
        // The daemon may refuse some by closing their connections.
        let _starts: Vec<_> = starts.collect();
        hold();
        Ok(())
    })
}

pub fn waits_with_few_descriptors() -> Result<Vec<Figure>> {
    let daemon = with_few_descriptors()?;
    let task = daemon.connect()?.start(json!({"argv": ["sleep", "600"]}))?;
    Probe::new(&daemon)?.measure("200 waits and a stop with 256 descriptors", || {
        let _waits: Vec<_> = (0..200).map(|_| daemon.begin_call("POST", &format!("{task}/wait"), json!({}))).collect();
        hold();
        daemon.connect()?.stop_session("default", 1)
    })
}

fn with_few_descriptors() -> Result<Daemon> {
    let daemon = Daemon::start("session_slots = 256")?;
    daemon.cli(&["shutdown"])?;
    daemon.serve(FEW_DESCRIPTORS).map(|()| daemon)
}

pub fn many_busy_pipes() -> Result<Vec<Figure>> {
    // The kernel does not limit the pipe buffers of root.
    let daemon = Daemon::start_unprivileged("session_slots = 96")?;
    let (probe, mut api) = (Probe::new(&daemon)?, daemon.connect()?);
    probe.measure("96 tasks that print 100 KB and sleep, for a user other than root", || {
        (0..96)
            .try_for_each(|_| api.start(json!({"command": "head -c 100000 /dev/zero; exec sleep 600"})).map(drop))?;
        hold();
        Ok(())
    })
}

pub fn unfinished_bodies() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    Probe::new(&daemon)?.measure("200 unfinished bodies of 1 MB", || {
        let _connections = daemon.send_unfinished_bodies(200)?;
        hold();
        Ok(())
    })
}
