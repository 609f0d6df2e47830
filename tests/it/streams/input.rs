use serde_json::json;

use super::wait_for_log;
use crate::support::{Home, Run};

on_launchers!([keeper, direct, tmux]:
    given_input_arrives_byte_for_byte_and_then_ends,
    sent_input_arrives_in_order_until_it_is_closed,
    a_task_that_does_not_read_has_input_refused_whole_and_blocks_nobody,
);
on_launchers!([keeper, tmux]: a_crash_gives_no_end_of_input_and_loses_none_that_waits);

fn given_input_arrives_byte_for_byte_and_then_ends(home: &Home, launcher: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    let input: Vec<u8> = std::iter::repeat_with(|| random.u8(..)).take(300_000).collect();
    let ran = home.command(&["run", launcher, "--wait", "--stdin-file", "-", "--", "cat"]).feed(input.clone());
    assert!(ran.exits(0).raw_stdout == input);
}

fn sent_input_arrives_in_order_until_it_is_closed(home: &Home, launcher: &str) {
    let gate = home.gate();
    let task =
        home.start_with(&[launcher, "--stdin", "one ", "--stdin-open"], &format!("cat; echo end; {}", gate.wait()));
    home.run(&["send", &task, "two"]).ok();
    wait_for_log(home, &task, "one two\n");
    home.run(&["send", &task, "--no-newline", "three ", "--close"]).ok();
    wait_for_log(home, &task, "end");
    assert!(home.run(&["send", &task, "four"]).exits(125).stderr.contains("has its input closed"));
    home.run(&["send", &task, "--close"]).ok();
    gate.release();
    assert_eq!((home.wait(&task), home.log(&task).as_str()), (0, "one two\nthree end\n"));
    assert!(home.run(&["send", &task, "five"]).exits(125).stderr.contains("has ended"));
}

fn a_task_that_does_not_read_has_input_refused_whole_and_blocks_nobody(home: &Home, launcher: &str) {
    let gate = home.gate();
    let [late, deaf] = [format!("{}; wc -c", gate.wait()), "sleep 1000".into()].map(|line| {
        let task = home.start_with(&[launcher, "--stdin-open"], &line);
        let send = || home.http().post(&format!("/v1/tasks/{task}/input"), json!({"text": "x".repeat(400_000)}));
        send().json(200);
        send().json(200);
        assert!(send().error(409, "conflict").contains("nothing was sent"));
        task
    });
    home.run(&["stop", &deaf]).ok();
    home.run(&["send", &late, "--close"]).ok();
    gate.release();
    assert_eq!((home.wait(&late), home.log(&late).as_str()), (0, "800000\n"));
}

fn a_crash_gives_no_end_of_input_and_loses_none_that_waits(home: &Home, launcher: &str) {
    let gate = home.gate();
    let task = home.start_with(&[launcher, "--stdin-open"], &format!("{}; head -c 500000 | wc -c; cat", gate.wait()));
    home.http().post(&format!("/v1/tasks/{task}/input"), json!({"text": "x".repeat(500_000)})).json(200);
    home.crash();
    gate.release();
    wait_for_log(home, &task, "500000\n");
    home.run(&["send", &task, "after", "--close"]).ok();
    assert_eq!((home.wait(&task), home.log(&task).as_str()), (0, "500000\nafter\n"));
}

#[test]
fn input_that_cannot_arrive_is_refused_with_the_reason() {
    let home = Home::with_config("[limits]\nsession_slots = 2");
    let plain = home.start("sleep 1000");
    let closed = home.start_with(&["--stdin-open"], "exec <&-; echo closed; sleep 1000");
    let queued = home.start_with(&["--stdin-open"], "cat");
    wait_for_log(&home, &closed, "closed");
    for (task, reason) in [(&plain, "takes no input"), (&closed, "input closed"), (&queued, "still queued")] {
        let refusal = home.http().post(&format!("/v1/tasks/{task}/input"), json!({"text": "x"})).error(409, "conflict");
        assert!(refusal.contains(reason), "{refusal}");
    }
    home.http().post(&format!("/v1/tasks/{plain}/input"), json!({})).error(400, "invalid_request");
    let refusal = home.http().post(&format!("/v1/tasks/{closed}/resize"), json!({"rows": 5})).error(409, "conflict");
    assert!(refusal.contains("no terminal"), "{refusal}");
}

#[test]
fn a_wrong_field_is_refused_by_name() {
    let home = Home::new();
    home.serve();
    let cases = [
        (json!({"pty": true, "stderr": "separate"}), "stderr"),
        (json!({"pty": {"rows": 0}}), "pty.rows"),
        (json!({"pty": {"width": 9}}), "width"),
        (json!({"pty": "yes"}), "pty"),
        (json!({"stdin": "text"}), "stdin"),
        (json!({"idle_timeout_secs": 0}), "idle_timeout_secs"),
        (json!({"overflow": "wrap"}), "overflow"),
        (json!({"service": true, "task_bytes": 100}), "task_bytes"),
    ];
    for (mut request, field) in cases {
        request["command"] = json!("true");
        let refusal = home.http().post("/v1/tasks", request).error(400, "invalid_request");
        assert!(refusal.contains(field), "{refusal}");
    }
}
