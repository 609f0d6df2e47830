use super::{NO_INPUT, PIPE, PTY, alarms, need_of};
use crate::support::{Home, eventually, require};

#[track_caller]
pub fn wait_for_output(home: &Home, task: &str, text: &str) {
    eventually(&format!("task {task} has written {text:?}"), || home.log(task).contains(text));
}

/// Each line writes `up` once it has settled.
#[track_caller]
fn assert_no_alarm(cases: &[(&[&str], &str)]) {
    let home = Home::with_config("[limits]\nslots = 32\nsession_slots = 32");
    let tasks: Vec<_> = cases.iter().map(|(flags, line)| home.start_with(flags, line)).collect();
    tasks.iter().for_each(|task| wait_for_output(&home, task, "up"));
    // By the time that three later tasks have been found in turn, each of these has been checked several times.
    for _ in 0..3 {
        need_of(&home, &home.start_with(PIPE, "printf 'Name: '; read -r x"));
    }
    for (task, (flags, line)) in tasks.iter().zip(cases) {
        assert_eq!((alarms(&home, task), &home.status(task)["status"]), (0, &"running".into()), "{flags:?} {line}");
    }
}

#[test]
fn quiet_work_raises_no_alarm() {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let lines = [
        "printf 'up, and the result is: '; sleep 600",
        "echo up; sleep 600 | cat",
        "echo up; x=$(sleep 600)",
        "echo up; while :; do read -t 0.2 -n1 key; done",
    ];
    let mut cases: Vec<_> = lines.iter().flat_map(|&line| [(PTY, line), (PIPE, line)]).collect();
    cases.extend([
        (NO_INPUT, "printf 'up: '; sleep 600 | cat"),
        (PIPE, "nice sh -c 'echo up; while :; do :; done' & read -r x"),
        (&["--service", "--stdin-open"][..], "echo up; tail -f /dev/null"),
        (&["--service"][..], "echo up; cat"),
    ]);
    assert_no_alarm(&cases);
}

#[test]
fn idle_servers_raise_no_alarm_even_if_they_listen_for_keys() {
    if !require("python3", "python3") || !require("node", "nodejs") {
        return;
    }
    let node = |code: &str| format!("node -e '{code}; console.log(\"up\\n  press h + enter to show help\")'");
    let serve = r#"require("http").createServer().listen(0, "127.0.0.1")"#;
    let keys = r#"require("readline").createInterface({input: process.stdin}).on("line", console.log)"#;
    let watch = r#"require("fs").watch("/usr", () => {}); process.stdin.setRawMode(true).resume()"#;
    let python = |code: &str| format!("python3 -c 'import socket, sys, threading, time; {code}'");
    let (thread, accept) = (
        "threading.Thread(target=sys.stdin.read).start()",
        r#"s = socket.create_server(("127.0.0.1", 0)); print("up"); s.accept()"#,
    );
    assert_no_alarm(&[
        (PTY, &node(serve)),
        (PTY, &node(&format!("{serve}; {keys}"))),
        (PIPE, &node(&format!("{serve}; {keys}"))),
        (PTY, &node(watch)),
        (PTY, &node(&format!("{keys}; setTimeout(() => {{}}, 600000)"))),
        (&["--pty", "--service"], &node(&format!(r#"{watch}; console.log("\x1b[?25l")"#))),
        (PTY, &python(accept)),
        (PIPE, &format!("cat | {}", python(accept))),
        (PTY, &python(&format!("{thread}; {accept}"))),
        (PIPE, &python(&format!(r#"{thread}; print("up"); time.sleep(600)"#))),
    ]);
}
