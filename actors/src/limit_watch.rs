//! Holding a task to its limits of memory and processes, by sampling. A supervisor does this, or else the keeper.

use std::time::Duration;

use crate::model::{Cause, CauseKind, ProcessId, Size, TaskConfig, text};
use crate::os::resources::{self, ProcessUse};

/// Pauses are this times a power of two, so that the samples of many tasks fall together.
const SHORTEST_PAUSE: Duration = Duration::from_micros(31_250);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Processes can multiply at any speed, so a task that is at work is counted this often.
const PAUSE_FOR_PROCESSES: Duration = Duration::from_millis(250);
/// The next sample comes before growth at this rate could reach the limit.
const FAST_GROWTH_PER_SEC: f64 = (1 << 30) as f64;

pub struct LimitWatch {
    memory: Option<Size>,
    max_processes: Option<u32>,
    /// The last sample, with resident sizes.
    last: Vec<ProcessUse>,
    pause: Duration,
    was_over: bool,
}

impl LimitWatch {
    /// `None` for a task that has no such limit.
    pub fn of(config: &TaskConfig) -> Option<Self> {
        let TaskConfig { memory, max_processes, .. } = *config;
        let watch = Self { memory, max_processes, last: Vec::new(), pause: SHORTEST_PAUSE, was_over: false };
        (memory.is_some() || max_processes.is_some()).then_some(watch)
    }

    /// The time until the next sample.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// Whether the task has long been idle, and none of its known processes has run, grown or ended since.
    pub fn is_still_idle(&self) -> bool {
        let known: Vec<ProcessId> = self.last.iter().map(|process| process.id).collect();
        self.pause == LONGEST_PAUSE && resources::read(&known) == self.last
    }

    /// Reads what the task's processes use now, which may block. Returns the reason to stop it, if there is one.
    pub fn sample(&mut self, members: &[ProcessId]) -> Option<Cause> {
        self.judge(resources::read(members), resources::count_shared_pages_once)
    }

    fn judge(&mut self, mut processes: Vec<ProcessUse>, count_shared_once: fn(&mut [ProcessUse])) -> Option<Cause> {
        if processes == self.last && !self.was_over {
            self.pause = LONGEST_PAUSE.min(self.pause * 2);
            return None;
        }
        self.last.clone_from(&processes);
        if let Some(limit) = self.max_processes.filter(|&limit| processes.len() > limit as usize) {
            return Some(too_many(&processes, limit));
        }
        self.pause = if self.max_processes.is_some() { PAUSE_FOR_PROCESSES } else { LONGEST_PAUSE };
        let limit = self.memory?;
        // Resident sizes are cheap to read, and can only be too high.
        if total(&processes) > limit {
            count_shared_once(&mut processes);
        }
        let used = total(&processes);
        let time_to_limit = Duration::from_secs_f64(limit.0.saturating_sub(used.0) as f64 / FAST_GROWTH_PER_SEC);
        while self.pause > time_to_limit.max(SHORTEST_PAUSE) {
            self.pause /= 2;
        }
        // Twice in a row, as a child that has yet to exec can show all of its parent's memory as its own.
        let is_confirmed = std::mem::replace(&mut self.was_over, used > limit) && used > limit;
        is_confirmed.then(|| too_large(&processes, limit))
    }
}

fn total(processes: &[ProcessUse]) -> Size {
    Size(processes.iter().map(|process| process.memory_bytes).sum())
}

fn too_large(processes: &[ProcessUse], limit: Size) -> Cause {
    let largest = processes.iter().max_by_key(|process| process.memory_bytes);
    let largest = largest.map(|it| format!("; the largest program was {}, with {}", name(it), Size(it.memory_bytes)));
    let reason =
        format!("used {} of memory, past its limit of {limit}{}", total(processes), largest.unwrap_or_default());
    Cause::new(CauseKind::MemoryLimit, reason)
}

fn too_many(processes: &[ProcessUse], limit: u32) -> Cause {
    let mut programs: Vec<String> = processes.iter().map(name).collect();
    programs.sort_unstable();
    let commonest = programs.chunk_by(PartialEq::eq).max_by_key(|same| same.len());
    let commonest = commonest.map(|same| format!("; {} of them ran {}", same.len(), same[0])).unwrap_or_default();
    Cause::new(
        CauseKind::ProcessLimit,
        format!("had {} processes, past its limit of {limit}{commonest}", processes.len()),
    )
}

fn name(process: &ProcessUse) -> String {
    text::one_line(&process.program, 64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn watch() -> LimitWatch {
        let memory = Some(Size(1024 * MIB));
        LimitWatch { memory, max_processes: None, last: Vec::new(), pause: SHORTEST_PAUSE, was_over: false }
    }

    fn using(mib: u64) -> Vec<ProcessUse> {
        let id = ProcessId { pid: 7, start_ticks: 1 };
        vec![ProcessUse { id, program: "hog".into(), cpu_secs: 0.0, memory_bytes: mib * MIB }]
    }

    #[test]
    fn samples_come_more_often_near_the_limit_and_less_often_while_nothing_changes() {
        let mut watch = watch();
        let pauses = [0, 600, 1000, 1000, 1000, 1001].map(|mib| {
            assert_eq!(watch.judge(using(mib), |_| {}), None);
            watch.pause().as_millis()
        });
        assert_eq!(pauses, [1000, 250, 31, 62, 125, 31]);
    }

    #[test]
    fn one_sample_past_the_limit_is_not_enough_and_two_are() {
        let mut watch = watch();
        let verdicts = [2000, 100, 1100, 1100].map(|mib| watch.judge(using(mib), |_| {}).map(|cause| cause.reason));
        let reason = "used 1.1 GiB of memory, past its limit of 1.0 GiB; the largest program was hog, with 1.1 GiB";
        assert_eq!(verdicts, [None, None, None, Some(reason.into())]);
    }
}
