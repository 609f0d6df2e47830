//! What the search for errors adds to a task with a large log.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, percentile, scaled};

const MIB: usize = 1 << 20;
const ERROR: &str = "src/main.c:7:3: error: too few arguments\n";

/// An error, and then `size` bytes of `line`, with another word in place of each `#`.
fn log(size: usize, line: &str) -> Vec<u8> {
    let (mut log, mut random) = (ERROR.as_bytes().to_vec(), fastrand::Rng::with_seed(1));
    while log.len() < size {
        log.extend(line.replace('#', &(0..8).map(|_| random.lowercase()).collect::<String>()).bytes());
    }
    log.truncate(size);
    log
}

/// The milliseconds from the exit of a task that has logged all its output until its result, as a median.
fn time_to_result(daemon: &Daemon, log: &[u8], exit_code: u8) -> Result<f64> {
    let (path, mut api) = (daemon.home().join("output"), daemon.connect()?);
    fs::write(&path, log)?;
    let command = format!("cat '{}'; read -r _; exit {exit_code}", path.display());
    let mut once = || {
        let task = api.start(json!({"command": command, "stdin": {"keep_open": true}}))?;
        crate::measure::wait_until("all is logged", || Ok(api.get_json(&task)?["bytes"] == log.len()))?;
        let took = millis(|| {
            api.post(&format!("{task}/input"), json!({"text": "\n"}))?;
            let result = api.post(&format!("{task}/wait"), json!({}))?;
            ensure!((result["errors"][0]["line"] == 1) == (exit_code != 0), "the wrong errors: {}", result["errors"]);
            Ok(())
        })?;
        daemon.cli(&["clean"]).map(|()| took)
    };
    Ok(percentile((0..scaled(7)).map(|_| once()).collect::<Result<_>>()?, 50))
}

pub fn errors() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("task_bytes = \"64MiB\"")?;
    let failed = |size, line| time_to_result(&daemon, &log(size, line), 1);
    let succeeded = |size, line| time_to_result(&daemon, &log(size, line), 0);
    let warning =
        "src/#.c:12:5: warning: unused variable '#' [-Wunused-variable]\n   12 |   int #;\n      |       ^~~\n";
    let mut figures = Vec::new();
    for (what, line) in [
        ("warnings", warning),
        ("passing tests", "test #::handles_error_# ... ok\n"),
        ("different errors", "src/#.c:12:5: error: unknown type name '#'\n"),
        ("one line", "error: # "),
    ] {
        figures.push(Figure::at_most(format!("a failure with 32 MiB of {what}, ms"), failed(32 * MIB, line)?, 100.0));
    }
    let lines = [failed(32 * MIB, "error: # ")?, failed(8 * MIB, "error: # ")?];
    figures.push(Figure::against("one line of 32 MiB, ms", lines, "of 8 MiB", 4.0));
    let successes = [succeeded(32 * MIB, warning)?, succeeded(2 * MIB, warning)?];
    figures.push(Figure::against("a success with 32 MiB, ms", successes, "with 2 MiB", 1.5));
    Ok(figures)
}
