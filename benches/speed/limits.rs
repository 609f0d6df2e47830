//! How closely a memory limit is held, and what sampling costs.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use rustix::process::Signal;
use serde_json::json;

use crate::daemon::Daemon;
use crate::measure::{Figure, scaled};
use crate::process::{self, Process};

const LIMIT_MEBIBYTES: u64 = 1024;
/// Grows by 500 MiB a second, up to twice the limit.
const HOG: &str = "
import time
time.sleep(1)
began, kept = time.monotonic(), []
while len(kept) < 400:
    kept.append(b'x' * (5 << 20))
    time.sleep(max(0, began + len(kept) / 100 - time.monotonic()))
";

pub fn overshoot() -> Result<Vec<Figure>> {
    let figure = |who: &str, has_daemon| {
        let peaks = (0..scaled(5)).map(|_| peak_mebibytes(has_daemon)).collect::<Result<Vec<_>>>()?;
        let what = format!("the highest peak of a task that grows by 500 MiB/s, stopped by {who}, MiB");
        Ok(Figure::against(what, [peaks.into_iter().fold(0.0, f64::max), LIMIT_MEBIBYTES as f64], "its limit", 1.25))
    };
    [figure("the daemon", true), figure("its keeper", false)].into_iter().collect()
}

fn peak_mebibytes(has_daemon: bool) -> Result<f64> {
    let daemon = Daemon::start("")?;
    let request = json!({"argv": ["python3", "-c", HOG], "memory_bytes": LIMIT_MEBIBYTES << 20});
    let task = daemon.connect()?.post("/v1/tasks", request)?;
    if !has_daemon {
        let hog = Process::open(task["pid"].as_i64().context("it is not running")?.try_into()?)?;
        daemon.process()?.end_with(Signal::KILL)?;
        hog.wait_for_exit()?;
        daemon.cli(&["list"])?;
    }
    let ended = daemon.connect()?.post(&format!("/v1/tasks/{}/wait", crate::http::id_of(&task)?), json!({}))?;
    ensure!(ended["cause"] == "memory_limit", "{ended}");
    Ok(ended["usage"]["peak_memory_bytes"].as_f64().context("no usage")? / f64::from(1 << 20))
}

pub fn cost_when_quiet() -> Result<Vec<Figure>> {
    let count = scaled(100);
    let daemon = Daemon::start(&format!("session_slots = {count}\ntask_memory = '1GiB'\ntask_processes = 100"))?;
    let mut api = daemon.connect()?;
    let mut keeper = || {
        let task = api.post("/v1/tasks", json!({"argv": ["sleep", "600"]}))?;
        Ok(process::parent_of(task["pid"].as_i64().context("it is not running")?.try_into()?))
    };
    let keepers = (0..count).map(|_| keeper()).collect::<Result<Vec<i32>>>()?;
    let with_daemon = percent_of_a_core(&[&keepers[..], &[daemon.process()?.pid]].concat())?;
    daemon.process()?.end_with(Signal::KILL)?;
    let without = percent_of_a_core(&keepers)?;
    daemon.cli(&["list"])?;
    Ok(vec![
        Figure::at_most(format!("{count} quiet tasks with limits, % of a core"), with_daemon, 1.0),
        Figure::plain("the same with no daemon, % of a core", without),
    ])
}

fn percent_of_a_core(pids: &[i32]) -> Result<f64> {
    const SETTLING: Duration = Duration::from_secs(5);
    const MEASURED: Duration = Duration::from_secs(20);
    let used = || pids.iter().map(|&pid| cpu_time(pid)).sum::<Result<Duration>>();
    thread::sleep(SETTLING);
    let (before, began) = (used()?, Instant::now());
    thread::sleep(MEASURED);
    Ok((used()? - before).div_duration_f64(began.elapsed()) * 100.0)
}

fn cpu_time(pid: i32) -> Result<Duration> {
    let clock = nix::time::clock_getcpuclockid(nix::unistd::Pid::from_raw(pid))?;
    Ok(clock.now()?.into())
}
