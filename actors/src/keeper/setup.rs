//! What a keeper puts in place before it starts its command.

use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::path::Path;

use super::files::KeeperFiles;
use super::protocol::LaunchSpec;
use super::tree::Parenthood;
use crate::folder::Folder;
use crate::model::{ProcessId, ProcessIdentity};
use crate::os::{backend, process};

pub struct KeeperSetup {
    pub folder: Folder,
    pub files: KeeperFiles,
    pub listener: UnixListener,
    pub parenthood: Parenthood,
    pub mark: File,
    pub identity: ProcessIdentity,
}

impl KeeperSetup {
    /// Fails if the launch has been revoked, or if another keeper has made it.
    pub fn new(spec: &LaunchSpec, listener: Option<OwnedFd>) -> io::Result<Self> {
        backend::choose(spec.portable);
        let listener = listener.ok_or_else(|| io::Error::other("no socket came"))?.into();
        let folder = Folder::at(Path::new(spec.folder.as_os_str()));
        let files = KeeperFiles::of(&folder, &spec.launch.task);
        let keeper = identify(std::process::id().cast_signed());
        let parenthood = Parenthood::new()?;
        let no_subreaper = matches!(parenthood, Parenthood::OnlyChild(_));
        let identity = ProcessIdentity { command: None, keeper, pane: spec.pane.clone(), no_subreaper };
        let mark = files.claim_launch(&identity, spec.socket_inode)?;
        Ok(Self { folder, files, listener, parenthood, mark, identity })
    }
}

pub fn identify(pid: i32) -> Option<ProcessId> {
    Some(process::look_up(pid).ok()??.id)
}
