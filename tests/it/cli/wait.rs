use rustix::process::Signal;

use super::{NONE, assert_refused, begin_blocked, id_of, json_lines, start_and_end, unread};
use crate::support::Home;

fn first_words(text: &str) -> Vec<&str> {
    text.lines().map(|line| line.split(' ').next().unwrap()).collect()
}

#[test]
fn the_status_decides_the_exit_code_and_the_result_is_one_line() {
    let home = Home::new();
    let cancelled = home.start("trap 'exit 0' TERM; sleep 600 & wait");
    home.run(&["stop", &cancelled]).ok();
    let cases = [
        (home.start("true"), 0, "succeeded"),
        (home.start("exit 7"), 7, "failed"),
        (home.start("exit 255"), 255, "failed"),
        (home.start("kill -TERM $$"), 143, "failed"),
        (home.start_with(&["--timeout", "1"], "sleep 600"), 124, "timed_out"),
        (home.start_with(&["--task-bytes", "1"], "echo more"), 123, "output_limit"),
        (cancelled, 123, "cancelled"),
    ];
    for (task, code, status) in cases {
        let ran = home.run(&["wait", &task]).exits(code);
        assert!(first_words(&ran.stdout) == [&task] && ran.stdout.contains(status), "{ran:?}");
    }
    assert_eq!(unread(&home), NONE);
}

#[test]
fn of_several_the_first_failure_decides_and_each_is_told_once() {
    let home = Home::new();
    let [good, three, four] = ["true", "exit 3", "exit 4"].map(|line| home.start(line));
    let ran = home.run(&["wait", &good, &four, &three, &four[..10]]).exits(4);
    assert_eq!(first_words(&ran.stdout), [&good, &four, &three]);
    let results = json_lines(&home.run(&["wait", "--json", &three, &good]).exits(3).stdout);
    assert_eq!(results.iter().map(id_of).collect::<Vec<_>>(), [three, good]);
}

#[test]
fn a_wait_that_runs_out_exits_75_and_stops_nothing() {
    let home = Home::new();
    let gate = home.gate();
    let (failed, slow, other) =
        (start_and_end(&home, &[], "exit 3"), home.start(&gate.wait()), home.start(&gate.wait()));
    assert!(home.run(&["wait", "--timeout", "50ms", &slow]).exits(75).stdout.contains("running"));
    home.run(&["wait", "--timeout", "0", &failed, &slow]).exits(75);
    home.run(&["wait", "--timeout", "50ms", "--any", &slow, &other]).exits(75);
    home.run(&["wait", "--timeout", "0", "--any", &slow, &failed]).exits(3);
    assert_eq!(home.status(&slow)["status"], "running");
}

#[test]
fn the_death_of_a_wait_stops_nothing() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start(&gate.wait());
    let client = begin_blocked(&home, &["wait", &task]);
    client.process.signal(Signal::TERM);
    client.finish().exits(-15);
    gate.release();
    assert_eq!(home.wait(&task), 0);
}

#[test]
fn an_unknown_task_is_refused_before_any_waiting() {
    let home = Home::new();
    let gate = home.gate();
    let task = home.start(&gate.wait());
    assert_refused(home.run(&["wait", "0123456789ab"]), "unknown task");
    assert_refused(home.run(&["wait", &task, "typo"]), "unknown task \"typo\"");
}

#[test]
fn all_means_the_tasks_of_this_session_whose_result_is_untold() {
    let home = Home::new();
    let (gate, never) = (home.gate(), home.gate());
    home.wait(&home.start("exit 1"));
    home.start_with(&["--session", "other"], &never.wait());
    let (ended, running) = (start_and_end(&home, &[], "true"), home.start(&format!("{}; exit 5", gate.wait())));
    let client = begin_blocked(&home, &["wait", "--all"]);
    gate.release();
    assert_eq!(first_words(&client.finish().exits(5).stdout), [&ended, &running]);
    for again in [&["wait", "--all"][..], &["wait", "--all", "--any"]] {
        assert_eq!(home.run(again).ok(), "");
    }
}

#[test]
fn all_goes_past_one_page_of_tasks() {
    let home = Home::with_config("[limits]\nslots = 1\n");
    let gate = home.gate();
    let mut tasks = vec![home.start(&gate.wait())];
    let request = serde_json::json!({"command": "true", "queue": true});
    tasks.extend((0..1001).map(|_| id_of(&home.http().post("/v1/tasks", request.clone()).json(201))));
    assert_eq!(first_words(&home.run(&["wait", "--all", "--timeout", "0"]).exits(75).stdout), tasks);
}

#[test]
fn any_returns_the_first_to_end_and_consumes_only_that() {
    let home = Home::new();
    let (never, gate) = (home.gate(), home.gate());
    let (slow, quick) = (home.start(&never.wait()), home.start(&format!("{}; exit 2", gate.wait())));
    let client = begin_blocked(&home, &["wait", "--any", &slow, &quick]);
    let (earlier, later) = (start_and_end(&home, &[], "exit 3"), start_and_end(&home, &[], "sleep 0.01; exit 4"));
    gate.release();
    assert_eq!(first_words(&client.finish().exits(2).stdout), [&quick]);

    assert_eq!(first_words(&home.run(&["wait", "--any", "--all"]).exits(3).stdout), [&earlier]);
    assert_eq!(unread(&home), [later]);
}
