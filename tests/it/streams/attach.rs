use std::fs::File;
use std::io::Write;
use std::os::fd::OwnedFd;

use rustix::process::Signal;
use rustix::termios::{LocalModes, tcgetattr};
use taskward::Pty;
use taskward_actors::os::terminal;

use super::queries::ASK;
use crate::support::{Home, Run, Running, eventually};

const SHELL: &str = "echo hello; while read -r line; do eval \"$line\"; done";

/// A person's terminal, with `attach` reading its keys.
struct Seat {
    keys: File,
    side: OwnedFd,
}

impl Seat {
    fn take(home: &Home, task: &str) -> (Self, Running) {
        let terminal = terminal::open(Pty { rows: 31, cols: 101 }).unwrap();
        let attach = home.command(&["attach", task]).stdin(terminal.slave.try_clone().unwrap()).begin();
        let seat = Self { keys: terminal.master.into(), side: terminal.slave };
        attach.wait_for_stdout("hello");
        assert!(seat.is_raw());
        (seat, attach)
    }

    fn press(&self, keys: &str) {
        (&self.keys).write_all(keys.as_bytes()).unwrap();
    }

    fn is_raw(&self) -> bool {
        !tcgetattr(&self.side).unwrap().local_modes.contains(LocalModes::ICANON)
    }
}

#[test]
fn it_passes_keys_and_sizes_across_a_crash_and_the_key_detaches() {
    let home = Home::new();
    let task = home.start_with(&["--pty"], SHELL);
    let (seat, attach) = Seat::take(&home, &task);
    seat.press("stty size\r");
    attach.wait_for_stdout("31 101");
    home.crash();
    terminal::resize(&seat.keys, Pty { rows: 12, cols: 34 }).unwrap();
    attach.process.signal(Signal::WINCH);
    eventually("the task sees the new size", || {
        seat.press("stty size\r");
        attach.stdout().contains("12 34")
    });
    seat.press("echo $((6*7))th\r\x1d");
    let ran = attach.finish().exits(0);
    assert_eq!(ran.stdout.matches("hello").count(), 1);
    assert!(!seat.is_raw());
    super::wait_for_log(&home, &task, "42th");
    assert_eq!(home.status(&task)["status"], "running");
}

#[test]
fn it_restores_the_terminal_after_a_signal_and_exits_as_the_task_does() {
    let home = Home::new();
    let task = home.start_with(&["--pty"], SHELL);
    let (seat, attach) = Seat::take(&home, &task);
    attach.process.signal(Signal::TERM);
    attach.finish().exits(143);
    assert!(!seat.is_raw());

    let (seat, attach) = Seat::take(&home, &task);
    seat.press("exit 7\r");
    attach.finish().exits(7);
    assert!(!seat.is_raw());
}

#[test]
fn it_needs_a_terminal_at_both_ends() {
    let home = Home::new();
    assert!(home.run(&["attach", &home.start("sleep 1000")]).exits(125).stderr.contains("has no terminal"));
    assert!(home.run(&["attach", &home.start_with(&["--pty"], SHELL)]).exits(125).stderr.contains("not a terminal"));
}

#[test]
fn a_query_gets_one_answer_while_attached_and_one_after_that() {
    let home = Home::new();
    let line = format!(r#"{ASK}; ask [6n R; echo hello; while read -r word; do ask [6n R; echo "$word:$got."; done"#);
    let task = home.start_with(&["--pty"], &line);
    super::wait_for_log(&home, &task, "hello");
    let (seat, attach) = Seat::take(&home, &task);
    // The answer to the query that was shown again comes first. On a slow machine the keeper may answer the next.
    seat.press("\x1b[5;5R");
    for round in 1.. {
        seat.press(&format!("round{round}\r"));
        eventually("it has asked", || attach.stdout().matches("\x1b[6n").count() > round);
        seat.press("\x1b[7;77R");
        eventually("it has its answer", || attach.stdout().ends_with(".\r\n"));
        if attach.stdout().ends_with(" [7;77.\r\n") {
            break;
        }
        assert!(round < 20, "the attached terminal never got to answer");
    }
    seat.press("\x1d");
    attach.finish().exits(0);
    home.run(&["send", &task, "alone"]).ok();
    super::wait_for_log(&home, &task, "alone: [1;1 ");
    let log = home.log(&task);
    assert!(!log.contains("5;5") && !log.contains("Ralone") && !log.contains("Rround"), "{log:?}");
}
