//! One list of behaviours, run against every launcher through the real daemon.

/// Makes a test of each function for each launcher, named `function::launcher`.
macro_rules! with_launchers {
    ($launchers:tt: $($behaviour:ident),+ $(,)?) => {
        $(with_launchers!(@each $behaviour $launchers);)+
    };
    (@each $behaviour:ident [$($launcher:ident),+]) => {
        mod $behaviour {
            $(#[test]
            fn $launcher() {
                if let Some(rig) = crate::launchers::Rig::new(stringify!($launcher)) {
                    super::$behaviour(&rig);
                }
            })+
        }
    };
}

mod bytes;
mod endings;
mod escapes;
mod leftovers;
mod many_stops;
mod panes;
mod paused_keepers;
#[cfg(target_os = "linux")]
mod pipe_sizes;
mod restarts;
mod stop_paths;
mod stopping;
#[cfg(target_os = "linux")]
mod stuck_launches;
mod surroundings;

use std::fs;
use std::ops::Deref;
use std::time::SystemTime;

use serde_json::{Value, json};

use crate::support::{BINARY, Home, Reply, Run, Stream, eventually_some, require};

/// Makes a shell, and all that it starts from then on, ignore every polite signal.
const DEAF: &str = "trap '' HUP INT TERM";
/// A grace period that no test outlasts: a task that ends within it was not killed.
const ENDLESS_GRACE: u64 = 3600;

/// A daemon, and the launcher that its tasks ask for.
struct Rig {
    home: Home,
    launcher: &'static str,
}

impl Deref for Rig {
    type Target = Home;

    fn deref(&self) -> &Home {
        &self.home
    }
}

impl Rig {
    /// `None` if the launcher's program is not installed.
    fn new(launcher: &'static str) -> Option<Self> {
        (launcher != "tmux" || require("tmux", "tmux")).then(|| {
            let rig = Self { home: Home::new(), launcher };
            rig.serve_carelessly();
            rig
        })
    }

    /// Starts the daemon with all that a task must not inherit: ignored signals, a descriptor, a secret.
    fn serve_carelessly(&self) {
        let line = "trap '' HUP QUIT USR1; umask 0; exec \"$0\" serve </dev/zero 7</dev/zero";
        self.serve_as(self.program("sh").args(["-c", line, BINARY]).env("DAEMON_SECRET", "hunter2"));
    }

    /// Asks for a task with these fields, on this rig's launcher, folder and tmux server.
    fn request(&self, fields: Value) -> Reply {
        let mut request = json!({"launcher": self.launcher, "cwd": self.dir()});
        request.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        request["env"]["TMUX_TMPDIR"] = json!(self.dir());
        if request["env"]["PATH"].is_null() {
            request["env"]["PATH"] = json!(std::env::var("PATH").unwrap());
        }
        self.http().post("/v1/tasks", request)
    }

    #[track_caller]
    fn launch(&self, fields: Value) -> Job<'_> {
        self.job(&self.request(fields).json(201))
    }

    #[track_caller]
    fn shell(&self, line: &str) -> Job<'_> {
        self.launch(json!({"command": line}))
    }

    fn job(&self, task: &Value) -> Job<'_> {
        let text = |field: &str| task[field].as_str().unwrap().to_owned();
        Job { rig: self, id: text("id"), log_path: text("log_path") }
    }

    #[track_caller]
    fn set_session(&self, change: Value) {
        self.http().put("/v1/sessions/default", change).json(200);
    }

    #[track_caller]
    fn tmux_says(&self, args: &[&str]) -> String {
        self.tmux(args).run().ok().trim_end().to_owned()
    }
}

/// A task of a rig.
struct Job<'a> {
    rig: &'a Rig,
    id: String,
    log_path: String,
}

impl Job<'_> {
    fn route(&self, rest: &str) -> String {
        format!("/v1/tasks/{}{rest}", self.id)
    }

    #[track_caller]
    fn now(&self) -> Value {
        self.rig.http().get(&self.route("")).json(200)
    }

    /// Waits until it is final.
    #[track_caller]
    fn end(&self) -> Value {
        self.rig.http().result(&self.id)
    }

    #[track_caller]
    fn stop(&self) -> Value {
        self.begin_stop().finish().json(200)
    }

    fn begin_stop(&self) -> Stream {
        self.rig.http().open("POST", &self.route("/stop"), "{}")
    }

    /// What is on disk.
    #[track_caller]
    fn log(&self) -> String {
        fs::read_to_string(&self.log_path).unwrap()
    }

    #[track_caller]
    fn wait_for_log(&self, text: &str) {
        crate::support::eventually(&format!("the log has {text:?}"), || self.log().contains(text));
    }

    /// Waits until it succeeds, and returns its log.
    #[track_caller]
    fn output(&self) -> String {
        assert_has(&self.end(), json!({"status": "succeeded"}));
        self.log()
    }

    /// The id of the pane that carries its tag.
    #[track_caller]
    fn pane(&self) -> String {
        eventually_some("a pane has the task's tag", || {
            let panes = self.rig.tmux(&["list-panes", "-a", "-F", "#{@taskward_task} #{pane_id}"]).run().stdout;
            panes.lines().find_map(|line| Some(line.strip_prefix(&self.id)?.trim().to_owned()))
        })
    }
}

/// Asserts that `task` has these fields, among others.
#[track_caller]
fn assert_has(task: &Value, fields: Value) {
    for (name, value) in fields.as_object().unwrap() {
        assert_eq!(task.get(name), Some(value), "`{name}` in {task:#}");
    }
}

#[track_caller]
fn assert_reason_has(task: &Value, part: &str) {
    assert!(
        task["reason"].as_str().is_some_and(|reason| reason.contains(part)),
        "no {part:?} in the reason of {task:#}"
    );
}

fn time(task: &Value, field: &str) -> SystemTime {
    humantime::parse_rfc3339(task[field].as_str().unwrap()).unwrap()
}
