//! NATS comes back from a crash with only a part of what it had stored.

use serde_json::json;

use super::access::{manual_config, serve_with, with_password};
use super::*;

const WORK: &str = "TASKWARD_WORK";

/// Kills the server and starts it without the messages of one stream. Returns when `laptop` has joined again.
pub fn restart_without_messages(nats: &mut Nats, stream: &str, laptop: &Home) {
    nats.kill();
    await_metric(laptop, "connected", 0);
    fs::remove_dir_all(nats.stream_folder(stream).join("msgs")).unwrap();
    nats.launch();
    await_metric(laptop, "connected", 1);
}

/// Runs five tasks one after another, which moves the consumers of both streams ahead.
pub fn run_five(laptop: &Home, nats: &Nats) {
    for _ in 0..5 {
        assert_eq!(laptop.wait(&laptop.start_with(POOL, "true")), 0);
    }
    nats.await_consumer_on_disk(WORK, "build", 5);
}

/// Submits tasks that each add their number to `runs`.
pub fn submit(laptop: &Home, runs: &RunLog, count: usize) -> Vec<String> {
    (0..count).map(|number| laptop.start_with(POOL, &runs.add(&number.to_string()))).collect()
}

#[track_caller]
pub fn assert_each_runs_once(laptop: &Home, runs: &RunLog, tasks: &[String]) {
    for task in tasks {
        await_field(laptop, task, "status", "succeeded");
    }
    let mut lines: Vec<usize> = runs.lines().iter().map(|line| line.parse().unwrap()).collect();
    lines.sort_unstable();
    assert_eq!(lines, (0..tasks.len()).collect::<Vec<_>>());
}

/// A laptop and a worker on a server with these permissions, just after the work stream has lost its messages.
fn with_permissions_after_a_loss(nats: &mut Nats, config: &str) -> [Home; 2] {
    serve_with(nats, config);
    let worker = with_password(nats, "one", "worker", "for-workers", WORKER);
    let laptop = with_password(nats, "laptop", "laptop", "for-laptop", SHORT_SILENCE);
    [&worker, &laptop].into_iter().for_each(join);
    run_five(&laptop, nats);
    restart_without_messages(nats, WORK, &laptop);
    [laptop, worker]
}

#[test]
fn requests_run_once_when_the_work_stream_has_fallen_behind_its_consumer() {
    let Some(mut nats) = Nats::stopped() else { return };
    let [laptop, _worker] = with_permissions_after_a_loss(&mut nats, manual_config());
    let runs = RunLog::new(&laptop);
    assert_each_runs_once(&laptop, &runs, &submit(&laptop, &runs, 8));
}

#[test]
fn requests_that_a_consumer_skips_are_lost_if_no_node_may_replace_it() {
    let Some(mut nats) = Nats::stopped() else { return };
    let config = manual_config().replace("CONSUMER.DELETE", "CONSUMER.NOTHING");
    let [laptop, worker] = with_permissions_after_a_loss(&mut nats, &config);
    let runs = RunLog::new(&laptop);
    let tasks = submit(&laptop, &runs, 8);
    for task in &tasks[..5] {
        assert_says(await_field(&laptop, task, "status", "lost")["reason"].as_str().unwrap(), "skipped its request");
    }
    assert_says(&worker.served_stderr(), "the consumer build of TASKWARD_WORK skips messages, and must be deleted");
    for task in &tasks[5..] {
        await_field(&laptop, task, "status", "succeeded");
    }
    assert_eq!(runs.lines().len(), 3);
}

#[test]
fn requests_that_were_skipped_while_no_node_was_up_run_once_the_stream_has_caught_up() {
    let Some(mut nats) = Nats::start() else { return };
    // This laptop does not check its tasks during the test, so only the worker can find the fault.
    let (laptop, worker) = (node(&nats, "laptop", "silence = '1h'"), node(&nats, "one", WORKER));
    run_five(&laptop, &nats);
    worker.run(&["shutdown"]).ok();
    restart_without_messages(&mut nats, WORK, &laptop);
    let runs = RunLog::new(&laptop);
    let tasks = submit(&laptop, &runs, 8);
    join(&worker);
    assert_each_runs_once(&laptop, &runs, &tasks);
}

