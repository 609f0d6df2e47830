//! From a shell, against task-spooler and against no supervisor at all.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use serde_json::json;
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::measure::{Figure, millis, paired_medians, run, scaled, shell};
use crate::process::{self, proc_sum};

const SLEEPERS: usize = 200;

/// A task-spooler server of our own.
struct Spooler(TempDir);

impl Spooler {
    fn start(slots: usize) -> Result<Self> {
        let spooler = Self(tempfile::tempdir()?);
        run(&mut spooler.shell(&format!("tsp -S {slots}"))).context("install task-spooler").map(|()| spooler)
    }

    fn shell(&self, line: &str) -> Command {
        let mut shell = shell(line);
        shell.env("TS_SOCKET", self.0.path().join("socket")).env("TMPDIR", self.0.path());
        shell
    }
}

impl Drop for Spooler {
    fn drop(&mut self) {
        let _ = run(&mut self.shell("tsp -K"));
    }
}

/// Side 0 and side 1 of each comparison.
struct Runners(Daemon, Spooler);

impl Runners {
    fn start(slots: usize) -> Result<Self> {
        Ok(Self(Daemon::start(&format!("session_slots = {slots}"))?, Spooler::start(slots)?))
    }

    /// Runs `line`, in which `SUBMIT` and `AWAIT` stand for that runner's commands.
    fn run(&self, side: usize, line: &str) -> Result<()> {
        let words = |submit, wait| line.replace("SUBMIT", submit).replace("AWAIT", wait);
        run(&mut match side {
            0 => self.0.shell(&words("\"$0\" run --", "\"$0\" wait")),
            _ => self.1.shell(&words("tsp", "tsp -w")),
        })
    }
}

fn times(count: usize, line: &str) -> String {
    format!("n={count}; until [ $n = 0 ]; do {line}; n=$((n - 1)); done")
}

pub fn against_task_spooler() -> Result<Vec<Figure>> {
    let (runners, one) = (Runners::start(8)?, "AWAIT $(SUBMIT sh -c true)");
    let round_trip = paired_medians(scaled(15), |side| Ok(millis(|| runners.run(side, &times(50, one)))? / 50.0))?;
    let hundred = format!("{}; {one}", times(99, "SUBMIT sh -c true"));
    let burst = paired_medians(scaled(7), |side| Ok(millis(|| runners.run(side, &hundred))? / 100.0))?;
    drop(runners);
    let ([memory, wake_ups], [their_memory, _]) = (while_idle(0, "taskward")?, while_idle(1, "tsp")?);
    Ok(vec![
        Figure::against("start a no-op and learn its result, ms", round_trip, "task-spooler", 1.8),
        Figure::against("a burst of no-ops, ms each", burst, "task-spooler", 2.5),
        Figure::against("memory for a running task, KiB", [memory, their_memory], "task-spooler", 1.5),
        Figure::at_most("idle wake-ups a second", wake_ups, 1.0),
    ])
}

/// The memory for each sleeping task, and the wake-ups a second, over all the runner's own processes.
fn while_idle(side: usize, program: &str) -> Result<[f64; 2]> {
    let before = process::all_pids()?;
    let runners = Runners::start(SLEEPERS)?;
    runners.run(side, &times(SLEEPERS, "SUBMIT sleep 12"))?;
    thread::sleep(Duration::from_secs(2));
    let mut own = process::all_pids()?;
    own.retain(|pid| process::name_of(*pid).starts_with(program) && !before.contains(pid));
    let folders: Vec<_> = own.iter().map(|pid| format!("/proc/{pid}")).collect();

    let memory: f64 = folders.iter().map(|folder| proc_sum(format!("{folder}/smaps_rollup"), "Pss")).sum();
    let switches = || {
        let threads = folders.iter().flat_map(|folder| fs::read_dir(format!("{folder}/task"))).flatten().flatten();
        threads.map(|thread| proc_sum(thread.path().join("status"), "ctxt_switches")).sum::<f64>()
    };
    let first = switches();
    thread::sleep(Duration::from_secs(3));
    let wake_ups = (switches() - first) / 3.0;
    // Ending task-spooler's server would leave its tasks behind.
    if side == 1 {
        runners.run(side, "AWAIT")?;
    }
    Ok([memory / SLEEPERS as f64, wake_ups])
}

const ROOM_FOR_FLOOD: &str = "task_bytes = \"1GiB\"";

pub fn capture() -> Result<Vec<Figure>> {
    capture_by(&Daemon::start(ROOM_FOR_FLOOD)?, 1.25)
}

pub fn portable_capture() -> Result<Vec<Figure>> {
    capture_by(&Daemon::start_portable(ROOM_FOR_FLOOD)?, 1.5)
}

fn capture_by(daemon: &Daemon, most: f64) -> Result<Vec<Figure>> {
    let (mut api, flood) = (daemon.connect()?, "head -c 512M /dev/zero");
    let mut seconds = |side| {
        let file = tempfile::NamedTempFile::new()?;
        let took = millis(|| match side {
            0 => api.start(json!({"command": flood})).and_then(|task| api.await_success(&task)),
            _ => run(shell(&format!("{flood} >>\"$0\"")).arg(file.path())),
        });
        api.post("/v1/clean", json!({}))?;
        Ok(took? / 1e3)
    };
    let in_turns = paired_medians(scaled(7), &mut seconds)?;
    // A virtual machine may give free memory back to its host, and pay to touch it again.
    let repeated = paired_medians(scaled(7), |side| seconds(side).and_then(|_| seconds(side)))?;
    Ok(vec![
        Figure::against("capture 512 MiB, s", in_turns, "straight to a file", most),
        Figure::against("the same, into memory that each has just used, s", repeated, "straight to a file", most),
    ])
}
