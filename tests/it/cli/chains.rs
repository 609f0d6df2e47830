use serde_json::json;

use crate::support::{Home, Run, eventually};

/// The cells of `list`'s first row, from the column `title` on.
fn cells_from(list: &str, title: &str) -> Vec<String> {
    let (header, row) = (list.lines().next().unwrap(), list.lines().nth(1).unwrap());
    let cells = row[header.find(title).unwrap()..].split("  ").map(str::trim);
    cells.filter(|cell| !cell.is_empty()).map(str::to_owned).collect()
}

#[test]
fn list_and_status_show_what_a_task_waits_for_and_a_wait_says_why_it_was_skipped() {
    let home = Home::new();
    let gate = home.gate();
    let build = home.start_with(&["--name", "build"], &format!("{}; exit 2", gate.wait()));
    assert_eq!(cells_from(&home.run(&["list"]).ok(), "OUTPUT"), ["0 B", "build"]);
    let started = home.run(&["run", "--name", "test", "--after", "build", "--", "true"]);
    assert!(started.stderr.contains(&format!("waits for {build}")), "{}", started.stderr);
    assert_eq!(home.status("test")["waiting_for"], json!([build]));
    let list = home.run(&["list"]).ok();
    assert_eq!(cells_from(&list, "WAITS FOR"), [&build, "test"]);
    assert!(
        home.run(&["status", "test"]).ok().lines().any(|line| line.starts_with("waits for") && line.ends_with(&build))
    );
    assert!(home.http().get("/metrics").text().contains("\ntaskward_tasks_waiting 1\n"));

    gate.release();
    let waited = home.run(&["wait", "test"]);
    assert_eq!(waited.code, 123);
    assert!(waited.stdout.contains(&format!("skipped: task {build} (build) ended as failed")), "{}", waited.stdout);
    let late = home.run(&["run", "--after", "test", "--", "true"]);
    assert!(late.stderr.contains("was skipped, because"), "{}", late.stderr);
    assert!(home.http().get("/metrics").text().contains("\ntaskward_tasks_finished_total{status=\"skipped\"} 2\n"));

    let refused = home.run(&["run", "--after", "nothing", "--", "true"]);
    assert!(refused.code == 125 && refused.stderr.contains("after: "), "{}", refused.stderr);
}

#[test]
fn an_attached_run_waits_its_turn_and_then_streams() {
    let home = Home::new();
    let gate = home.gate();
    let build = home.start(&format!("{}; echo built >result", gate.wait()));
    let run = crate::support::Run::begin(&mut home.command(&["run", "--wait", "--after", &build, "--", "cat result"]));
    eventually("it waits", || run.stderr().contains("waits for"));
    gate.release();
    assert_eq!(run.finish().ok(), "built\n");
}

#[test]
fn list_status_events_and_metrics_show_a_restart() {
    let home = Home::new();
    let id = home.start_with(&["--restart", "failure", "--restart-max", "2", "--restart-backoff", "1h"], "exit 3");
    let events = home.command(&["events", "--after", "0"]).begin();
    eventually("the restart is told", || {
        events.stdout().contains("attempt 1 of 3 failed: exited with code 3; the next")
    });
    let list = home.run(&["list"]).ok();
    assert_eq!(cells_from(&list, "STATUS")[0], "running (restarting)");
    assert_eq!(cells_from(&list, "ATTEMPT"), ["1 of 3", "its next attempt", "exit 3"]);
    let status = home.run(&["status", &id]).ok();
    assert!(
        ["1 of 3", "failed: exited with code 3", "restarts at"].iter().all(|part| status.contains(part)),
        "{status}"
    );
    assert!(home.http().get("/metrics").text().contains("\ntaskward_task_restarts_total 1\n"));

    let attached =
        home.run(&["run", "--wait", "--restart", "always", "--restart-max", "2", "--restart-backoff", "0", "echo a"]);
    assert_eq!((attached.code, &*attached.stdout), (0, "a\na\na\n"));
    assert!(attached.stderr.contains("at attempt 3 of 3"), "{}", attached.stderr);
    for flags in
        [&["--restart-max", "2"][..], &["--restart", "often"], &["--restart", "always", "--restart-backoff", "2d"]]
    {
        let refused = home.run(&[&["run"], flags, &["--", "true"]].concat());
        assert!(refused.code == 125 && refused.stderr.contains("restart"), "{}", refused.stderr);
    }
}
