//! Spawning a task's command with its streams wired, as the direct launcher and a keeper both do.

use std::io::{self, PipeReader};

use crate::console::Console;
use crate::model::Launch;
use crate::os::exec::{self, Child};
use crate::os::spawn::Wiring;

pub struct Spawned {
    pub child: Child,
    /// One pipe for each of its logs.
    pub outputs: Vec<PipeReader>,
    pub console: Option<Console>,
}

/// The command comes last, so that a failure leaves no process.
pub fn spawn(launch: &Launch) -> io::Result<Spawned> {
    let Wiring { near, far, outputs } = Wiring::of(launch)?;
    let console = far.map(|far| Console::new(far, launch.stdin.as_ref())).transpose()?;
    Ok(Spawned { child: exec::start(launch, near)?, outputs, console })
}
