//! The daemon's own log, on stderr.

use std::{env, fs, io};

use anyhow::{Context, Result};
use taskward_actors::folder;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::home::Home;

/// The daemon's start and stop, and all warnings. Nothing is logged for each task or call.
const DEFAULT_FILTER: &str = "warn,taskward::daemon=info";
const ROTATE_ABOVE_BYTES: u64 = 1 << 20;

/// The stderr of a detached daemon is `daemon.log`, which is rotated first if it has grown large.
pub fn start(home: &Home, detached: bool) -> Result<()> {
    let rotated = if detached { rotate(home) } else { Ok(()) };
    let filter = match env::var("TASKWARD_LOG").ok().filter(|level| !level.is_empty()) {
        None => DEFAULT_FILTER.parse()?,
        Some(level) => Targets::new().with_default(level.parse::<LevelFilter>().context("TASKWARD_LOG is wrong")?),
    };
    // By default a failed write is reported to the same stderr, which would panic.
    let lines = tracing_subscriber::fmt::layer().with_writer(io::stderr).with_target(false).log_internal_errors(false);
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(lines).with(filter))?;
    if let Err(error) = rotated {
        tracing::warn!("cannot rotate {}: {error}", home.daemon_log().display());
    }
    Ok(())
}

fn rotate(home: &Home) -> io::Result<()> {
    let log = home.daemon_log();
    if fs::metadata(&log).is_ok_and(|found| found.len() > ROTATE_ABOVE_BYTES) {
        fs::rename(&log, log.with_extension("log.1"))?;
        nix::unistd::dup2_stderr(folder::private_file().append(true).open(&log)?)?;
    }
    Ok(())
}
