//! What goes into an attempt, and what comes out.

use std::time::Duration;

use tokio::sync::oneshot;

use super::handoff::Handoff;
use crate::input::InputRequest;
use crate::job::Reply;
use crate::life::process::Event;
use crate::log::Full;
use crate::model::{Cause, NeedsInput, Outcome, ProcessIdentity, Signal};

pub enum Message {
    // From the task actor.
    Stop(Cause),
    Timeout(Duration),
    Signal(Signal),
    Input(InputRequest, Reply<()>),
    /// Tell the keeper that the task is handed back, then run this.
    HandBack(Box<dyn FnOnce() + Send>),
    /// Drop some of the oldest output, to make room for another task. The reply is sent only if that made room.
    Shed(Full, oneshot::Sender<()>),
    /// Leave the task to its keeper.
    Detach,

    // From the attempt's own jobs.
    Launched(Box<Handoff>),
    Life(Event),
    /// Timers carry a serial number, as one that was replaced may have fired already.
    Timer(u64),
    Deadline(u64),
    /// A wait for input has begun or ended. The serial number is that of the watch, which input replaces.
    Prompt(u64, Option<NeedsInput>),
    /// A detach has waited for the launcher long enough.
    DetachNow,
    /// The task actor fails on this.
    Panicked(String),
}

/// What an attempt tells its task actor.
pub enum AttemptReport {
    Launched {
        pid: Option<u32>,
        identity: ProcessIdentity,
        hints: Vec<String>,
    },
    /// It has begun to wait for input, or with `None` no longer does.
    NeedsInput(Option<NeedsInput>),
    /// A shared byte budget is full. The reply says whether room was made.
    NeedsRoom(oneshot::Sender<bool>),
    /// `can_restart` is false if a process may still be running, or the log takes no more.
    Ended {
        outcome: Box<Outcome>,
        can_restart: bool,
    },
    Detached,
}
