//! A flood gets a larger pipe, out of a bounded share of the user's limit, and gives it back.

use std::fs::File;

use taskward_actors::os::pipe::{self, DEFAULT_CAPACITY, LARGE_CAPACITY};

use super::*;
use crate::support::eventually;

with_launchers!([keeper, direct]: floods_take_a_bounded_share_and_give_it_back_when_they_are_over);
with_launchers!([keeper]: a_keeper_shrinks_the_pipe_that_a_dead_daemon_left_large);

/// Floods without filling the disk.
fn flood<'a>(rig: &'a Rig, then: &str) -> (Job<'a>, File) {
    let line = format!("cat /dev/zero & echo $! >flood-$TASKWARD_TASK_ID; wait; {then}");
    let job = rig.launch(json!({"command": line, "overflow": "keep_tail", "task_bytes": 4 << 20}));
    let stdout = File::options().write(true).open(format!("/proc/{}/fd/1", job.now()["pid"])).unwrap();
    (job, stdout)
}

fn capacity(pipe: &File) -> u64 {
    rustix::pipe::fcntl_getpipe_size(pipe).unwrap() as u64
}

fn floods_take_a_bounded_share_and_give_it_back_when_they_are_over(rig: &Rig) {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let share = (pipe::user_limit() / 8 / LARGE_CAPACITY) as usize;
    rig.run(&["shutdown"]).ok();
    rig.configure(format!("[limits]\nslots = {0}\nsession_slots = {0}", share + 4));
    rig.serve();
    let (jobs, pipes): (Vec<_>, Vec<_>) = (0..share + 4).map(|_| flood(rig, "exec sleep 600")).unzip();
    let large = || pipes.iter().filter(|pipe| capacity(pipe) > DEFAULT_CAPACITY).count();
    let all_have_flooded = || jobs.iter().all(|job| job.now()["bytes"].as_u64() > Some(8 << 20));
    eventually("the share is in use", || all_have_flooded() && large() == share);

    for job in &jobs {
        let writer = fs::read_to_string(rig.dir().join(format!("flood-{}", job.id))).unwrap();
        crate::support::Process::open(writer.trim().parse().unwrap()).signal(rustix::process::Signal::KILL);
    }
    eventually("all pipes have their usual size", || large() == 0);
    jobs[0].stop();
    let (_next, pipe) = flood(rig, "");
    eventually("the share is free for another flood", || capacity(&pipe) == LARGE_CAPACITY);
}

fn a_keeper_shrinks_the_pipe_that_a_dead_daemon_left_large(rig: &Rig) {
    if !crate::support::has_linux_back_end() {
        return;
    }
    let (_job, pipe) = flood(rig, "");
    eventually("the pipe is large", || capacity(&pipe) == LARGE_CAPACITY);
    rig.crash();
    eventually("the pipe has its usual size", || capacity(&pipe) == DEFAULT_CAPACITY);
}
