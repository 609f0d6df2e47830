//! No-ops on 8 slots, against `xargs`, which records nothing.

use anyhow::{Result, ensure};
use taskward::{Request, Status, Supervisor};

use crate::daemon::Daemon;
use crate::measure::{Figure, duel, millis, run, shell};

const TASKS: usize = 1000;

fn against_xargs(what: &'static str, mut run_all: impl FnMut() -> Result<()>) -> Result<Figure> {
    let xargs = || run(&mut shell(&format!("seq {TASKS} | xargs -P8 -n1 sh -c true")));
    let each = duel(7, |rival| Ok(if rival == 0 { millis(&mut run_all) } else { millis(xargs) }? / TASKS as f64))?;
    Ok(Figure::against(what, each, "xargs", 2.0))
}

pub fn library() -> Result<Vec<Figure>> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let supervisor = runtime.block_on(Supervisor::builder().build())?;
    let run_all = async |launcher: &str| {
        let mut request = Request::argv(["sh", "-c", "true"]);
        (request.queue, request.launcher) = (true, Some(launcher.into()));
        let mut ids = Vec::new();
        for _ in 0..TASKS {
            ids.push(supervisor.start(request.clone()).await?.task.id);
        }
        for id in ids {
            ensure!(supervisor.wait(&id).await?.task.status == Status::Succeeded);
        }
        Ok(())
    };
    let figures = vec![
        against_xargs("no-ops with the direct launcher, ms each", || runtime.block_on(run_all("direct")))?,
        against_xargs("no-ops with keepers, ms each", || runtime.block_on(run_all("keeper")))?,
    ];
    runtime.block_on(supervisor.shutdown());
    Ok(figures)
}

pub fn http() -> Result<Vec<Figure>> {
    let daemon = Daemon::start("")?;
    let mut api = daemon.connect()?;
    Ok(vec![against_xargs("no-ops through one connection, ms each", || api.run_no_ops(TASKS))?])
}
