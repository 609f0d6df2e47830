//! Patterns that are costly to compile or to match.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;

use super::probe::{Probe, hold};
use crate::daemon::Daemon;
use crate::measure::{Figure, millis};

pub fn costly_patterns() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let request = json!({"argv": ["true"], "watch": vec![format!("(?i){}", r"\p{Any}".repeat(140)); 16]});
    let mut refusal = 0.0;
    let mut figures =
        Probe::new(&daemon)?.measure("16 patterns that fold the case of 140 × every character", || {
            refusal = millis(|| {
                let (status, reply) = daemon.begin_call("POST", "/v1/tasks", request)?.receive_any()?;
                ensure!(status == 400, "it was not refused: {reply}");
                Ok(())
            })?;
            Ok(())
        })?;
    figures.push(Figure::at_most("their refusal, ms", refusal, 500.0));
    Ok(figures)
}

pub fn slow_watch() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let (probe, mut api, mut random) = (Probe::new(&daemon)?, daemon.connect()?, fastrand::Rng::with_seed(1));
    let line: String = (0..1 << 20).map(|_| if random.bool() { 'a' } else { 'b' }).collect();
    fs::write(daemon.home().join("line"), line)?;
    let request =
        json!({"command": "cat line; exec sleep 600", "cwd": daemon.home(), "watch": ["[ab]*a[ab]{8000}[cd]"]});
    let mut stop = 0.0;
    let mut figures = probe.measure("a slow watch on a long line", || {
        api.start(request)?;
        hold();
        stop = millis(|| api.stop_session("default", 1))?;
        Ok(())
    })?;
    figures.push(Figure::at_most("the stop of its task, ms", stop, 500.0));
    Ok(figures)
}
