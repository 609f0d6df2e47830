//! All that a keeper holds of its command: the processes, the pipes and the console.

use std::io::PipeReader;
use std::os::fd::{AsFd, OwnedFd};
use std::path::PathBuf;
use std::time::Instant;

use nix::poll::{PollFd, PollFlags, ppoll};

use super::tree::Tree;
use crate::console::Console;
use crate::folder::Folder;
use crate::life::process::Event;
use crate::model::{Stream, TaskConfig, TaskId};
use crate::os::pipe;

pub struct Run {
    pub tree: Tree,
    /// One for each log, or none if the command could not be spawned.
    pub outputs: Vec<PipeReader>,
    pub spills: Vec<(Stream, OwnedFd)>,
    pub console: Option<Console>,
    pub folder: Folder,
    pub task: TaskId,
    pub config: TaskConfig,
    pub began: Instant,
}

impl Run {
    pub fn logs(&self) -> Vec<PathBuf> {
        self.config.stderr.streams().iter().map(|&stream| self.folder.log_of(&self.task, stream)).collect()
    }

    /// Reaps and works the console, as each is due, and returns what can be told of the processes now.
    pub fn news(&mut self, children_are_due: bool, console_is_due: bool) -> Vec<Event> {
        let news = if children_are_due { self.tree.reap() } else { vec![] };
        match &mut self.console {
            Some(console) if console_is_due || !news.is_empty() => console.step(news),
            _ => news,
        }
    }

    /// Processes that were let go would die of SIGPIPE if nobody read their output, so this stays to discard it.
    pub fn see_out(mut self) {
        self.console.iter_mut().for_each(Console::let_go);
        while !self.tree.is_empty() && !self.outputs.is_empty() {
            self.news(true, true);
            let others = [self.tree.as_fd()].into_iter().chain(self.console.iter().map(AsFd::as_fd));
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
