//! `wait --for` and `wait --port`.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use serde_json::json;
use tokio::net::TcpSocket;

use super::{NONE, assert_refused, await_end, begin_blocked, start_and_end, unread};
use crate::support::{Home, eventually};

/// A port that is this test's, and refuses connections until it listens.
struct Port {
    socket: TcpSocket,
    number: String,
}

impl Port {
    fn closed() -> Self {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(SocketAddr::from((Ipv4Addr::LOCALHOST, 0))).unwrap();
        Self { number: socket.local_addr().unwrap().port().to_string(), socket }
    }

    fn listen(&self) {
        rustix::net::listen(&self.socket, 128).unwrap();
    }
}

#[test]
fn a_match_counts_if_it_is_split_has_colours_and_no_newline_or_came_earlier() {
    let home = Home::new();
    let (middle, end) = (home.gate(), home.gate());
    let task =
        home.start(&format!(r"printf 'boot\nrea\033[3'; {}; printf '2mdy on 80'; {}", middle.wait(), end.wait()));
    eventually("the first half is logged", || home.log(&task).ends_with('3'));
    let early = home.run(&["wait", &task, "--for", "^ready on", "--timeout", "0"]).exits(75);
    assert!(early.stdout.ends_with("; no line matched\n"), "{early:?}");
    let waiting = begin_blocked(&home, &["wait", &task, "--for", "^ready on"]);
    middle.release();
    assert!(waiting.finish().ok().ends_with("; matched: ready on 80\n"));

    let again = home.run(&["wait", &task, "--for", r"on \d+$", "--timeout", "0", "--json"]).json();
    assert_eq!(json!([again["status"], again["ready"], again["matched"]]), json!(["running", true, "ready on 80"]));
    end.release();
    await_end(&home, &task);
    assert_eq!(unread(&home), [task]);
}

#[test]
fn the_wait_ends_with_the_task_and_succeeds_only_if_it_was_ready() {
    let home = Home::new();
    let (gate, port) = (home.gate(), Port::closed());
    for condition in [["--for", "ready"], ["--port", &port.number]] {
        for (own, expected) in [(0, 123), (7, 7)] {
            let task = home.start(&format!("echo boot; {}; exit {own}", gate.wait()));
            let waiting = begin_blocked(&home, &[&["wait", &task], &condition[..]].concat());
            gate.release();
            let said = waiting.finish().exits(expected).stdout;
            assert!(said.contains("not ready") || said.contains("no line matched"), "{said}");
        }
    }
    let ended = start_and_end(&home, &[], "seq 100000; printf ready; exit 3");
    home.run(&["wait", &ended, "--for", "ready"]).ok();
    port.listen();
    home.run(&["wait", &ended, "--for", "ready", "--port", &port.number]).exits(3);
    assert_eq!(unread(&home), NONE);
}

#[test]
fn with_a_pattern_and_a_port_both_must_hold() {
    let home = Home::new();
    let (gate, port) = (home.gate(), Port::closed());
    let task = home.start(&format!("echo ready; {}", gate.wait()));
    home.run(&["wait", &task, "--for", "ready"]).ok();
    home.run(&["wait", &task, "--for", "ready", "--port", &port.number, "--timeout", "200ms"]).exits(75);
    let waiting = begin_blocked(&home, &["wait", &task, "--for", "ready", "--port", &port.number]);
    port.listen();
    waiting.finish().ok();
    home.run(&["wait", &task, "--port", &port.number, "--timeout", "0"]).ok();
    home.run(&["wait", &task, "--for", "other", "--port", &port.number, "--timeout", "50ms"]).exits(75);
}

#[test]
fn a_port_counts_on_either_loopback_address_but_not_for_a_queued_task() {
    let home = Home::with_config("[limits]\nsession_slots = 1");
    let gate = home.gate();
    let (running, queued) = (home.start(&gate.wait()), home.start(&gate.wait()));
    // A machine may have no IPv6.
    for listener in ["127.0.0.1:0", "[::1]:0"].into_iter().flat_map(TcpListener::bind) {
        let port = listener.local_addr().unwrap().port().to_string();
        home.run(&["wait", &running, "--port", &port]).ok();
        home.run(&["wait", &running, &queued, "--port", &port, "--timeout", "50ms"]).exits(75);
    }
}

#[test]
fn a_wait_for_readiness_outlasts_a_crash_and_says_so_at_a_shutdown() {
    let home = Home::new();
    let (gate, port) = (home.gate(), Port::closed());
    let task = home.start(&format!("{0}; echo ready; {0}", gate.wait()));
    let waiting = begin_blocked(&home, &["wait", &task, "--for", "ready"]);
    home.crash();
    gate.release();
    waiting.finish().ok();

    let conditions = [["--for", "never"], ["--port", &port.number]];
    let waiting = conditions.map(|[flag, value]| begin_blocked(&home, &["wait", &task, flag, value]));
    home.run(&["shutdown"]).ok();
    waiting.into_iter().for_each(|wait| assert_refused(wait.finish(), "shut down"));
}

#[test]
fn a_wrong_pattern_or_port_is_refused_and_consumes_nothing() {
    let home = Home::new();
    let task = start_and_end(&home, &[], "true");
    assert_refused(home.run(&["wait", &task, "--for", "ready [0-9"]), "at character 7");
    assert_refused(home.run(&["wait", &task, "--port", "0"]), "--port");
    assert_refused(home.run(&["wait", &task, "--any", "--for", "a"]), "--any");
    let bodies = [("pattern", json!("(")), ("pattern", json!("")), ("port", json!(0)), ("port", json!(65536))];
    for (field, value) in bodies {
        let refusal = home.http().post(&format!("/v1/tasks/{task}/wait"), json!({field: value}));
        assert!(refusal.error(400, "invalid_request").contains(field));
    }
    assert_eq!(unread(&home), [task]);
}
