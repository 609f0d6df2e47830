//! From a shell, against task-spooler and against no supervisor at all.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use anyhow::{Context, Result};
use serde_json::json;
use taskward_actors::os::process;
use tempfile::TempDir;

use crate::daemon::Daemon;
use crate::measure::{Figure, duel, millis, proc_sum, run, shell};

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

struct Rivals(Daemon, Spooler);

impl Rivals {
    fn start(slots: usize) -> Result<Self> {
        Ok(Self(Daemon::start(&format!("session_slots = {slots}"))?, Spooler::start(slots)?))
    }

    /// Runs `line`, in which `SUBMIT` and `AWAIT` stand for that rival's commands.
    fn run(&self, rival: usize, line: &str) -> Result<()> {
        let words = |submit, wait| line.replace("SUBMIT", submit).replace("AWAIT", wait);
        run(&mut match rival {
            0 => self.0.shell(&words("\"$0\" run --", "\"$0\" wait")),
            _ => self.1.shell(&words("tsp", "tsp -w")),
        })
    }
}

fn times(count: usize, line: &str) -> String {
    format!("n={count}; until [ $n = 0 ]; do {line}; n=$((n - 1)); done")
}

pub fn against_task_spooler() -> Result<Vec<Figure>> {
    let (rivals, one) = (Rivals::start(8)?, "AWAIT $(SUBMIT sh -c true)");
    let round_trip = duel(15, |rival| Ok(millis(|| rivals.run(rival, &times(50, one)))? / 50.0))?;
    let hundred = format!("{}; {one}", times(99, "SUBMIT sh -c true"));
    let burst = duel(7, |rival| Ok(millis(|| rivals.run(rival, &hundred))? / 100.0))?;
    drop(rivals);
    let ([memory, wake_ups], [their_memory, _]) = (at_rest(0, "taskward")?, at_rest(1, "tsp")?);
    Ok(vec![
        Figure::against("start a no-op and learn its result, ms", round_trip, "task-spooler", 1.5),
        Figure::against("a burst of no-ops, ms each", burst, "task-spooler", 2.0),
        Figure::against("memory for a running task, KiB", [memory, their_memory], "task-spooler", 1.5),
        Figure::at_most("idle wake-ups a second", wake_ups, 1.0),
    ])
}

/// The memory for each sleeping task, and the wake-ups a second, over all the rival's own processes.
fn at_rest(rival: usize, program: &str) -> Result<[f64; 2]> {
    let before: Vec<_> = process::scan(|_| ())?.into_iter().map(|entry| entry.id).collect();
    let rivals = Rivals::start(SLEEPERS)?;
    rivals.run(rival, &times(SLEEPERS, "SUBMIT sleep 12"))?;
    thread::sleep(Duration::from_secs(2));
    let mut own = process::scan(|_| ())?;
    own.retain(|entry| entry.program.starts_with(program) && !before.contains(&entry.id));
    let folders: Vec<_> = own.iter().map(|entry| format!("/proc/{}", entry.id.pid)).collect();

    let memory: f64 = folders.iter().map(|folder| proc_sum(format!("{folder}/smaps_rollup"), "Pss")).sum();
    let switches = || {
        let threads = folders.iter().flat_map(|folder| fs::read_dir(format!("{folder}/task"))).flatten().flatten();
        threads.map(|thread| proc_sum(thread.path().join("status"), "ctxt_switches")).sum::<f64>()
    };
    let first = switches();
    thread::sleep(Duration::from_secs(3));
    let wake_ups = (switches() - first) / 3.0;
    // Ending task-spooler's server would leave its tasks behind.
    if rival == 1 {
        rivals.run(rival, "AWAIT")?;
    }
    Ok([memory / SLEEPERS as f64, wake_ups])
}

pub fn capture() -> Result<Vec<Figure>> {
    let (daemon, flood) = (Daemon::start("task_bytes = \"1GiB\"")?, "head -c 512M /dev/zero");
    let mut api = daemon.connect()?;
    let mut seconds = |rival| {
        let file = tempfile::NamedTempFile::new()?;
        let took = millis(|| match rival {
            0 => api.start(json!({"command": flood})).and_then(|task| api.await_success(&task)),
            _ => run(shell(&format!("{flood} >>\"$0\"")).arg(file.path())),
        });
        api.post("/v1/clean", json!({}))?;
        Ok(took? / 1e3)
    };
    let in_turns = duel(7, &mut seconds)?;
    // A virtual machine may give free memory back to its host, and pay to touch it again.
    let repeated = duel(7, |rival| seconds(rival).and_then(|_| seconds(rival)))?;
    Ok(vec![
        Figure::against("capture 512 MiB, s", in_turns, "straight to a file", 1.25),
        Figure::against("the same, into memory that each has just used, s", repeated, "straight to a file", 1.25),
    ])
}
