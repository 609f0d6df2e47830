//! Looking at and signalling the processes of the benchmark's own daemons.

use std::fs;
use std::os::fd::OwnedFd;
use std::process::{Child, Command};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

/// A process, held by a pidfd, so that a signal never reaches a later holder of its pid.
pub struct Process {
    pub pid: i32,
    handle: OwnedFd,
}

impl Process {
    pub fn open(pid: i32) -> Result<Self> {
        Ok(Self { pid, handle: pidfd_open(Pid::from_raw(pid).context("no pid")?, PidfdFlags::empty())? })
    }

    pub fn signal(&self, signal: Signal) -> Result<()> {
        Ok(pidfd_send_signal(&self.handle, signal)?)
    }

    /// Sends the signal, and waits until the process has exited.
    pub fn end_with(&self, signal: Signal) -> Result<()> {
        self.signal(signal).and_then(|()| self.wait_for_exit())
    }

    pub fn wait_for_exit(&self) -> Result<()> {
        let limit = Timespec { tv_sec: 60, tv_nsec: 0 };
        anyhow::ensure!(poll(&mut [PollFd::new(&self.handle, PollFlags::IN)], Some(&limit))? == 1, "it did not exit");
        Ok(())
    }

    pub fn pause(self) -> Result<Paused> {
        self.signal(Signal::STOP).map(|()| Paused(self))
    }

    pub fn resident_mebibytes(&self) -> f64 {
        proc_sum(format!("/proc/{}/status", self.pid), "VmRSS") / 1024.0
    }
}

/// The process is resumed when this is dropped.
pub struct Paused(Process);

impl Drop for Paused {
    fn drop(&mut self) {
        let _ = self.0.signal(Signal::CONT);
    }
}

/// A child that is killed when this is dropped.
pub struct OwnedChild(pub Child);

impl OwnedChild {
    pub fn spawn(command: &mut Command) -> Result<Self> {
        Ok(Self(command.spawn()?))
    }
}

impl Drop for OwnedChild {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub fn all_pids() -> Result<Vec<i32>> {
    Ok(fs::read_dir("/proc")?.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

pub fn parent_of(pid: i32) -> i32 {
    proc_sum(format!("/proc/{pid}/status"), "PPid") as i32
}

/// The name of a process's program, or nothing if the process is gone.
pub fn name_of(pid: i32) -> String {
    fs::read_to_string(format!("/proc/{pid}/comm")).unwrap_or_default().trim_end().to_owned()
}

/// The sum of the numbers on those lines of a file in `/proc` whose label ends in `field`.
pub fn proc_sum(path: impl AsRef<std::path::Path>, field: &str) -> f64 {
    let text = fs::read_to_string(path).unwrap_or_default();
    let lines = text.lines().filter_map(|line| line.split_once(':')).filter(|(label, _)| label.ends_with(field));
    lines.filter_map(|(_, value)| value.split_whitespace().next()?.parse::<f64>().ok()).sum()
}
