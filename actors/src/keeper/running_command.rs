//! All that a keeper holds of its command: the processes, the pipes and the input server.

use std::io::PipeReader;
use std::os::fd::{AsFd, BorrowedFd};
use std::path::PathBuf;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, ppoll};

use super::tree::ProcessTree;
use crate::folder::Folder;
use crate::input::InputServer;
use crate::life::process::Event;
use crate::model::{Stream, TaskConfig, TaskId};
use crate::os::pipe;

pub struct RunningCommand {
    pub tree: ProcessTree,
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

    /// Reaps children and runs the input server, as each is due. Returns the events that can be reported now.
    pub fn collect_events(&mut self, children_are_due: bool, input_is_due: bool) -> Vec<Event> {
        let events = if children_are_due { self.tree.reap() } else { vec![] };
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
            let mut watched: Vec<_> = watched.map(|fd| PollFd::new(fd, PollFlags::POLLIN)).collect();
            if self.tree.is_empty() || ppoll(&mut watched, None, None).is_err() {
                return;
            }
            let seen: Vec<_> = watched.iter().map(PollFd::revents).collect();
            let mut hung_up = seen.into_iter().map(|seen| seen.is_some_and(|seen| seen.contains(PollFlags::POLLHUP)));
            self.outputs.retain(|output| hung_up.next() == Some(false) && pipe::discard(output.as_fd()).is_ok());
        }
    }
}
