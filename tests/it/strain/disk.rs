use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use serde_json::json;

use super::assert_runs_tasks;
use crate::support::{BINARY, Client, Home, Process, Run, Running, eventually, eventually_some, require};

/// A home on a file system of 8 MiB, in a mount namespace that one sleeping process holds open.
struct SmallDisk {
    home: Home,
    holder: Running,
}

impl SmallDisk {
    fn new() -> Option<Self> {
        if !require("unshare", "util-linux") {
            return None;
        }
        let scratch = Home::new();
        if scratch.program("unshare").args(["-Urm", "true"]).run().code != 0 {
            assert!(std::env::var_os("CI").is_none(), "user namespaces are off");
            eprintln!("skipped: allow user namespaces, with `sysctl kernel.unprivileged_userns_clone=1`");
            return None;
        }
        let mount = "mkdir disk && mount -t tmpfs -o size=8m,mode=700 none disk && echo mounted && exec sleep 600";
        let holder = scratch.program("unshare").args(["-Urm", "sh", "-c", mount]).begin();
        holder.wait_for_stdout("mounted");
        let disk = format!("/proc/{}/root{}/disk", holder.process.pid, scratch.dir().display());
        Some(Self { home: scratch.moved_to(disk.into()), holder })
    }

    fn serve(&self) -> (Process, Client) {
        let mut command = self.home.program("nsenter");
        command.args([
            "--user",
            "--mount",
            "--preserve-credentials",
            "-t",
            &self.holder.process.pid.to_string(),
            BINARY,
            "serve",
        ]);
        (self.home.serve_as(command.env("TASKWARD_HOME", self.home.dir().join("disk"))), self.home.http())
    }

    fn filler(&self) -> PathBuf {
        self.home.root().join("filler")
    }

    fn fill(&self) {
        let mut filler = File::options().create(true).append(true).open(self.filler()).unwrap();
        assert_eq!(io::copy(&mut io::repeat(0), &mut filler).unwrap_err().kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.filler()).unwrap();
    }
}

#[test]
fn a_full_disk_refuses_starts_fails_a_writer_and_holds_results_until_there_is_room() {
    let Some(disk) = SmallDisk::new() else { return };
    let ((_, api), gate, pids) = (disk.serve(), disk.home.gate(), disk.home.pids());
    let blocked = format!("{}; {}", pids.publish("$$"), gate.wait());
    let quiet = api.start(json!({"command": format!("{blocked}; exit 5")}));
    let writer = api.start(json!({"command": format!("{blocked}; seq 100000; sleep 600")}));
    let tasks = pids.wait_for(2);

    disk.fill();
    let refused = eventually_some("a start is refused", || {
        Some(api.post("/v1/tasks", json!({"command": "true", "notify": false}))).filter(|reply| reply.status != 201)
    });
    assert!(refused.error(500, "storage").contains("disk is full"), "{refused:?}");
    tasks.iter().for_each(|_| gate.release());
    tasks.iter().for_each(Process::wait_gone);
    assert_eq!(api.get("/v1/tasks").status, 200, "reading needs no room");

    disk.free();
    eventually("both notices are in the inbox", || {
        api.get("/v1/sessions/default/inbox").json(200)["notices"].as_array().unwrap().len() == 2
    });
    let (quiet, writer) = (api.result(&quiet), api.result(&writer));
    assert_eq!((&quiet["exit_code"], &quiet["capture_complete"]), (&json!(5), &json!(true)), "{quiet}");
    assert_eq!((&writer["status"], &writer["capture_complete"]), (&json!("failed"), &json!(false)), "{writer}");
    assert!(writer["reason"].to_string().contains("No space left"), "{writer}");
    assert_runs_tasks(&api);
}

#[test]
fn a_task_that_ends_on_a_full_disk_with_no_daemon_keeps_its_exit() {
    let Some(disk) = SmallDisk::new() else { return };
    let ((_, api), gate, pids) = (disk.serve(), disk.home.gate(), disk.home.pids());
    let id = api.start(json!({"command": format!("echo early; {}; {}; exit 9", pids.publish("$$"), gate.wait())}));
    eventually("its output is logged", || api.get(&format!("/v1/tasks/{id}/log")).text() == "early\n");
    let task = pids.wait_for(1).remove(0);
    disk.home.crash();
    disk.fill();
    gate.release();
    task.wait_gone();

    let (_, api) = disk.serve();
    disk.free();
    let ended = api.result(&id);
    assert_eq!((&ended["exit_code"], &ended["output"]), (&json!(9), &json!("early\n")), "{ended}");
}
