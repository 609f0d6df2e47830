//! Senders that stop in the middle of a request's body.

use std::fs;
use std::io::Write;
use std::os::unix::net::UnixStream;
use std::thread;

use serde_json::json;

use super::assert_runs_tasks;
use crate::support::{Home, Process};

const MIB: usize = 1 << 20;

fn peak_memory(process: &Process) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", process.pid)).unwrap();
    let kib =
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.trim().strip_suffix(" kB")?.parse::<usize>().ok());
    kib.unwrap() << 10
}

#[test]
fn unfinished_bodies_take_bounded_memory_and_keep_no_smaller_call_out() {
    let home = Home::new();
    let (daemon, api) = (home.serve(), home.http());
    assert_runs_tasks(&api);
    let (before, most_of_a_body) = (peak_memory(&daemon), vec![b' '; 999_000]);
    let framings = ["Content-Length: 1000000\r\n\r\n", "Transfer-Encoding: chunked\r\n\r\nF4240\r\n"];
    thread::scope(|scope| {
        let mut senders = Vec::new();
        for framing in framings.iter().cycle().take(200) {
            let mut socket = UnixStream::connect(home.root().join("api.sock")).unwrap();
            write!(socket, "POST /v1/tasks HTTP/1.1\r\n{framing}").unwrap();
            socket.write_all(&most_of_a_body[..50_000]).unwrap();
            let rest = &most_of_a_body[50_000..];
            // The socket is returned, so that it stays open. The daemon may close it at its timeout.
            senders.push(scope.spawn(move || (socket.write_all(rest), socket)));
        }
        assert_runs_tasks(&api);
        let medium = api.start(json!({"command": "wc -c", "stdin": {"text": "x".repeat(100_000)}}));
        assert_eq!(api.result(&medium)["output"], "100000\n");
        assert!(senders.iter().any(|sender| !sender.is_finished()), "those calls waited for the stalled senders");
        let _sockets: Vec<_> = senders.into_iter().map(|sender| sender.join().unwrap()).collect();
    });
    let grown = (peak_memory(&daemon) - before) / MIB;
    assert!(grown < 80, "the daemon grew by {grown} MiB");
}

#[test]
fn more_large_bodies_than_fit_at_once_take_turns() {
    let home = Home::new();
    home.serve();
    let (api, body) = (home.http(), "{}".to_owned() + &" ".repeat(MIB - 2));
    thread::scope(|scope| {
        for _ in 0..40 {
            scope.spawn(|| api.call("POST", "/v1/clean", &body).json(200));
        }
    });
}
