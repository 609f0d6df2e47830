//! No-ops on 8 slots, against `xargs`, which records nothing.

use anyhow::{Result, ensure};
use futures_util::{StreamExt, TryStreamExt, stream};
use taskward::{Request, Status, Supervisor};

use crate::daemon::Daemon;
use crate::measure::{Figure, duel, millis, run, shell};

const TASKS: usize = 1000;
const AT_ONCE: usize = 8;

/// `run_all` is given how many calls to have under way. Only with as many as `xargs` has is there a target.
fn against_xargs(what: &'static str, mut run_all: impl FnMut(usize) -> Result<()>) -> Result<[Figure; 2]> {
    let xargs = || run(&mut shell(&format!("seq {TASKS} | xargs -P{AT_ONCE} -n1 sh -c true")));
    let mut each =
        |calls| duel(7, |rival| Ok(if rival == 0 { millis(|| run_all(calls)) } else { millis(xargs) }? / TASKS as f64));
    Ok([
        Figure::against(what, each(AT_ONCE)?, "xargs", 2.0),
        Figure::against("the same with one call at a time", each(1)?, "xargs", f64::INFINITY),
    ])
}

pub fn library() -> Result<Vec<Figure>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let supervisor = &runtime.block_on(Supervisor::builder().build())?;
    let run_all = async |launcher: &str, calls| {
        let mut request = Request::argv(["sh", "-c", "true"]);
        (request.queue, request.launcher) = (true, Some(launcher.into()));
        let starts = stream::repeat(request).take(TASKS).map(|request| supervisor.start(request));
        let started: Vec<_> = starts.buffer_unordered(calls).try_collect().await?;
        let waits = stream::iter(&started).map(|started| supervisor.wait(&started.task.id));
        let results: Vec<_> = waits.buffer_unordered(calls).try_collect().await?;
        ensure!(results.iter().all(|result| result.task.status == Status::Succeeded));
        Ok(())
    };
    let figures = [
        against_xargs("no-ops with the direct launcher, ms each", |calls| runtime.block_on(run_all("direct", calls)))?,
        against_xargs("no-ops with keepers, ms each", |calls| runtime.block_on(run_all("keeper", calls)))?,
    ];
    runtime.block_on(supervisor.shutdown());
    Ok(figures.into_iter().flatten().collect())
}

pub fn http() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let mut api = daemon.connect()?;
    Ok(against_xargs("no-ops through one connection, ms each", |calls| api.run_no_ops(TASKS, calls))?.into())
}