#[test]
fn skipped_requests_run_or_are_lost_when_later_ones_have_overtaken_them() {
    let Some(mut nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", "silence = '1h'"), node(&nats, "one", WORKER));
    run_five(&laptop, &nats);
    worker.run(&["shutdown"]).ok();
    restart_without_messages(&mut nats, WORK, &laptop);
    let runs = RunLog::new(&laptop);
    let tasks = submit(&laptop, &runs, 8);
    // As a worker that does not check its consumer would.
    nats.acknowledge_next(WORK, "build", 3);
    laptop.run(&["shutdown"]).ok();
    laptop.configure(fs::read_to_string(laptop.root().join("config.toml")).unwrap().replace("'1h'", "'1s'"));
    [&worker, &laptop].into_iter().for_each(join);

    let mut succeeded = Vec::new();
    for (number, task) in tasks.iter().enumerate() {
        match laptop.http().result(task)["status"].as_str().unwrap() {
            "succeeded" => succeeded.push(number.to_string()),
            status => assert_eq!(status, "lost"),
        }
    }
    let mut ran = runs.lines();
    ran.sort_unstable();
    assert!(ran == succeeded && ran.len() >= 4, "{ran:?} ran, and {succeeded:?} succeeded");
}

#[test]
fn results_arrive_when_the_mail_stream_has_fallen_behind_its_consumer() {
    let Some(mut nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", "silence = '1h'"), node(&nats, "one", WORKER));
    run_five(&laptop, &nats);
    nats.await_consumer_on_disk("TASKWARD_MAIL", "laptop", 10);
    restart_without_messages(&mut nats, "TASKWARD_MAIL", &laptop);
    let runs = RunLog::new(&laptop);
    assert_each_runs_once(&laptop, &runs, &submit(&laptop, &runs, 8));
}

#[test]
fn a_request_that_nats_dropped_is_lost_even_if_its_submitter_always_has_others_in_the_queue() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", SHORT_SILENCE), node(&nats, "one", ONE_SLOT));
    let gate = laptop.gate();
    running(&laptop, &gate.wait());
    let dropped = laptop.start_with(POOL, "true");
    let next = laptop.start_with(POOL, &gate.wait());
    // The submitter must have checked the queue before the last request joins it, and a round counts before it checks.
    await_metric(&laptop, "tasks{state=\"queued\"}", 2);
    laptop.start_with(&["--pool", "other"], "true");
    await_metric(&laptop, "tasks{state=\"queued\"}", 3);
    let last = laptop.start_with(POOL, "true");
    let is_dropped = |message: &[u8]| serde_json::from_slice::<Value>(message).unwrap()["task"] == json!(dropped);
    nats.delete_message(WORK, nats.messages(WORK).iter().find(|message| is_dropped(&message.payload)).unwrap());
    gate.release();
    await_field(&laptop, &next, "status", "running");

    assert_says(await_field(&laptop, &dropped, "status", "lost")["reason"].as_str().unwrap(), "lost or skipped");
    gate.release();
    assert_eq!(laptop.wait(&last), 0);
}

#[test]
fn a_request_whose_claim_is_lost_is_stopped_on_any_node_that_takes_it_again() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let [withdrawn, taken] = [(); 2].map(|()| laptop.start_with(POOL, "sleep 600"));
    let copies = nats.messages(WORK);
    laptop.run(&["stop", &withdrawn]).ok();
    let first = node(&nats, "one", WORKER);
    await_field(&laptop, &taken, "status", "running");
    first.run(&["fleet", "drain"]).ok();

    nats.delete_stream("KV_taskward_claims");
    let second = node(&nats, "two", WORKER);
    copies.into_iter().for_each(|copy| nats.publish(&copy.subject, copy.payload));
    eventually("both copies are stopped", || {
        all_tasks(&second).iter().filter(|task| task["status"] == "cancelled").count() == 2
    });
    let task = task_json(&laptop, &taken);
    assert_eq!(json!([task["status"], task["node"]]), json!(["running", "one"]));
}
