//! No-ops on 8 slots, against `xargs`, which records nothing.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use taskward::{Request, Status, Supervisor};

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, paired_medians, run, scaled, shell};

const TASKS: usize = 1000;
const AT_ONCE: usize = 8;
const NO_TARGET: f64 = f64::INFINITY;

/// `run_all` is given how many calls to have under way. The target applies when that is as many as `xargs` has.
fn against_xargs(what: &str, most: f64, mut run_all: impl FnMut(usize) -> Result<()>) -> Result<[Figure; 2]> {
    let tasks = scaled(TASKS);
    let xargs = || run(&mut shell(&format!("seq {tasks} | xargs -P{AT_ONCE} -n1 sh -c true")));
    let mut each = |calls| {
        paired_medians(5, |side| Ok(if side == 0 { millis(|| run_all(calls)) } else { millis(xargs) }? / tasks as f64))
    };
    Ok([
        Figure::against(what, each(AT_ONCE)?, "xargs", most),
        Figure::against("the same with one call at a time", each(1)?, "xargs", NO_TARGET),
    ])
}

pub fn library() -> Result<Vec<Figure>> {
    if cfg!(debug_assertions) {
        eprintln!("skipped: `library` measures the harness's own copy of the library; run it without --profile dev");
        return Ok(Vec::new());
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let supervisor = &runtime.block_on(Supervisor::builder().build())?;
    let run_all = async |launcher: &str, calls| {
        let mut request = Request::argv(["sh", "-c", "true"]);
        (request.queue, request.launcher) = (true, Some(launcher.into()));
        let starts = stream::repeat(request).take(scaled(TASKS)).map(|request| supervisor.start(request));
        let started: Vec<_> = starts.buffer_unordered(calls).try_collect().await?;
        let waits = stream::iter(&started).map(|started| supervisor.wait(&started.task.id));
        let results: Vec<_> = waits.buffer_unordered(calls).try_collect().await?;
        ensure!(results.iter().all(|result| result.task.status == Status::Succeeded));
        Ok(())
    };
    let figures = [
        against_xargs("no-ops with the direct launcher, ms each", 2.5, |calls| {
            runtime.block_on(run_all("direct", calls))
        })?,
        against_xargs("no-ops with keepers, ms each", NO_TARGET, |calls| runtime.block_on(run_all("keeper", calls)))?,
    ];
    runtime.block_on(supervisor.shutdown());
    Ok(figures.into_iter().flatten().collect())
}

pub fn http() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let mut api = daemon.connect()?;
    Ok(against_xargs("no-ops through one connection, ms each", NO_TARGET, |calls| {
        api.run_no_ops(scaled(TASKS), calls)
    })?
    .into())
}
