//! Running keepers of the release, adopted by today's daemon.

use std::fs;

use serde_json::json;

use super::{assert_keeps, numbers};
use crate::support::{Home, Released, Run, eventually};

/// Runs `check` after each way in which the released daemon can end. It calls the given function to upgrade.
fn across_each_upgrade(check: impl Fn(&Home, &dyn Fn())) {
    let Some(released) = Released::get() else { return };
    for is_killed in [true, false] {
        let home = Home::new();
        released.serve(&home);
        check(&home, &|| {
            if is_killed {
                home.crash();
            } else {
                released.command(&home, &["shutdown"]).run().ok();
            }
            home.serve();
        });
    }
}

#[test]
fn output_and_the_exit_code_arrive_whole() {
    across_each_upgrade(|home, upgrade| {
        let gate = home.gate();
        let line = format!("seq 1 1000; echo one >&2; {}; seq 1001 200000; echo two >&2; exit 6", gate.wait());
        let id = home.start_with(&["--stderr", "separate"], &line);
        eventually("the first part is logged", || home.log(&id) == numbers(1000));
        upgrade();
        gate.release();
        assert_eq!(home.wait(&id), 6);
        assert!(home.log(&id) == numbers(200_000), "the log differs");
        assert_eq!(home.http().get(&format!("/v1/tasks/{id}/log?stream=stderr")).text(), "one\ntwo\n");
        eventually("the keeper's files are removed", || {
            let mut files = fs::read_dir(home.root().join("keepers")).unwrap();
            !files.any(|file| file.unwrap().file_name().to_string_lossy().contains(&id))
        });
    });
}

#[test]
fn input_reaches_a_pipe_and_a_terminal() {
    across_each_upgrade(|home, upgrade| {
        let piped = home.start_with(&["--stdin-open"], "cat");
        let on_terminal = home.start_with(&["--pty"], "read -r word; echo \"got $word at $(stty size)\"");
        home.run(&["send", &piped, "before"]).ok();
        upgrade();
        home.run(&["send", "--close", &piped, "after"]).ok();
        home.http().post(&format!("/v1/tasks/{on_terminal}/resize"), json!({"rows": 11, "cols": 77})).json(200);
        home.run(&["send", &on_terminal, "typed"]).ok();
        assert_eq!([home.wait(&piped), home.wait(&on_terminal)], [0, 0]);
        assert_eq!(home.log(&piped), "before\nafter\n");
        assert!(home.log(&on_terminal).contains("got typed at 11 77"), "{}", home.log(&on_terminal));
    });
}

#[test]
fn a_stop_ends_every_process_and_a_signal_arrives() {
    across_each_upgrade(|home, upgrade| {
        let (pids, gate) = (home.pids(), home.gate());
        let line = format!("trap '' TERM; setsid sleep 600 & {}; {}; wait", pids.publish("$!"), pids.publish("$$"));
        let (stubborn, signalled) = (home.start_with(&["--grace", "1"], &line), home.start(&gate.wait()));
        pids.wait_for(2);
        upgrade();
        assert_eq!(pids.alive().len(), 2);
        home.run(&["stop", &stubborn]).ok();
        pids.assert_gone();
        assert_eq!(home.status(&stubborn)["status"], "cancelled");
        home.run(&["signal", &signalled, "USR1"]).ok();
        assert_keeps(&json!({"status": "failed", "signal": "USR1"}), &home.http().result(&signalled), "the task");
    });
}

/// The release moves heavy output through a second pipe. Its daemon dies here with bytes in that pipe.
#[test]
fn bytes_in_the_second_pipe_are_neither_lost_nor_repeated() {
    let Some(released) = Released::get() else { return };
    let home = Home::new();
    let daemon = home.serve_as(released.command(&home, &["serve"]).env("TASKWARD_CRASH_AT", "spilled"));
    let (gate, half) = (home.gate(), numbers(200_000));
    fs::write(home.dir().join("numbers"), &half).unwrap();
    let flood = format!("{}; dd if=numbers bs=1M status=none", gate.wait());
    let id = home.start(&format!("{flood}; {flood}"));
    gate.release();
    daemon.wait_gone();

    home.serve();
    assert_eq!(home.status(&id)["status"], "running");
    gate.release();
    assert_eq!(home.wait(&id), 0);
    assert!(home.log(&id) == half.repeat(2), "the log differs");
}

#[test]
fn a_keeper_that_has_used_its_second_pipe_outlasts_a_crash_of_todays_daemon_too() {
    across_each_upgrade(|home, upgrade| {
        let (gate, third) = (home.gate(), numbers(200_000));
        fs::write(home.dir().join("numbers"), &third).unwrap();
        let id = home.start(&["dd if=numbers bs=1M status=none"; 3].join(&format!("; {}; ", gate.wait())));
        eventually("the first flood is logged", || home.status(&id)["bytes"] == third.len());
        upgrade();
        gate.release();
        eventually("the second flood is logged", || home.status(&id)["bytes"] == 2 * third.len());
        home.crash();
        gate.release();
        assert_eq!(home.wait(&id), 0);
        assert!(home.log(&id) == third.repeat(3), "the log differs");
    });
}
