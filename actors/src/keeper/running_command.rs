//! All that a keeper holds of its command: the processes, the pipes and the input server.

use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, poll};

use super::tree::ProcessTree;
use crate::folder::Folder;
use crate::input::InputServer;
use crate::life::process::Event;
use crate::model::{Stream, TaskConfig, TaskId};
use crate::os::pipe;

/// How long the keeper logs for one order, before it turns to its other work.
const LOG_BURST: Duration = Duration::from_millis(10);

pub struct RunningCommand {
    pub tree: Box<dyn ProcessTree>,
    /// One for each log, or none if the command could not be spawned.
    pub outputs: Vec<PipeReader>,
    pub input: Option<InputServer>,
    pub folder: Folder,
    pub task: TaskId,
    pub config: TaskConfig,
    pub began: Instant,
}

impl RunningCommand {
    pub fn logs(&self) -> Vec<PathBuf> {
        self.config.stderr.streams().iter().map(|&stream| self.folder.log_of(&self.task, stream)).collect()
    }

    pub fn output(&self, stream: Stream) -> Option<BorrowedFd<'_>> {
        self.outputs.get(stream as usize).map(AsFd::as_fd)
    }

    /// Moves up to `most` bytes of output to `position` in the log's file, for as long as they keep coming.
    pub fn log(&self, stream: Stream, position: u64, most: u64) -> io::Result<u64> {
        let output = self.output(stream).ok_or(io::ErrorKind::InvalidInput)?;
        let file = File::options().write(true).open(self.folder.log_of(&self.task, stream))?;
        let (began, mut logged) = (Instant::now(), 0);
        loop {
            let moved = pipe::move_to_file(output, &file, position + logged, most - logged)?;
            logged += moved;
            if moved == 0 || logged == most || began.elapsed() >= LOG_BURST || !pipe::has_more_soon(output) {
                return Ok(logged);
            }
        }
    }

    /// Reaps children and runs the input server, as each is due. Returns the events that can be reported now.
    pub fn collect_events(&mut self, children_are_due: bool, input_is_due: bool) -> Vec<Event> {
        let events = if children_are_due { self.tree.reap() } else { vec![] };
        self.pass_through_input(events, input_is_due)
    }

    /// The input server holds events back until the terminal's last output is in the pipe.
    pub fn pass_through_input(&mut self, events: Vec<Event>, input_is_due: bool) -> Vec<Event> {
        match &mut self.input {
            Some(input) if input_is_due || !events.is_empty() => input.step(events),
            _ => events,
        }
    }

    /// Returns when the processes that were left running no longer need a reader. Without one they would get SIGPIPE.
    pub fn discard_output_of_leftovers(mut self) {
        self.input.iter_mut().for_each(InputServer::end_input);
        while !self.tree.is_empty() && !self.outputs.is_empty() {
            self.collect_events(true, true);
            let others = [self.tree.as_fd()].into_iter().chain(self.input.iter().map(AsFd::as_fd));
            let watched = self.outputs.iter().map(AsFd::as_fd).chain(others);
            let mut watched: Vec<_> = watched.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
            if self.tree.is_empty() || rustix::io::retry_on_intr(|| poll(&mut watched, None)).is_err() {
                return;
            }
            let seen: Vec<_> = watched.iter().map(PollFd::revents).collect();
            let mut hung_up = seen.into_iter().map(|seen| seen.contains(PollFlags::HUP));
            self.outputs.retain(|output| hung_up.next() == Some(false) && pipe::discard(output.as_fd()).is_ok());
        }
    }
}
