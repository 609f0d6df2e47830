use serde_json::json;

use super::*;
use crate::mcp::host::Host;
use crate::support::BINARY;

#[test]
fn tasks_of_any_session_take_turns_in_order_whatever_the_earlier_ones_result() {
    let home = Home::with_config("[limits]\nslots = 2");
    let gate = home.gate();
    let holder =
        home.start_with(&["--lock", "db", "--session", "a"], &format!("{}; echo 1 >>order; false", gate.wait()));
    let both = home.run(&["run", "--lock", "db", "--lock", "web", "--session", "b", "--", "echo 2 >>order"]).exits(0);
    assert_says(&both.stderr, &format!("waits for the lock \"db\", behind {holder}"));
    let both = both.stdout.trim_end();
    // Its lock is free, but to take it now could starve the task ahead.
    let last = home.start_with(&["--lock", "web"], "echo 3 >>order");
    assert_eq!(home.status(both)["blocked_by"], json!({"kind": "lock", "name": "db", "tasks": [holder]}));
    assert_eq!(home.status(&last)["blocked_by"], json!({"kind": "lock", "name": "web", "tasks": [both]}));

    home.run(&["run", "--no-queue", "--wait", "--", "true"]).ok();
    assert_says(&home.http().get("/metrics").text(), "\ntaskward_tasks_waiting_for_locks 2\n");
    home.crash();
    assert_eq!(home.status(&last)["status"], "queued");
    gate.release();
    assert_eq!(home.wait(&last), 0);
    assert_eq!(read(&home, "order"), "1\n2\n3\n");
}

#[test]
fn a_lock_is_held_until_the_last_process_of_its_holder_is_gone() {
    if !crate::support::has_proc() {
        return;
    }
    let (home, file) = (Home::new(), "pid");
    let stubborn = format!("setsid bash -c 'trap \"\" TERM; echo $$ >{file}; echo up; exec sleep 600' & wait");
    let holder = home.start_with(&["--lock", "db", "--grace", "1"], &stubborn);
    // With no subreaper, it stays a zombie until init reaps it.
    let next = home.start_with(&["--lock", "db"], &format!("! grep -s '^State:.[^Z]' /proc/$(cat {file})/status"));
    await_log(&home, &holder, "up");
    home.run(&["stop", &holder]).ok();
    assert_eq!(home.wait(&next), 0);
}

#[test]
fn the_configuration_can_allow_several_holders_and_a_stopped_waiter_leaves_the_queue() {
    let home = Home::with_config("[locks]\ngpu = 2");
    let gate = home.gate();
    let [first, second, third, fourth] = [(); 4].map(|()| home.start_with(&["--lock", "gpu"], &gate.wait()));
    assert_eq!(home.status(&third)["blocked_by"]["tasks"], json!([first, second]));
    home.run(&["stop", &third, &first]).ok();
    await_status(&home, &fourth, "running");
}

#[test]
fn a_task_is_refused_the_lock_of_a_task_that_it_was_started_from() {
    let home = Home::new();
    let inner = format!("{BINARY} run --wait --lock other -- {BINARY} run --wait --lock db -- true");
    let outer = home.start_with(&["--lock", "db"], &inner);
    assert_eq!(home.wait(&outer), 125);
    assert_says(&home.log(&outer), &format!("\"db\" is held by its parent task {outer}"));
}

#[test]
fn a_wrong_lock_is_refused_by_name() {
    let home = Home::new();
    home.serve();
    let many: Vec<_> = (0..17).map(|number| number.to_string()).collect();
    for fields in [
        json!({"locks": [""]}),
        json!({"locks": ["a\nb"]}),
        json!({"locks": many}),
        json!({"locks": ["a"], "leftovers": "leave"}),
    ] {
        let mut request = fields;
        request["command"] = "true".into();
        assert_says(&home.http().post("/v1/tasks", request).error(400, "invalid_request"), "locks:");
    }
}

#[test]
fn an_agent_is_told_which_lock_its_task_waits_for() {
    let home = Home::new();
    let holder = home.start_with(&["--lock", "build", "--session", "other"], "sleep 600");
    let queued = Host::new(&home).call("bg_run", json!({"command": "true", "locks": ["build"]}));
    assert_eq!(queued["blocked_by"], format!("the lock \"build\", behind {holder}"));
    assert_says(queued["guidance"].as_str().unwrap(), "when its locks are free");
}
