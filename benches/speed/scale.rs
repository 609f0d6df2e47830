//! Many tasks at once.

use anyhow::{Context, Result};
use rustix::process::{Resource, Signal, getrlimit};

use crate::daemon::{Daemon, Sleeper};
use crate::measure::{Figure, millis, scaled};

pub fn adoption() -> Result<Vec<Figure>> {
    let tasks = scaled(2000);
    let took = seconds_to_adopt(&Daemon::with_sleepers(tasks, Sleeper::Ordinary)?, tasks)?;
    Ok(vec![Figure::at_most(format!("from kill -9 until {tasks} running tasks are adopted, s"), took, 2.0)])
}

pub fn stop() -> Result<Vec<Figure>> {
    compare_stops(Sleeper::Ordinary)
}

/// Both times include the grace period of 3 seconds.
pub fn stop_ignoring_term() -> Result<Vec<Figure>> {
    compare_stops(Sleeper::IgnoresTerm)
}

fn compare_stops(sleeper: Sleeper) -> Result<Vec<Figure>> {
    let adopt_and_stop = |tasks| {
        let daemon = Daemon::with_sleepers(tasks, sleeper)?;
        let adoption = seconds_to_adopt(&daemon, tasks)?;
        anyhow::Ok((adoption, millis(|| daemon.connect()?.stop_session("default", tasks))? / 1e3))
    };
    let many = std::env::var("TASKWARD_BENCH_TASKS").map_or(Ok(scaled(10_000)), |count| count.parse())?;
    let (_, stop_of_few) = adopt_and_stop(many / 10)?;
    let (adoption, stop_of_many) = adopt_and_stop(many).with_context(|| {
        let limit = getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX);
        format!("with {many} tasks and at most {limit} descriptors (TASKWARD_BENCH_TASKS sets another count)")
    })?;
    Ok(vec![
        Figure::plain(format!("from kill -9 until {many} running tasks are adopted, s"), adoption),
        Figure::against("stopping them all, s", [stop_of_many, stop_of_few], "a tenth as many", 15.0),
    ])
}

fn seconds_to_adopt(daemon: &Daemon, tasks: usize) -> Result<f64> {
    let process = daemon.process()?;
    let took = millis(|| {
        process.end_with(Signal::KILL)?;
        daemon.cli(&["list", "--limit", "1"])?;
        daemon.await_metric("tasks_recovered_total{outcome=\"adopted\"}", tasks)
    });
    Ok(took? / 1e3)
}
