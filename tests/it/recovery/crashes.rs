//! A seeded, mixed load while the daemon is killed again and again.
//!
//! `TASKWARD_LONG_TESTS=1` makes it 1,000 kills, `TASKWARD_KILLS` any number, and `TASKWARD_SEED` picks another load.

use std::collections::VecDeque;
use std::time::Duration;
use std::{env, fs, thread};

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::{Home, Pids, Run, eventually};

const POINTS: [&str; 12] = [
    "recorded",
    "bound",
    "forked",
    "spec-sent",
    "greeted",
    "handed-back",
    "stop-recorded",
    "cause-recorded",
    "log-cut",
    "finished",
    "settled",
    "released",
];

struct Job {
    request: Value,
    id: Option<String>,
    status: &'static str,
    exit_code: Option<i32>,
    log: Option<String>,
    /// An attached start whose reply was lost, which may rightly have been cancelled.
    maybe_unknown: bool,
}

enum Step {
    Start(usize),
    Stop(usize),
}

struct Load<'a> {
    home: &'a Home,
    pids: Pids,
    jobs: Vec<Job>,
    /// What has not been answered yet. It is sent again to each new daemon.
    steps: VecDeque<Step>,
}

impl Load<'_> {
    fn add(&mut self, random: &mut Rng) {
        let (number, last, code) = (self.jobs.len(), random.u32(1..150_000), random.i32(0..4));
        let escaping = format!("(setsid sleep 600 & {}); sleep 600", self.pids.publish("$!"));
        let mut request = json!({"cwd": self.home.dir(), "queue": true, "idempotency_key": number.to_string()});
        let (line, status, exit_code, log) = match random.u8(0..10) {
            0..5 => {
                let line = format!(
                    "seq {last}; sleep 0.0{}; seq {} {} >&2; exit {code}",
                    random.u8(0..10),
                    last + 1,
                    last + 9
                );
                (line, if code == 0 { "succeeded" } else { "failed" }, Some(code), Some(numbers(1, last + 9)))
            }
            5..7 => {
                request["task_bytes"] = last.into();
                ("seq inf".into(), "output_limit", None, Some(numbers(1, last)[..last as usize].into()))
            }
            7 => {
                request["timeout_secs"] = 1.into();
                (escaping, "timed_out", None, None)
            }
            _ => {
                request["grace_secs"] = 0.into();
                (format!("trap '' TERM; {escaping}"), "cancelled", None, None)
            }
        };
        request["command"] = format!("echo {number} >>runs; {}; {line}", self.pids.publish("$PPID")).into();
        if random.u8(0..4) == 0 {
            request["wait_secs"] = 0.into();
        }
        self.jobs.push(Job { request, id: None, status, exit_code, log, maybe_unknown: false });
        self.steps.push_back(Step::Start(number));
    }

    /// Returns false if the daemon died before every step was answered.
    fn send(&mut self) -> bool {
        while let Some(step) = self.steps.front() {
            match *step {
                Step::Start(number) => {
                    let job = &mut self.jobs[number];
                    let Some(task) = try_post(self.home, "/v1/tasks", &job.request) else {
                        job.maybe_unknown = job.request.get("wait_secs").is_some();
                        return false;
                    };
                    job.id = task["id"].as_str().map(str::to_owned);
                    self.steps.extend((job.status == "cancelled").then_some(Step::Stop(number)));
                }
                Step::Stop(number) => {
                    let path = format!("/v1/tasks/{}/stop", self.jobs[number].id.as_ref().unwrap());
                    if try_post(self.home, &path, &json!({})).is_none() {
                        return false;
                    }
                }
            }
            self.steps.pop_front();
        }
        true
    }

    fn check(&self, number: usize, runs: &[&str]) {
        let job = &self.jobs[number];
        let task = self.home.http().result(job.id.as_ref().unwrap());
        let log = fs::read_to_string(task["log_path"].as_str().unwrap()).unwrap();
        assert_eq!(task["bytes"], log.len(), "{task}");
        let times_run = runs.iter().filter(|line| **line == number.to_string()).count();
        assert!(times_run <= 1, "ran {times_run} times: {task}");
        if job.maybe_unknown && task["status"] == "cancelled" {
            return;
        }
        assert_eq!(task["status"], job.status, "{task}");
        assert!(job.exit_code.is_none_or(|code| task["exit_code"] == code), "{task}");
        assert!(job.log.as_ref().is_none_or(|expected| *expected == log), "its log differs: {task}");
    }
}

#[test]
fn every_accepted_task_ends_once_with_its_true_status_and_exactly_its_bytes() {
    let usual = if env::var_os("TASKWARD_LONG_TESTS").is_some() { 1000 } else { 40 };
    let kills = env::var("TASKWARD_KILLS").map_or(usual, |kills| kills.parse().unwrap());
    let mut random = Rng::with_seed(env::var("TASKWARD_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let home = Home::with_config("[limits]\nsession_slots = 6\nsession_bytes = \"8GiB\"");
    let mut load = Load { home: &home, pids: home.pids(), jobs: Vec::new(), steps: VecDeque::new() };

    for _ in 0..kills {
        let point = random.bool().then(|| POINTS[random.usize(..POINTS.len())]);
        // The moment of the kill is part of the load: nothing is being waited for.
        let lifetime = Duration::from_micros(if point.is_some() { 250_000 } else { random.u64(..100_000) });
        let daemon = home.command(&["serve"]).env("TASKWARD_CRASH_AT", point.unwrap_or("no point")).begin();
        let process = &daemon.process;
        eventually("it listens or is dead", || home.daemon_pid() == Some(process.pid) || !process.is_alive());
        while load.steps.len() < 3 {
            load.add(&mut random);
        }
        thread::scope(|scope| {
            scope.spawn(|| {
                thread::sleep(lifetime);
                process.signal(Signal::KILL);
            });
            load.send();
        });
        assert_eq!(daemon.finish().code, -9, "it must die of nothing but the kill");
    }

    home.serve();
    assert!(load.send());
    let ids: Vec<String> = load.jobs.iter().map(|job| job.id.clone().unwrap()).collect();
    ids.iter().for_each(|id| drop(home.http().result(id)));
    let runs = fs::read_to_string(home.dir().join("runs")).unwrap();
    let runs: Vec<&str> = runs.lines().collect();
    (0..ids.len()).for_each(|number| load.check(number, &runs));

    let mut finished = completions(&home);
    assert_eq!(home.http().get("/v1/tasks").json(200)["total"], finished.len());
    finished.sort_unstable();
    assert!(
        finished.windows(2).all(|pair| pair[0] != pair[1]) && ids.iter().all(|id| finished.binary_search(id).is_ok())
    );
    eventually("no keeper and no process of a task is left", || load.pids.alive().is_empty());
    println!("{kills} kills, {} tasks", ids.len());
}
