//! Tasks whose command is run again.

use super::*;
use crate::support::eventually;

with_launchers!([direct, keeper, tmux]:
    each_attempt_gets_the_input_adds_to_the_logs_and_begins_with_the_last_one_gone,
    a_terminal_is_made_anew_for_each_attempt,
    a_stop_during_a_backoff_leaves_nothing,
);
with_launchers!([tmux]: only_the_last_attempts_pane_stays);

fn quickly(max: u32) -> Value {
    json!({"max": max, "backoff_secs": 0})
}

fn each_attempt_gets_the_input_adds_to_the_logs_and_begins_with_the_last_one_gone(rig: &Rig) {
    let pids = rig.pids();
    // The lock is free only if the sleeper of the attempt before is gone.
    let line = format!("exec 9>lock; flock -n 9 && cat; echo err >&2; sleep 600 & {}; exit 3", pids.publish("$!"));
    let job =
        rig.launch(json!({"command": line, "stdin": {"text": "in\n"}, "stderr": "separate", "restart": quickly(2)}));
    let task = job.end();
    pids.assert_gone();
    assert_has(&task, json!({"status": "failed", "exit_code": 3, "attempt": 3, "capture_complete": true}));
    assert_eq!((job.log(), &task["stderr"]["bytes"]), ("in\n".repeat(3), &json!(12)));
}

fn a_terminal_is_made_anew_for_each_attempt(rig: &Rig) {
    let job = rig.launch(json!({"command": "read -r code; exit $code", "pty": true, "restart": quickly(5)}));
    for (attempt, code) in [(1, "4\n"), (2, "0\n")] {
        eventually("the attempt has begun", || job.now()["attempt"] == attempt);
        rig.http().post(&job.route("/input"), json!({"text": code})).json(200);
    }
    assert_has(&job.end(), json!({"status": "succeeded", "attempt": 2, "output": "4\n0\n"}));
}

fn a_stop_during_a_backoff_leaves_nothing(rig: &Rig) {
    let job = rig.launch(json!({"command": "echo once", "restart": {"on": "always", "backoff_secs": 3600}}));
    eventually("the backoff has begun", || job.now()["restart_at"].is_string());
    assert_has(&job.stop(), json!({"status": "cancelled", "attempt": 1, "restart_at": null}));
    assert_has(&job.end(), json!({"output": "once\n"}));
    eventually("no keeper's file is left", || fs::read_dir(rig.root().join("keepers")).unwrap().next().is_none());
    if rig.launcher == "tmux" {
        assert_eq!(tagged_panes(&job), 0);
    }
}

fn tagged_panes(job: &Job) -> usize {
    job.rig.tmux(&["list-panes", "-a", "-F", "#{@taskward_task}"]).run().stdout.matches(&job.id).count()
}

fn only_the_last_attempts_pane_stays(rig: &Rig) {
    let job = rig.launch(json!({"command": "echo again; exit 1", "restart": quickly(3)}));
    assert_has(&job.end(), json!({"attempt": 4}));
    assert_eq!(tagged_panes(&job), 1);
    eventually("it shows every attempt", || {
        rig.tmux_says(&["capture-pane", "-p", "-S", "-", "-t", &job.pane()])
            .lines()
            .filter(|&line| line == "again")
            .count()
            == 4
    });
}
