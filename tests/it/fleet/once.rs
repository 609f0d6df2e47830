//! At most one run and exactly one notice, wherever a crash comes.

use serde_json::json;

use super::*;
use crate::support::Process;

fn node_that_crashes_at(nats: &Nats, name: &str, rest: &str, point: &str) -> (Home, Process) {
    let home = configured(&[nats], name, rest);
    let daemon = home.serve_as(home.command(&["serve"]).env("TASKWARD_CRASH_AT", point));
    await_metric(&home, "connected", 1);
    (home, daemon)
}

#[test]
fn a_worker_that_is_killed_at_any_step_of_taking_a_request_runs_it_once_on_its_return() {
    for point in ["fleet-journalled", "fleet-claimed", "recorded", "fleet-started", "fleet-recorded"] {
        let Some(nats) = Nats::start() else { return };
        let (laptop, (worker, daemon)) = (node(&nats, "laptop", ""), node_that_crashes_at(&nats, "one", WORKER, point));
        let runs = RunLog::new(&laptop);
        let task = laptop.start_with(POOL, &runs.add("ran"));
        daemon.wait_gone();
        // What NATS would do by itself after ten seconds.
        let copy = nats.messages("TASKWARD_WORK").remove(0);
        nats.publish(&copy.subject, copy.payload);
        join(&worker);
        await_metric(&worker, "requests_total{outcome=\"skipped\"}", 1);
        await_field(&laptop, &task, "status", "succeeded");
        assert_eq!(
            (runs.lines().len(), all_tasks(&worker).len(), notices(&laptop, "default").len()),
            (1, 1, 1),
            "{point}"
        );
    }
}

#[test]
fn a_redelivered_request_is_run_by_nobody_else_and_a_stop_keeps_its_claimant_from_starting_it() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, (claimant, daemon)) =
        (node(&nats, "laptop", SHORT_SILENCE), node_that_crashes_at(&nats, "one", WORKER, "fleet-claimed"));
    let runs = RunLog::new(&laptop);
    let task = laptop.start_with(POOL, &runs.add("ran"));
    daemon.wait_gone();
    let other = node(&nats, "two", WORKER);
    await_metric(&other, "requests_total{outcome=\"skipped\"}", 1);
    await_field(&laptop, &task, "node", "one");
    await_field(&laptop, &task, "unreachable", true);

    laptop.run(&["stop", &task]).exits(125);
    eventually("the stop is in the mail stream", || !nats.messages("TASKWARD_MAIL").is_empty());
    join(&claimant);
    await_field(&laptop, &task, "status", "cancelled");
    assert_eq!((runs.lines().len(), all_tasks(&claimant).len(), all_tasks(&other).len()), (0, 0, 0));
}

#[test]
fn a_copy_of_a_request_does_not_run_even_after_its_node_has_removed_the_task() {
    let Some(nats) = Nats::start() else { return };
    let laptop = node(&nats, "laptop", "");
    let runs = RunLog::new(&laptop);
    let task = laptop.start_with(POOL, &runs.add("ran"));
    let copy = nats.messages("TASKWARD_WORK").remove(0);
    let worker = node(&nats, "one", WORKER);
    assert_eq!(laptop.wait(&task), 0);
    assert_eq!(worker.http().post("/v1/clean", json!({})).json(200)["removed"], 1);
    nats.publish(&copy.subject, copy.payload);
    await_metric(&worker, "requests_total{outcome=\"skipped\"}", 1);
    assert_eq!(runs.lines(), ["ran"]);
}

#[test]
fn a_claim_from_before_a_reboot_is_lost_and_not_run() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, (worker, daemon)) =
        (node(&nats, "laptop", ""), node_that_crashes_at(&nats, "one", WORKER, "fleet-claimed"));
    let task = laptop.start_with(POOL, "true");
    daemon.wait_gone();
    let journal = worker.root().join("taking.json");
    let mut taking: Value = serde_json::from_slice(&fs::read(&journal).unwrap()).unwrap();
    taking["boot_id"] = "another".into();
    fs::write(&journal, taking.to_string()).unwrap();
    join(&worker);
    assert_says(await_field(&laptop, &task, "status", "lost")["reason"].as_str().unwrap(), "rebooted");
    assert!(all_tasks(&worker).is_empty());
}

#[test]
fn a_submitter_that_is_killed_as_it_submits_or_receives_the_result_gives_one_run_and_one_notice() {
    for point in ["recorded", "fleet-sent", "finished", "settled", "fleet-letter-read"] {
        let Some(nats) = Nats::start() else { return };
        let (worker, (laptop, daemon)) =
            (node(&nats, "one", WORKER), node_that_crashes_at(&nats, "laptop", SHORT_SILENCE, point));
        let runs = RunLog::new(&laptop);
        // The command starts the next daemon itself, unless it has had its reply.
        let task = laptop.start_with(POOL, &runs.add("ran"));
        daemon.wait_gone();
        eventually("it has succeeded", || laptop.status(&task)["status"] == "succeeded");
        assert_eq!(
            (runs.lines().len(), all_tasks(&worker).len(), notices(&laptop, "default").len()),
            (1, 1, 1),
            "{point}"
        );
    }
}

#[test]
fn a_result_waits_for_its_submitter_even_when_its_node_has_gone() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let gate = laptop.gate();
    let task = running(&laptop, &format!("{}; echo the end; exit 4", gate.wait()));
    laptop.run(&["shutdown"]).ok();
    gate.release();
    worker.run(&["wait", all_tasks(&worker)[0]["id"].as_str().unwrap()]).exits(4);
    worker.run(&["shutdown"]).ok();
    let result = nats.messages("TASKWARD_MAIL").pop().unwrap();
    nats.publish(&result.subject, result.payload);

    let notice = laptop.run(&["inbox", "--wait", "60"]).ok();
    assert!(notice.contains(&task) && notice.contains("<exit-code>4<") && notice.contains("the end"), "{notice}");
    eventually("all mail is read", || nats.messages("TASKWARD_MAIL").is_empty());
    assert!(notices(&laptop, "default").is_empty());
    assert_says(&laptop.run(&["logs", &task]).exits(125).stderr, "node one does not answer");
}

#[test]
fn a_task_that_is_not_to_survive_is_stopped_when_its_submitter_ends() {
    let Some(nats) = Nats::start() else { return };
    let (laptop, _worker) = (node(&nats, "laptop", ""), node(&nats, "one", WORKER));
    let (pids, survivor) = (laptop.pids(), running(&laptop, "sleep 600"));
    let line = format!("{}; exec sleep 600", pids.publish("$$"));
    for (count, end) in [(1, &(|| drop(laptop.run(&["shutdown"]).ok())) as &dyn Fn()), (2, &|| laptop.crash())] {
        let task = laptop.start_with(&["--pool", "build", "--no-survive"], &line);
        pids.wait_for(count);
        end();
        assert_eq!(laptop.wait(&task), 123);
        pids.assert_gone();
    }
    assert_eq!(task_json(&laptop, &survivor)["status"], "running");
}
