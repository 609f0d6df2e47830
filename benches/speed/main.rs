//! Taskward's figures, each against its target: `cargo bench --bench speed [-- NAME…]`. See docs/performance.md.
//!
//! `TASKWARD_BIN` names another build of the program to measure. It exits 1 if a target is missed.

mod daemon;
mod fleet;
mod latency;
mod measure;
mod race;
mod rate;
mod scale;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use measure::Figure;

type Benchmark = fn() -> Result<Vec<Figure>>;

const BENCHMARKS: [(&str, Benchmark); 10] = [
    ("race", race::against_task_spooler),
    ("capture", race::capture),
    ("library", rate::library),
    ("http", rate::http),
    ("adoption", scale::adoption),
    ("history", scale::history),
    ("tail", latency::tail),
    ("flood", latency::flood),
    ("inbox", latency::inbox),
    ("fleet", fleet::fleet),
];

fn main() -> Result<ExitCode> {
    taskward::use_keeper();
    let names = BENCHMARKS.map(|(name, _)| name);
    let picked: Vec<String> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    ensure!(picked.iter().all(|name| names.contains(&&**name)), "the benchmarks are {}", names.join(", "));

    let mut all_met = true;
    for (name, benchmark) in BENCHMARKS {
        if picked.is_empty() || picked.iter().any(|pick| pick == name) {
            for figure in benchmark()? {
                println!("{name:9} {figure}");
                all_met &= figure.is_met();
            }
        }
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
