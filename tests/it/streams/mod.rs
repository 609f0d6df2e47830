//! Input, terminals and long-lived tasks, on every launcher and across crashes of the daemon.

/// Makes a test of each function for each launcher, named `function::launcher`.
macro_rules! on_launchers {
    ($launchers:tt: $($behaviour:ident),+ $(,)?) => {
        $(on_launchers!(@each $behaviour $launchers);)+
    };
    (@each $behaviour:ident [$($launcher:ident),+]) => {
        mod $behaviour {
            $(#[test]
            fn $launcher() {
                if stringify!($launcher) != "tmux" || crate::support::require("tmux", "tmux") {
                    super::$behaviour(&crate::support::Home::new(), concat!("--launcher=", stringify!($launcher)));
                }
            })+
        }
    };
}

mod attach;
mod idle;
mod input;
mod queries;
mod stderr;
mod tail;
mod terminal;

use std::fs;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::{Home, eventually};

fn log_file(home: &Home, task: &str) -> PathBuf {
    home.root().join(format!("logs/{task}.log"))
}

/// Needs no daemon.
#[track_caller]
fn wait_for_log(home: &Home, task: &str, text: &str) {
    let has_text = || String::from_utf8_lossy(&fs::read(log_file(home, task)).unwrap()).contains(text);
    eventually(&format!("the log has {text:?}"), has_text);
}

/// Waits until the task's keeper has ended it, with no daemon.
#[track_caller]
fn wait_for_exit_record(home: &Home, task: &str) {
    eventually("the keeper has left the result", || home.root().join(format!("keepers/{task}.exit")).exists());
}

#[track_caller]
fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

#[track_caller]
fn charged(home: &Home) -> u64 {
    number(&home.http().get("/v1/sessions/default").json(200)["log_bytes"])
}

fn counted(last: u32) -> String {
    (1..=last).map(|n| format!("{n}\n")).collect()
}
