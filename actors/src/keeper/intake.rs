//! A keeper between tasks: it waits for a charter, and puts in place all that must be there before a command starts.

use std::fs::File;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use super::files::Files;
use super::process::Keeper;
use super::protocol::{self, Charter, Inbound, Report};
use crate::folder::Folder;
use crate::model::{ProcessId, ProcessIdentity};
use crate::os::family::Reaper;
use crate::os::{process, socket};

pub struct Link {
    pub socket: UnixStream,
    pub inbound: Inbound,
}

impl Link {
    pub fn new(socket: UnixStream) -> Self {
        Self { socket, inbound: Inbound::default() }
    }

    /// A failure shows as the link's end when it is next read, after any orders that are still in it.
    pub fn send(&self, report: &Report, descriptors: &[BorrowedFd<'_>]) {
        let _ = socket::send(&self.socket, &protocol::encode(report), descriptors);
    }

    fn charter(&mut self) -> Option<Charter> {
        loop {
            match self.inbound.next() {
                None if self.inbound.fill(&self.socket).unwrap_or(false) => {}
                charter => return charter,
            }
        }
    }
}

pub struct Footing {
    pub listener: UnixListener,
    pub reaper: Reaper,
    pub mark: File,
    pub files: Files,
    pub identity: ProcessIdentity,
}

pub fn identify(pid: i32) -> Option<ProcessId> {
    Some(process::look_up(pid).ok()??.id)
}

/// Runs a keeper to its end. It launches nothing unless a whole charter arrives.
pub fn keep(socket: UnixStream) {
    let keeper = identify(std::process::id().cast_signed());
    let mut next = take_task(Link::new(socket), None, keeper);
    while let Some((link, listener)) = next {
        next = take_task(link, Some(listener), keeper);
    }
}

/// Returns what the keeper goes on with, if it is to stay for another task.
fn take_task(
    mut link: Link,
    last_listener: Option<UnixListener>,
    keeper: Option<ProcessId>,
) -> Option<(Link, UnixListener)> {
    let reaper = Reaper::new();
    let mut charter = link.charter()?;
    let folder = Folder::at(Path::new(charter.folder.as_os_str()));
    let files = Files::of(&folder, &charter.launch.task);
    let identity = ProcessIdentity { command: None, keeper, pane: charter.pane.take() };
    let listener = link.inbound.take_descriptor().map(UnixListener::from).or(last_listener);
    let spare_mark = charter.spare_mark.as_ref().map(|path| Path::new(path.as_os_str()));
    let footing = listener.ok_or_else(|| io::Error::other("no socket came")).and_then(|listener| {
        Ok(Footing { listener, reaper: reaper?, mark: files.create_mark(&identity, spare_mark)?, files, identity })
    });
    match footing {
        Ok(footing) => Keeper::launch(charter, &folder, link, footing).watch(),
        Err(error) => {
            link.send(&Report::Refused(format!("its keeper could not set itself up: {error}")), &[]);
            None
        }
    }
}
