//! The answers that the `sysinfo` crate has.

use std::io;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

use crate::os::entry::{Entry, ProcessUse};

fn pid_of(pid: i32) -> Pid {
    Pid::from_u32(pid.cast_unsigned())
}

fn read(pids: impl Iterator<Item = i32>, wanted: ProcessRefreshKind) -> io::Result<System> {
    let mut system = System::new().map_err(io::Error::other)?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&Vec::from_iter(pids.map(pid_of))), false, wanted);
    Ok(system)
}

fn nothing() -> ProcessRefreshKind {
    ProcessRefreshKind::nothing().without_tasks()
}

/// Those of the processes that were started with this variable, and its value in each.
pub fn environment_values(pids: &[i32], name: &str) -> io::Result<Vec<(i32, String)>> {
    let system = read(pids.iter().copied(), nothing().with_environ(UpdateKind::Always))?;
    let value_in = |&pid: &i32| {
        let mut variables = system.process(pid_of(pid))?.environ().iter();
        variables.find_map(|variable| Some((pid, variable.to_str()?.strip_prefix(name)?.strip_prefix('=')?.to_owned())))
    };
    Ok(pids.iter().filter_map(value_in).collect())
}

/// The process's command line. Empty if it is gone.
pub fn arguments(pid: i32) -> Vec<String> {
    let system = read([pid].into_iter(), nothing().with_cmd(UpdateKind::Always));
    let words = system.iter().filter_map(|system| system.process(pid_of(pid))).flat_map(sysinfo::Process::cmd);
    words.map(|word| word.to_string_lossy().into_owned()).collect()
}

/// Those of the processes that can be read, with their resident memory.
pub fn usage(processes: Vec<Entry>) -> Vec<ProcessUse> {
    let pids = processes.iter().map(|entry| entry.id.pid);
    let Ok(system) = read(pids, nothing().with_cpu().with_memory()) else { return Vec::new() };
    let with_usage = |Entry { id, program, .. }| {
        let found = system.process(pid_of(id.pid))?;
        let cpu_secs = found.accumulated_cpu_time() as f64 / 1000.0;
        Some(ProcessUse { id, program, cpu_secs, memory_bytes: found.memory() })
    };
    processes.into_iter().filter_map(with_usage).collect()
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn a_variable_and_a_childs_arguments_memory_and_cpu_time_are_read() {
        let line = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done; echo counted; read -r line";
        let mut command = Command::new("sh");
        command.args(["-c", line]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
        let (pid, own_pid) = (child.id().cast_signed(), std::process::id().cast_signed());

        // macOS hides the environment of its own programs, such as that child.
        assert_eq!(environment_values(&[own_pid], "PATH").unwrap(), [(own_pid, std::env::var("PATH").unwrap())]);
        assert_eq!(environment_values(&[own_pid], "PAT").unwrap(), []);
        assert_eq!(arguments(pid)[1..], ["-c", line]);
        let entry = super::super::look_up(pid).unwrap().unwrap();
        let [used] = &usage(vec![entry.clone()])[..] else { panic!("the child is missing") };
        assert!(used.cpu_secs > 0.0 && used.cpu_secs < 60.0 && used.memory_bytes > 100_000, "{used:?}");

        child.wait().unwrap();
        assert_eq!((arguments(pid), usage(vec![entry])), (vec![], vec![]));
    }
}
