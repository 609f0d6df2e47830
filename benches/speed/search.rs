//! Searching a large log, beside ripgrep.

use std::io::{BufWriter, Write};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, paired_medians, scaled};

const LOG_BYTES: usize = 1 << 30;
const PATTERNS: [&str; 3] = ["panicked at", "(?i)error|fatal", r"took \d{4} ms$"];

pub fn against_ripgrep() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("task_bytes = \"2GiB\"\nsession_bytes = \"2GiB\"\ntotal_bytes = \"2GiB\"")?;
    let (mut api, mut source) = (daemon.connect()?, tempfile::NamedTempFile::new()?);
    write_log(&mut BufWriter::new(&mut source))?;
    let task = api.start(json!({"argv": ["cat", source.path()], "env": {"API_TOKEN": "a made-up value"}}))?;
    api.await_success(&task)?;
    drop(source);
    let task = api.get_json(&task)?;
    let (id, path) = (crate::http::id_of(&task)?, task["log_path"].as_str().context("no log_path")?);

    let compare = |pattern: &str, flags: &[&str]| {
        let mut commands = [daemon.shell("exec \"$0\" \"$@\""), Command::new("rg")];
        commands[0].args(["logs", id, "--grep", pattern]).args(flags).stdout(Stdio::piped());
        commands[1].args(["--no-config", "--line-number", pattern, path]);
        let mut printed = [Vec::new(), Vec::new()];
        let medians = paired_medians(scaled(7), |side| {
            millis(|| commands[side].output().map(|ran| printed[side] = ran.stdout).context("is ripgrep installed?"))
        })?;
        ensure!(!printed[0].is_empty() && printed[0] == printed[1], "the two disagree about {pattern}");
        Ok(medians)
    };
    let mut figures = Vec::new();
    for pattern in PATTERNS {
        figures.push(Figure::against(format!("`{pattern}` in 1 GiB, ms"), compare(pattern, &[])?, "ripgrep", 2.0));
    }
    let masked = compare(PATTERNS[0], &["--redact"])?;
    figures.push(Figure::against("the first, with masking, ms", masked, "ripgrep", f64::INFINITY));
    Ok(figures)
}

/// Lines like a test run's, of which one in 100,000 matches.
fn write_log(log: &mut impl Write) -> Result<()> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut block = String::from("thread 'main' panicked at src/main.rs:7: fatal, and took 4321 ms\n");
    for _ in 1..100_000 {
        let (name, step) = (rng.choice(["parser", "store", "http", "café"]).unwrap_or_default(), rng.u32(..));
        block +=
            &format!("2026-01-01T12:00:00Z INFO {name}::tests::case_{step:x} passed, and took {} ms\n", step % 999);
    }
    for _ in 0..scaled(LOG_BYTES).div_ceil(block.len()) {
        log.write_all(block.as_bytes())?;
    }
    Ok(log.flush()?)
}
