//! How soon a caller has its answer.

use std::time::{Duration, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, paired_medians, percentile, scaled};

pub fn tail() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("task_bytes = \"1GiB\"\nsession_bytes = \"2GiB\"")?;
    let mut api = daemon.connect()?;
    let mut log_of = |size| {
        let task = api.start(json!({"command": format!("yes 'a line of an ordinary log' | head -c {size}")}))?;
        api.await_success(&task).map(|()| format!("{task}/output"))
    };
    let views = [log_of("1G")?, log_of("1M")?];
    let took = paired_medians(scaled(201), |side| millis(|| api.get(&views[side])))?;
    Ok(vec![Figure::against("a tail view of 1 GiB, ms", took, "of 1 MiB", 1.1)])
}

/// Each round stops one of the floods and replaces it. The calls are made with the program, as a user makes them.
pub fn flood() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let mut api = daemon.connect()?;
    let request = json!({"argv": ["yes", "a flood of output"], "overflow": "keep_tail"});
    let mut floods = (0..8).map(|_| api.start(request.clone())).collect::<Result<Vec<_>>>()?;
    let (mut statuses, mut stops) = (Vec::new(), Vec::new());
    for round in 0..scaled(500) {
        let task = &mut floods[round % 8];
        let id = task.trim_start_matches("/v1/tasks/");
        statuses.push(millis(|| daemon.cli(&["status", id]))?);
        stops.push(millis(|| daemon.cli(&["stop", id]))?);
        let stopped = api.get_json(task)?;
        ensure!(stopped["status"] == "cancelled", "it had ended by itself: {stopped}");
        *task = api.start(request.clone())?;
    }
    Ok(vec![
        Figure::at_most("status while 8 tasks flood, 99th percentile, ms", percentile(statuses, 99), 50.0),
        Figure::at_most("stop of one of them, 99th percentile, ms", percentile(stops, 99), 50.0),
    ])
}

/// Each task ends by printing the clock. The reader compares that with the clock when its reply has arrived.
pub fn inbox() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let (mut api, mut reader) = (daemon.connect()?, daemon.connect()?);
    let round = |_| {
        reader.send("POST", "/v1/sessions/default/inbox/claim", &json!({"wait_secs": 60}))?;
        // The pause lets the start finish, so that only the ending is measured.
        api.start(json!({"command": "sleep 0.01; exec date +%s%N"}))?;
        let (block, now) = (reader.receive()?, UNIX_EPOCH.elapsed()?);
        let block: Value = serde_json::from_str(&block)?;
        api.post("/v1/sessions/default/inbox/ack", json!({"claim": block["claim"]}))?;
        let exited = block["notices"][0]["output"].as_str().context("no notice")?.trim().parse()?;
        Ok((now - Duration::from_nanos(exited)).as_secs_f64() * 1e3)
    };
    let took = (0..scaled(500)).map(round).collect::<Result<_>>()?;
    Ok(vec![Figure::at_most("from a task's exit to a waiting reader, median, ms", percentile(took, 50), 5.0)])
}
