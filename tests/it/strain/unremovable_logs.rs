//! A finished log that something has replaced with a folder.

use std::fs;

use serde_json::json;

use super::assert_runs_tasks;
use crate::support::Home;

#[test]
fn it_is_reported_and_passed_over_and_every_queue_goes_on_across_a_restart() {
    let home = Home::with_config("[limits]\nslots = 1");
    home.serve();
    let api = home.http();
    let log = api.result(&api.start(json!({"command": "echo x", "session": "closed"})))["log_path"].take();
    let log = log.as_str().unwrap();
    fs::remove_file(log).unwrap();
    fs::create_dir(log).unwrap();

    api.delete("/v1/sessions/closed").json(200);
    assert!(api.get("/metrics").text().contains("\ntaskward_logs_unremovable 1\n"));
    crate::support::eventually("it is logged", || home.served_stderr().contains(log));
    let gate = home.gate();
    api.start(json!({"command": gate.wait()}));
    let queued =
        ["closed", "other"].map(|session| api.start(json!({"argv": ["true"], "session": session, "queue": true})));
    home.crash();
    home.serve();
    gate.release();
    queued.iter().for_each(|id| assert_eq!(api.result(id)["status"], "succeeded"));
    assert_runs_tasks(&api);
}
