//! Each way to ask for a stop, whole and interrupted, against commands that ignore HUP, INT and TERM.

use std::path::Path;

use super::*;
use crate::support::{Pids, Process, Running, eventually};

with_launchers!([direct, keeper, tmux]:
    a_stop_ends_the_task_and_nothing_else,
    an_interrupted_stop_is_finished,
    a_session_stop_ends_its_tasks_and_nothing_else,
    an_interrupted_session_stop_is_finished,
    a_close_ends_its_tasks_and_removes_their_logs_with_no_notice,
    an_interrupted_close_is_finished,
    a_lapsed_lease_ends_its_tasks_and_nothing_else,
    an_interrupted_lapse_is_finished,
    a_stop_of_everything_ends_every_task,
    an_interrupted_stop_of_everything_is_finished,
    admission_off_ends_every_task_and_refuses_more,
    an_interrupted_admission_off_is_finished_and_lasts,
    a_shutdown_that_stops_tasks_ends_every_task,
    an_interrupted_shutdown_is_finished,
);

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Stop,
    SessionStop,
    Close,
    Lease,
    StopAll,
    AdmissionOff,
    Shutdown,
}

#[derive(Clone, Copy, PartialEq)]
enum Daemon {
    Lives,
    /// Killed with SIGKILL after the first signal, and started again.
    Crashes,
}

/// A deaf task with one queued behind it, a deaf task of another session, and what the user runs beside them.
struct Scene<'a> {
    rig: &'a Rig,
    target: Job<'a>,
    target_pids: Pids,
    /// The one process of the target that heeds TERM.
    canary: Process,
    queued: Job<'a>,
    other: Job<'a>,
    other_pids: Pids,
    twin: Running,
    panes: Option<(String, Process)>,
}

fn deaf_task<'a>(rig: &'a Rig, session: &str) -> (Job<'a>, Pids) {
    let pids = rig.pids();
    let (own, child) = (pids.publish("$$"), pids.publish("$!"));
    let escape = if rig.launcher == "direct" { "" } else { "setsid" };
    let line = format!("sleep 600 & {child}; {DEAF}; {escape} sleep 600 & {child}; {own}; wait");
    let job = rig.launch(json!({"command": line, "session": session, "grace_secs": 1}));
    pids.wait_for(3);
    (job, pids)
}

impl<'a> Scene<'a> {
    fn new(rig: &'a Rig) -> Self {
        rig.set_session(json!({"slots": 1}));
        let ((target, target_pids), (other, other_pids)) = (deaf_task(rig, "default"), deaf_task(rig, "other"));
        // With a keeper it survives a crash, so that only the stop can keep it from running.
        let queued = rig.launch(json!({"command": "touch ran", "queue": true, "launcher": "keeper"}));
        let panes =
            (rig.launcher == "tmux").then(|| target.pane()).map(|pane| (pane.clone(), panes::split(rig, &pane)));
        let twin = rig.program("sleep").arg("600").begin();
        Self {
            rig,
            canary: target_pids.published().remove(0),
            target,
            target_pids,
            queued,
            other,
            other_pids,
            twin,
            panes,
        }
    }

    fn ask(&self, way: Way) -> Stream {
        let (method, route, body) = match way {
            Way::Stop => return self.target.begin_stop(),
            Way::SessionStop => ("POST", "/v1/sessions/default/stop", json!({})),
            Way::Close => ("DELETE", "/v1/sessions/default", json!({})),
            Way::Lease => ("PUT", "/v1/sessions/default", json!({"lease_secs": 1})),
            Way::StopAll => ("POST", "/v1/stop", json!({})),
            Way::AdmissionOff => ("PUT", "/v1/admission", json!({"open": false})),
            Way::Shutdown => ("POST", "/v1/shutdown", json!({"stop_tasks": true})),
        };
        self.rig.http().open(method, route, body.to_string())
    }

    fn carry_out(&self, way: Way, daemon: Daemon) {
        let first = Process::open(self.rig.daemon_pid().unwrap());
        let reply = self.ask(way);
        if daemon == Daemon::Crashes {
            self.canary.wait_gone();
            first.signal(rustix::process::Signal::KILL);
        } else {
            reply.finish().json(200);
            if way != Way::Lease {
                self.target_pids.assert_gone();
            }
        }
        if daemon == Daemon::Crashes || way == Way::Shutdown {
            first.wait_gone();
            eventually("the socket is closed", || self.rig.daemon_pid().is_none());
            self.rig.serve_carelessly();
        }
    }

