//! Holding one process on macOS, by its pid and its start time.

use std::process::Command;

use rustix::process::Signal;
use taskward_actors::os::process;
use taskward_actors::shared::ProcessId;

#[derive(Debug)]
pub struct Handle(ProcessId);

impl Handle {
    pub fn open(pid: i32) -> Option<Self> {
        Some(Self(process::look_up(pid).unwrap()?.id))
    }

    pub fn is_alive(&self) -> bool {
        process::find(self.0).is_some_and(|entry| entry.alive)
    }

    pub fn signal(&self, signal: Signal) {
        process::signal(self.0, &[taskward::Signal::from_number(signal.as_raw()).unwrap()]);
    }
}

/// Those fields of Linux's `/proc/PID/stat` that the tests use here.
pub fn stat(pid: i32, field: usize) -> Option<String> {
    let entry = process::look_up(pid).unwrap()?;
    Some(match field {
        3 => {
            let state = Command::new("/bin/ps").args(["-o", "state=", "-p", &pid.to_string()]).output().unwrap().stdout;
            // `I` is a sleep of more than 20 seconds.
            char::from(*state.trim_ascii().first()?).to_string().replace('I', "S")
        }
        4 => entry.parent.to_string(),
        5 => entry.group.to_string(),
        6 => entry.session.to_string(),
        22 => entry.id.start_ticks.to_string(),
        _ => panic!("macOS has no field {field}"),
    })
}

/// A shell command that prints the pid and a time.
pub fn print_with_time(pid: &str) -> String {
    format!("echo {pid} $(date +%s)")
}

/// Whether the process that has `pid` now had begun by this time.
pub fn is_same(pid: i32, time: &str) -> bool {
    Handle::open(pid).is_some_and(|handle| handle.0.start_ticks / 1_000_000 <= time.parse().unwrap())
}

pub fn sockets(pid: i32) -> usize {
    let listed = Command::new("/usr/sbin/lsof").args(["-F", "t", "-p", &pid.to_string()]).output().unwrap().stdout;
    String::from_utf8_lossy(&listed).lines().filter(|&kind| kind == "tunix").count()
}
