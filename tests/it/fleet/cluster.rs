//! A three-server cluster, while workers, the submitter and a server are killed and started again.
//!
//! `TASKWARD_LONG_TESTS=1` makes it 1,000 tasks, and `TASKWARD_SEED` picks other moments.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::*;
use crate::support::{HANG, Process};

/// How far submissions may run ahead of runs. The limit makes the kills hit tasks in every state.
const MOST_AHEAD: usize = 60;

/// Any command starts the next daemon, and those that are waiting race to.
fn crash_and_restart(home: &Home) {
    let daemon = Process::open(eventually_some("there is a daemon", || home.daemon_pid()));
    daemon.signal(rustix::process::Signal::KILL);
    daemon.wait_gone();
    home.run(&["list"]).ok();
}

#[test]
fn every_task_runs_once_and_gives_one_notice() {
    let (tasks, tasks_per_kill) = if std::env::var_os("TASKWARD_LONG_TESTS").is_some() { (1000, 25) } else { (40, 4) };
    let Some(mut servers) = Nats::cluster() else { return };
    let node = |name: &str, rest: &str| configured(&servers.each_ref(), name, rest);
    let laptop = node("laptop", "[[delivery]]\nname = 'file'\nkind = 'command'\ncommand = 'cat >>told'");
    let workers = ["one", "two", "three"].map(|name| node(name, "pools = ['build']\n[limits]\nslots = 4"));
    workers.iter().chain([&laptop]).for_each(join);
    let mut random = fastrand::Rng::with_seed(std::env::var("TASKWARD_SEED").map_or(8, |seed| seed.parse().unwrap()));
    let (runs, began, has_failed) = (RunLog::new(&laptop), Instant::now(), AtomicBool::new(false));
    let (ids, mut kills) = (Mutex::new(Vec::new()), BTreeMap::<&str, u32>::new());

    let submit = |number: usize| {
        eventually("the workers keep up", || {
            has_failed.load(Ordering::Relaxed) || runs.lines().len() + MOST_AHEAD > number
        });
        let line = format!("sleep 0.{:02}; {}", number % 30, runs.add(&number.to_string()));
        // A refusal has no effect, so the same line is simply submitted again, as a new task.
        eventually_some("a submission is accepted", || {
            let ran = laptop.run(&["run", "--pool", "build", "--", &line]);
            assert!(ran.code == 0 || ran.stderr.contains("was not submitted"), "{ran:?}");
            (ran.code == 0).then(|| ran.stdout.trim().to_owned())
        })
    };
    thread::scope(|scope| {
        let submitting = scope.spawn(|| {
            for number in (0..tasks).take_while(|_| !has_failed.load(Ordering::Relaxed)) {
                let id = submit(number);
                ids.lock().unwrap().push(id);
            }
        });
        let _stop_submitting = SetOnDrop(&has_failed);
        let mut down: Option<usize> = None;
        for round in 1..tasks / tasks_per_kill {
            let due = round * tasks_per_kill - random.usize(..tasks_per_kill);
            while ids.lock().unwrap().len() < due {
                assert!(!submitting.is_finished());
                thread::sleep(Duration::from_millis(random.u64(1..20)));
            }
            let victim = match (round % 10, down) {
                (3, None) => {
                    servers[*down.insert(round / 10 % 3)].kill();
                    "a server"
                }
                (7, Some(server)) => {
                    servers[server].launch();
                    down = None;
                    continue;
                }
                _ if random.u8(..3) == 0 => {
                    crash_and_restart(&laptop);
                    "the submitter"
                }
                _ => {
                    crash_and_restart(&workers[random.usize(..workers.len())]);
                    "a worker"
                }
            };
            *kills.entry(victim).or_default() += 1;
        }
        submitting.join().unwrap();
    });

    let mut ids = ids.into_inner().unwrap();
    let told = || fs::read_to_string(laptop.root().join("told")).unwrap_or_default();
    for id in &ids {
        let result = laptop.http().post(
            &format!("/v1/tasks/{id}/wait"),
            serde_json::json!({"consume": false, "timeout_secs": HANG.as_secs() - 5}),
        );
        assert_eq!(result.json(200)["status"], "succeeded", "{}", result.text());
    }
    let mut lines: Vec<usize> = runs.lines().iter().map(|line| line.parse().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, (0..tasks).collect::<Vec<_>>());
    assert_eq!(workers.iter().map(|worker| all_tasks(worker).len()).sum::<usize>(), tasks);

    let inbox = laptop.http().get("/v1/sessions/default/inbox").json(200);
    assert_eq!(inbox["notices"].as_array().unwrap().len() as u64 + inbox["folded"].as_u64().unwrap(), tasks as u64);
    eventually("all are pushed", || {
        told().contains(ids.last().unwrap())
            && laptop.http().get("/v1/deliveries").json(200)["deliveries"][0]["backlog"] == 0
    });
    // A push may be repeated, but only as the same event.
    let events = told()
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .map(|event| (event["id"].to_string(), event["task"]["id"].as_str().unwrap().to_owned()))
        .collect::<BTreeMap<_, _>>();
    let mut noticed: Vec<String> = events.into_values().collect();
    noticed.sort_unstable();
    ids.sort_unstable();
    assert_eq!(noticed, ids);
    println!("{tasks} tasks in {:.0?}, through these kills: {kills:?}", began.elapsed());
}

/// Sets its flag when it is dropped, by a panic too.
struct SetOnDrop<'a>(&'a AtomicBool);

impl Drop for SetOnDrop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}