    fn check_tasks(&self, way: Way, daemon: Daemon) {
        assert_has(&self.target.end(), json!({"status": "cancelled"}));
        self.target_pids.assert_gone();

        assert_has(&self.queued.end(), json!({"status": if way == Way::Stop { "succeeded" } else { "cancelled" }}));
        assert_eq!(self.rig.dir().join("ran").exists(), way == Way::Stop);

        if matches!(way, Way::StopAll | Way::AdmissionOff | Way::Shutdown) {
            assert_has(&self.other.end(), json!({"status": "cancelled"}));
            self.other_pids.assert_gone();
        } else if daemon == Daemon::Crashes && self.rig.launcher == "direct" {
            assert_has(&self.other.end(), json!({"status": "lost"}));
            self.other_pids.assert_gone();
        } else {
            assert_has(&self.other.now(), json!({"status": "running", "stopping": false}));
            assert_eq!(self.other_pids.alive().len(), 3);
        }
    }

    fn check_what_remains(&self, way: Way) {
        let closed = way == Way::Close;
        eventually("only a close has removed the log", || Path::new(&self.target.log_path).exists() != closed);
        assert!(Path::new(&self.other.log_path).exists());
        let inbox = self.rig.http().get("/v1/sessions/default/inbox").json(200);
        let notices =
            inbox["notices"].as_array().unwrap().iter().filter(|notice| notice["task"]["id"] == self.target.id);
        assert_eq!(notices.count(), usize::from(!closed), "{inbox:#}");

        let next = self.rig.request(json!({"command": "true", "session": "third"}));
        assert_eq!(next.status, if way == Way::AdmissionOff { 503 } else { 201 }, "{next:?}");

        assert!(self.twin.process.is_alive());
        if let Some((own, users)) = &self.panes {
            eventually("the task's pane is closed", || !panes::all(self.rig).contains(own));
            assert!(users.is_alive());
        }
    }
}

fn check(rig: &Rig, way: Way, daemon: Daemon) {
    let scene = Scene::new(rig);
    scene.carry_out(way, daemon);
    scene.check_tasks(way, daemon);
    scene.check_what_remains(way);
}

fn a_stop_ends_the_task_and_nothing_else(rig: &Rig) {
    check(rig, Way::Stop, Daemon::Lives);
}

fn an_interrupted_stop_is_finished(rig: &Rig) {
    check(rig, Way::Stop, Daemon::Crashes);
}

fn a_session_stop_ends_its_tasks_and_nothing_else(rig: &Rig) {
    check(rig, Way::SessionStop, Daemon::Lives);
}

fn an_interrupted_session_stop_is_finished(rig: &Rig) {
    check(rig, Way::SessionStop, Daemon::Crashes);
}

fn a_close_ends_its_tasks_and_removes_their_logs_with_no_notice(rig: &Rig) {
    check(rig, Way::Close, Daemon::Lives);
}

fn an_interrupted_close_is_finished(rig: &Rig) {
    check(rig, Way::Close, Daemon::Crashes);
}

fn a_lapsed_lease_ends_its_tasks_and_nothing_else(rig: &Rig) {
    check(rig, Way::Lease, Daemon::Lives);
}

fn an_interrupted_lapse_is_finished(rig: &Rig) {
    check(rig, Way::Lease, Daemon::Crashes);
}

fn a_stop_of_everything_ends_every_task(rig: &Rig) {
    check(rig, Way::StopAll, Daemon::Lives);
}

fn an_interrupted_stop_of_everything_is_finished(rig: &Rig) {
    check(rig, Way::StopAll, Daemon::Crashes);
}

fn admission_off_ends_every_task_and_refuses_more(rig: &Rig) {
    check(rig, Way::AdmissionOff, Daemon::Lives);
}

fn an_interrupted_admission_off_is_finished_and_lasts(rig: &Rig) {
    check(rig, Way::AdmissionOff, Daemon::Crashes);
}

fn a_shutdown_that_stops_tasks_ends_every_task(rig: &Rig) {
    check(rig, Way::Shutdown, Daemon::Lives);
}

fn an_interrupted_shutdown_is_finished(rig: &Rig) {
    check(rig, Way::Shutdown, Daemon::Crashes);
}
