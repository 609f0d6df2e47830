//! Spawning a task's command with its streams wired, as the direct launcher and a keeper both do.

use std::io::{self, PipeReader};
use std::sync::atomic::AtomicBool;

use crate::input::InputServer;
use crate::model::Launch;
use crate::os::exec::{self, Child};
use crate::os::spawn::CommandStreams;

pub struct Spawned {
    pub child: Child,
    /// One pipe for each of its logs.
    pub outputs: Vec<PipeReader>,
    pub input: Option<InputServer>,
}

/// Blocks for as long as the task's folder or program hangs. A failure leaves no process.
pub fn spawn(launch: &Launch, cancelled: &AtomicBool) -> io::Result<Spawned> {
    let CommandStreams { standard, input, outputs } = CommandStreams::of(launch)?;
    let input = input.map(|end| InputServer::new(end, launch.stdin.as_ref())).transpose()?;
    Ok(Spawned { child: exec::start(launch, standard, cancelled)?, outputs, input })
}
