//! Starting a task's command.
//!
//! A start lasts for as long as the task's folder or program hangs, and must not run the command once it is given up.

mod fork;
mod plan;
#[cfg(target_os = "linux")]
mod stack;
#[cfg(target_os = "linux")]
mod vfork;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::AtomicBool;

pub use plan::{Child, name_before_exec};

use self::plan::{Failure, Plan};
use crate::model::{Launch, text};

/// Starts the command on this stdin, stdout and stderr. The error names what failed.
///
/// Once `cancelled` is set or this process has died, the command never runs, unless its child is under way already. On
/// Linux that child then has its [name](name_before_exec). The portable back end kills it if it hangs.
pub fn start(launch: &Launch, streams: [OwnedFd; 3], cancelled: &AtomicBool) -> io::Result<Child> {
    let program = launch.argv.first().ok_or(io::ErrorKind::InvalidInput)?;
    let plan = Plan::new(launch, program.as_os_str(), streams, cancelled).map_err(Failure::from);
    plan.and_then(spawn).map_err(|failure| {
        let (verb, what, error) = match failure {
            Failure::Enter(error) => ("enter", &launch.cwd, error),
            Failure::Run(error) => ("run", program, error),
        };
        io::Error::new(error.kind(), format!("cannot {verb} {:?}: {error}", text::abridged(&what.lossy(), 200)))
    })
}

fn spawn(plan: Plan<'_>) -> Result<Child, Failure> {
    #[cfg(target_os = "linux")]
    if !super::backend::is_portable() {
        return vfork::spawn(plan);
    }
    fork::spawn(plan)
}
