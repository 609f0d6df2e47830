//! Measures `dist/taskward` against its targets, and exits 1 if one is missed. See docs/performance.md.
//!
//! ```sh
//! packaging/build
//! cargo bench --bench speed -- [--quick] [NAME…]
//! ```
//!
//! A name such as `stalls` picks every row that begins with `stalls/`. `TASKWARD_BIN` names another program to measure.
//! `--quick` uses a twentieth of the tasks and rounds, to check that the rows work. `TASKWARD_BENCH_TASKS` replaces the
//! 10,000 tasks of `scale`, for a machine whose limit on descriptors is too low for them.
//!
//! Only `library` measures code in this harness. For the other rows, `cargo bench --profile dev` saves a slow build.

mod daemon;
mod errors;
mod fleet;
#[path = "../../tests/it/support/hanging_folder.rs"]
mod hanging_folder;
mod history;
mod http;
mod latency;
mod limits;
mod measure;
mod nats;
mod process;
mod race;
mod rate;
mod records;
mod scale;
mod search;
mod space;
mod stalls;

use std::process::ExitCode;

use anyhow::{Result, ensure};
use measure::Figure;

type Benchmark = fn() -> Result<Vec<Figure>>;

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("race", race::against_task_spooler),
    ("capture", race::capture),
    ("portable/capture", race::portable_capture),
    ("search", search::against_ripgrep),
    ("library", rate::library),
    ("http", rate::http),
    ("history", history::calls),
    ("tail", latency::tail),
    ("flood", latency::flood),
    ("inbox", latency::inbox),
    ("errors", errors::errors),
    ("fleet", fleet::fleet),
    ("limits/overshoot", limits::overshoot),
    ("limits/cost", limits::cost_when_quiet),
    ("scale/adoption", scale::adoption),
    ("scale/stop", scale::stop),
    ("scale/stop-ignoring-term", scale::stop_ignoring_term),
    ("space/tasks", space::memory_after_tasks),
    ("space/bodies", space::memory_for_unfinished_bodies),
    ("space/clean", space::store_after_clean),
    ("stalls/fork-server", stalls::launches::paused_fork_server),
    ("stalls/folder", stalls::launches::hanging_folder),
    ("stalls/queued-folder", stalls::launches::hanging_folder_of_queued_task),
    ("stalls/stop", stalls::processes::mass_stop),
    ("stalls/stop-ignoring-term", stalls::processes::mass_stop_ignoring_term),
    ("stalls/keeper", stalls::processes::paused_keeper),
    ("stalls/restart", stalls::processes::restart_during_wait),
    ("stalls/store-lock", stalls::storage::locked_store),
    ("stalls/close-session", stalls::storage::close_large_session),
    ("stalls/list-untold", stalls::storage::list_untold),
    ("stalls/clean", stalls::storage::clean),
    ("stalls/log-is-folder", stalls::storage::log_replaced_by_folder),
    ("stalls/descriptors-adoption", stalls::limits::adoption_with_few_descriptors),
    ("stalls/descriptors-starts", stalls::limits::attached_starts_with_few_descriptors),
    ("stalls/descriptors-waits", stalls::limits::waits_with_few_descriptors),
    ("stalls/pipes", stalls::limits::many_busy_pipes),
    ("stalls/bodies", stalls::limits::unfinished_bodies),
    ("stalls/costly-patterns", stalls::patterns::costly_patterns),
    ("stalls/slow-watch", stalls::patterns::slow_watch),
    ("stalls/nats", stalls::fleet::lost_work_stream),
];

fn main() -> Result<ExitCode> {
    taskward::use_keeper();
    let picks: Vec<String> =
        std::env::args().skip(1).filter(|word| !["--bench", measure::QUICK_FLAG].contains(&&**word)).collect();
    let is_picked =
        |name: &str, pick: &str| name == pick || name.split_once('/').is_some_and(|(group, _)| group == pick);
    for pick in &picks {
        let names = || BENCHMARKS.iter().map(|(name, _)| *name);
        let all = names().collect::<Vec<_>>().join(", ");
        ensure!(names().any(|name| is_picked(name, pick)), "there is no benchmark {pick:?}; the names are {all}");
    }
    let program = daemon::program();
    ensure!(program.is_file(), "{} is missing: run packaging/build, or set TASKWARD_BIN", program.display());

    let mut all_met = true;
    for (name, benchmark) in BENCHMARKS {
        if !picks.is_empty() && !picks.iter().any(|pick| is_picked(name, pick)) {
            continue;
        }
        match benchmark() {
            Ok(figures) => {
                figures.iter().for_each(|figure| println!("{name:27} {figure}"));
                all_met &= figures.iter().all(Figure::is_met);
            }
            Err(error) => {
                println!("{name:27} FAILED: {error:#}");
                all_met = false;
            }
        }
    }
    Ok(if all_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
