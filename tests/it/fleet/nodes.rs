//! Nodes that are silent, drained or forgotten.

use rustix::process::Signal;
use serde_json::json;

use super::*;
use crate::support::Process;

fn states(home: &Home) -> Vec<String> {
    let table = home.run(&["fleet", "nodes"]).ok();
    table.lines().skip(1).map(|line| line.split_whitespace().take(2).collect::<Vec<_>>().join(" ")).collect()
}

#[test]
fn a_silent_nodes_tasks_stay_running_and_on_its_return_get_their_true_result_or_their_stop() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", WORKER));
    let (gate, pids) = (laptop.gate(), laptop.pids());
    let ending = running(&laptop, &format!("{}; echo meanwhile; exit 5", gate.wait()));
    let stopped = running(&laptop, &format!("{}; exec sleep 600", pids.publish("$$")));
    let lasting = running(&laptop, "sleep 600");
    pids.wait_for(1);
    worker.crash();
    gate.release();
    for task in [&ending, &stopped, &lasting] {
        assert_eq!(await_field(&laptop, task, "unreachable", true)["status"], "running");
    }
    assert_eq!(states(&laptop), ["laptop up", "one silent"]);
    assert_says(&laptop.run(&["list"]).ok(), "running (unreachable)");
    await_metric(&laptop, "tasks{state=\"unreachable\"}", 3);

    assert_says(&laptop.run(&["stop", &stopped]).exits(125).stderr, "will be carried out");
    eventually("the stop is in the mail stream", || !nats.messages("TASKWARD_MAIL").is_empty());
    laptop.crash();
    assert_eq!(pids.alive().len(), 1);
    join(&worker);
    eventually("the stop is carried out", || pids.alive().is_empty());
    assert_eq!([&ending, &stopped].map(|task| laptop.wait(task)), [5, 123]);
    assert_eq!(laptop.log(&ending), "meanwhile\n");
    assert_eq!(await_field(&laptop, &lasting, "unreachable", false)["status"], "running");
    assert_eq!(task_json(&laptop, &ending)["unreachable"], false);
}

#[test]
fn a_frozen_node_is_unreachable_until_it_thaws() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", WORKER));
    let (task, daemon) = (running(&laptop, "sleep 600"), Process::open(worker.daemon_pid().unwrap()));
    daemon.signal(Signal::STOP);
    await_field(&laptop, &task, "unreachable", true);
    laptop.run(&["wait", &task, "--timeout", "0"]).exits(75);
    daemon.signal(Signal::CONT);
    await_field(&laptop, &task, "unreachable", false);
}

#[test]
fn forgetting_a_node_loses_every_submitters_tasks_on_it_and_it_stops_them_if_it_returns() {
    let Some(nats) = Nats::start() else { return };
    let submitters = [node(&nats, "laptop", ""), node(&nats, "desk", SHORT_SILENCE)];
    let (worker, laptop) = (node(&nats, "one", WORKER), &submitters[0]);
    let pids = laptop.pids();
    let tasks = submitters.each_ref().map(|home| running(home, &format!("{}; exec sleep 600", pids.publish("$$"))));
    pids.wait_for(2);
    assert_says(&laptop.run(&["fleet", "forget", "one"]).exits(125).stderr, "is up");
    assert_says(&laptop.run(&["fleet", "forget", "none"]).exits(125).stderr, "there is no node");

    worker.crash();
    assert_says(&laptop.run(&["fleet", "forget", "one"]).ok(), &tasks[0]);
    for (home, task) in submitters.iter().zip(&tasks) {
        assert_says(await_field(home, task, "status", "lost")["reason"].as_str().unwrap(), "forgotten");
    }
    assert_eq!(states(laptop), ["desk up", "laptop up"]);

    join(&worker);
    eventually("its tasks are stopped", || pids.alive().is_empty());
    assert_eq!(laptop.wait(&laptop.start_with(POOL, "true")), 0);
    assert_eq!(task_json(laptop, &tasks[0])["status"], "lost");
    assert_eq!(notices(laptop, "default").len(), 1);
    assert_eq!(states(laptop), ["desk up", "laptop up", "one up"]);
}

#[test]
fn a_drained_node_finishes_its_tasks_and_takes_no_more_until_that_is_undone() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let gate = laptop.gate();
    let task = running(&laptop, &gate.wait());
    let drained = worker.run(&["fleet", "drain", "--json"]).json();
    assert_eq!(json!([drained["name"], drained["drained"], drained["running"]]), json!(["one", true, 1]));
    let waiting = laptop.start_with(POOL, "true");
    gate.release();
    assert_eq!(laptop.wait(&task), 0);

    worker.crash();
    join(&worker);
    assert_eq!((states(&laptop), metric(&worker, "drained")), (vec!["laptop up".into(), "one drained".into()], 1));
    assert_says(&laptop.run(&["run", "--pool", "build", "--", "true"]).exits(0).stderr, "has no worker");
    assert_eq!(all_tasks(&worker).len(), 1);
    laptop.run(&["fleet", "drain", "--undo", "one"]).ok();
    assert_eq!(laptop.wait(&waiting), 0);

    worker.run(&["shutdown"]).ok();
    assert_says(&laptop.run(&["fleet", "drain", "one"]).exits(0).stderr, "when it returns");
    join(&worker);
    assert_eq!(metric(&worker, "drained"), 1);
}

#[test]
fn a_task_that_its_node_no_longer_knows_is_lost() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", WORKER));
    let task = running(&laptop, "sleep 600");
    worker.crash();
    let _reinstalled = node(&nats, "one", WORKER);
    assert_says(await_field(&laptop, &task, "status", "lost")["reason"].as_str().unwrap(), "no longer has a record");
}

#[test]
fn a_second_daemon_with_a_nodes_name_does_not_join() {
    let Some(nats) = Nats::start() else { return };
    let (first, second) = (node(&nats, "one", WORKER), configured(&[&nats], "one", WORKER));
    assert_says(&second.run(&["run", "--pool", "build", "--", "true"]).exits(125).stderr, "another daemon");
    assert_eq!(first.wait(&first.start_with(POOL, "true")), 0);
    assert!(all_tasks(&second).is_empty());
}
