//! A newer program under a running daemon, and over an older keeper.
//!
//! The JSON here is version 1 of the keeper's protocol and exit record, written out so that no change to the types can
//! change it.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;

use serde_json::json;

use super::*;
use crate::support::{BINARY, Home, require};

const RUNNING: &str = r#"{"version":1,"facts":{"cause":null,"exit":null,"exited_at":null,"emptied_at":null,"lost_capture":null,"leftovers":{"processes":0,"programs":[]},"usage":null,"unkillable":false},"trace":{"command":null,"keeper":null,"pane":null},"running_for":{"secs":1,"nanos":0}}"#;
const ENDED: &str = r#"{"version":1,"facts":{"cause":{"status":"timed_out","reason":"too slow","at":"2026-12-25T10:00:00.000Z"},"exit":{"signal":"TERM"},"exited_at":"2026-12-25T10:00:01.000Z","emptied_at":"2026-12-25T10:00:02.000Z","lost_capture":null,"leftovers":{"processes":0,"programs":[]},"usage":{"cpu_secs":1.5,"peak_memory_bytes":4096},"unkillable":false},"trace":{"command":{"pid":77,"start_ticks":1},"keeper":null,"pane":null},"running_for":{"secs":1,"nanos":0}}"#;

/// Records a running task that has no keeper yet, for the test to play that part.
fn task_without_keeper(home: &Home) -> String {
    let daemon = serve_until(home, "bound");
    try_post(home, "/v1/tasks", &json!({"command": "exit 1", "timeout_secs": 900}));
    daemon.wait_gone();
    let socket = fs::read_dir(home.root().join("keepers")).unwrap().next().unwrap().unwrap().path();
    fs::remove_file(&socket).unwrap();
    socket.file_stem().unwrap().to_str().unwrap().to_owned()
}

#[test]
fn a_keeper_of_version_1_is_adopted() {
    let home = Home::new();
    let id = task_without_keeper(&home);
    let listener = UnixListener::bind(home.root().join(format!("keepers/{id}.sock"))).unwrap();
    home.serve();
    let (mut link, _) = listener.accept().unwrap();
    link.set_read_timeout(Some(HANG)).unwrap();
    let (output, mut input) = std::io::pipe().unwrap();
    taskward_actors::os::socket::send(&link, format!("{{\"hello\":{RUNNING}}}\n").as_bytes(), &[output.as_fd()])
        .unwrap();
    input.write_all(b"adopted\n").unwrap();
    drop(input);

    let mut orders = BufReader::new(link.try_clone().unwrap()).lines().map(Result::unwrap);
    assert!(orders.any(|order| order == r#"{"timeout":900}"#));
    home.run(&["signal", &id, "INT"]).ok();
    assert!(orders.any(|order| order == r#"{"signal":"INT"}"#));
    let at = "2099-01-01T00:00:00.000Z";
    writeln!(
        link,
        "{}\n{}\n{}",
        json!({"of a later version": 1}),
        json!({"exited": [{"code": 9}, at]}),
        json!({"emptied": [null, at]})
    )
    .unwrap();
    assert!(orders.any(|order| order == r#""release""#));
    let task = home.http().result(&id);
    assert_eq!((&task["exit_code"], &task["output"]), (&json!(9), &json!("adopted\n")));
}

#[test]
fn an_exit_record_of_version_1_is_read() {
    let home = Home::new();
    let id = task_without_keeper(&home);
    fs::write(home.root().join(format!("keepers/{id}.exit")), ENDED).unwrap();
    home.serve();
    let task = home.http().result(&id);
    assert_eq!([&task["status"], &task["reason"], &task["signal"]], ["timed_out", "too slow", "TERM"]);
    assert_eq!(task["usage"], json!({"cpu_secs": 1.5, "peak_memory_bytes": 4096}));
}

#[test]
fn replacing_the_program_under_a_running_daemon_breaks_nothing() {
    let home = Home::new();
    let installed = home.dir().join("taskward");
    // By another process, as a file that this one had open for writing could be busy in a forked child.
    crate::support::Run::run(home.program("cp").arg(BINARY).arg(&installed)).ok();
    home.serve_as(home.program(&installed).arg("serve"));
    fs::remove_file(&installed).unwrap();
    fs::write(&installed, "not a program").unwrap();

    assert_eq!(home.wait(&home.start("exit 3")), 3);
    if require("tmux", "tmux") {
        assert_eq!(home.wait(&home.start_with(&["--launcher", "tmux"], "exit 4")), 4);
    }
}
