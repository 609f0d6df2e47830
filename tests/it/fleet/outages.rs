//! NATS is down, hangs, or has lost what it stored.

use rustix::process::Signal;
use serde_json::json;

use super::*;

#[test]
fn with_nats_down_local_tasks_go_on_a_submission_is_refused_and_results_follow_its_return() {
    let Some(mut nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", ONE_SLOT));
    let (gate, runs) = (laptop.gate(), RunLog::new(&laptop));
    let task = running(&laptop, &format!("{}; exit 6", gate.wait()));
    let keyed = ["--pool", "build", "--idempotency-key", "once"];
    let (queued, stopped) =
        (laptop.start_with(&keyed, &runs.add("queued")), laptop.start_with(POOL, &runs.add("stopped")));
    worker.run(&["fleet", "drain"]).ok();
    nats.kill();
    await_metric(&laptop, "connected", 0);

    let refusal =
        laptop.http().post("/v1/tasks", json!({"command": "true", "pool": "build"})).error(503, "unreachable");
    assert!(refusal.contains(&nats.url()) && refusal.contains("was not submitted"), "{refusal}");
    assert_eq!(laptop.start_with(&keyed, &runs.add("queued")), queued);
    assert_eq!(all_tasks(&laptop).len(), 3);
    laptop.crash();
    assert_says(&laptop.run(&["stop", &stopped]).exits(125).stderr, "will be carried out");
    gate.release();
    for home in [&laptop, &worker] {
        assert_eq!(home.run(&["run", "--wait", "--", "echo local"]).ok(), "local\n");
    }

    nats.launch();
    assert_eq!([&task, &stopped].map(|task| laptop.wait(task)), [6, 123]);
    await_metric(&worker, "connected", 1);
    worker.run(&["fleet", "drain", "--undo"]).ok();
    assert_eq!(laptop.wait(&queued), 0);
    assert_eq!(runs.lines(), ["queued"]);
}

#[test]
fn a_submission_to_a_server_that_hangs_is_refused_and_does_not_run_when_it_wakes() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    nats.signal(Signal::STOP);
    let refusal = laptop.run(&["run", "--pool", "build", "--", "true"]);
    nats.signal(Signal::CONT);
    assert_says(&refusal.exits(125).stderr, "was not submitted");
    assert_eq!(laptop.wait(&laptop.start_with(POOL, "true")), 0);
    assert_eq!((all_tasks(&laptop).len(), all_tasks(&worker).len()), (1, 1));
}

#[test]
fn a_submission_that_nats_does_not_confirm_is_accepted_with_a_hint_and_runs_once_it_can() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let runs = RunLog::new(&laptop);
    nats.delete_stream("TASKWARD_WORK");
    let accepted = laptop.run(&["run", "--pool", "build", "--", &runs.add("first")]).exits(0);
    assert_says(&accepted.stderr, "NATS has not confirmed");
    let _worker = node(&nats, "one", WORKER);
    assert_eq!(laptop.wait(accepted.stdout.trim()), 0);

    nats.delete_stream("KV_taskward_claims");
    assert_eq!(laptop.wait(&laptop.start_with(POOL, &runs.add("second"))), 0);
    assert_eq!(runs.lines(), ["first", "second"]);
}

#[test]
fn messages_to_a_node_are_kept_when_its_consumer_is_removed() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let task = laptop.start_with(POOL, "exit 6");
    laptop.run(&["shutdown"]).ok();
    let worker = node(&nats, "one", WORKER);
    eventually("its start and end are in the mail stream", || nats.messages("TASKWARD_MAIL").len() == 2);
    worker.run(&["shutdown"]).ok();
    nats.delete_consumer("TASKWARD_MAIL", "laptop");
    assert_eq!(laptop.wait(&task), 6);
}

#[test]
fn when_nats_loses_its_store_a_running_task_keeps_its_result_and_a_queued_one_is_lost() {
    let Some(mut nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", ONE_SLOT));
    let gate = laptop.gate();
    let (task, queued) = (running(&laptop, &format!("{}; exit 6", gate.wait())), laptop.start_with(POOL, "true"));
    nats.kill();
    fs::remove_dir_all(nats.dir().join("jetstream")).unwrap();
    nats.launch();
    gate.release();
    assert_eq!(laptop.wait(&task), 6);
    assert_says(await_field(&laptop, &queued, "status", "lost")["reason"].as_str().unwrap(), "gone from NATS");
    assert_eq!(laptop.wait(&laptop.start_with(POOL, "true")), 0);
}

#[test]
fn a_result_whose_message_is_lost_is_fetched_from_its_node() {
    let Some(mut nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", WORKER));
    let gate = laptop.gate();
    let task = running(&laptop, &format!("{}; echo the end; exit 6", gate.wait()));
    laptop.run(&["shutdown"]).ok();
    gate.release();
    eventually("the result is in the mail stream", || !nats.messages("TASKWARD_MAIL").is_empty());
    worker.run(&["shutdown"]).ok();
    nats.kill();
    fs::remove_dir_all(nats.dir().join("jetstream")).unwrap();
    nats.launch();
    join(&worker);
    assert_says(&laptop.run(&["wait", "--json", &task]).exits(6).stdout, "the end");
}

#[test]
fn a_daemon_that_has_left_its_fleet_keeps_its_pooled_tasks_until_they_are_stopped() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let task = laptop.start_with(POOL, "true");
    laptop.run(&["shutdown"]).ok();
    laptop.configure("");
    laptop.serve();
    await_field(&laptop, &task, "unreachable", true);
    assert_says(&laptop.run(&["stop", &task]).ok(), "lost");
}
