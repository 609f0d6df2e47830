//! A FUSE mount that stops answering when told to, as a network mount does when its server is gone.
//!
//! This file uses nothing else of the tests, so that the benchmark can include it.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, UNIX_EPOCH};

use fuser::{
    AccessFlags, BackgroundSession, Config, Errno, FileAttr, FileHandle, FileType, Filesystem, INodeNo, ReplyAttr,
    ReplyEmpty, ReplyEntry, Request,
};

/// An empty folder. It recovers and is unmounted when this is dropped, so declare it after the `Home` that holds it.
///
/// The first caller that hangs cannot be killed until the folder recovers, as the kernel has passed its request on.
pub struct HangingFolder {
    path: PathBuf,
    switch: Arc<Switch>,
    _session: BackgroundSession,
}

#[derive(Default)]
struct Switch {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    hangs: bool,
    has_blocked_caller: bool,
}

impl HangingFolder {
    /// Creates `path` and mounts the folder there. It answers until [`Self::hang`].
    ///
    /// `None` if this user may not mount it. A test then returns early; with `CI` set it fails instead.
    pub fn mount(path: PathBuf) -> Option<Self> {
        std::fs::create_dir_all(&path).unwrap();
        let switch = Arc::new(Switch::default());
        match fuser::spawn_mount(EmptyFolder(switch.clone()), &path, &Config::default()) {
            Ok(session) => Some(Self { path, switch, _session: session }),
            Err(error) => {
                let advice = format!("cannot mount a FUSE folder ({error}): install fuse3, and allow /dev/fuse");
                assert!(std::env::var_os("CI").is_none(), "{advice}");
                // Not `eprintln!`, whose output the test harness hides when a test passes.
                let _ = writeln!(io::stderr(), "skipped: {advice}");
                None
            }
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// From now on, whoever enters the folder, looks at it or looks for a file in it blocks.
    pub fn hang(&self) {
        self.switch.state.lock().unwrap().hangs = true;
    }

    /// Answers the blocked callers, and all later ones.
    pub fn recover(&self) {
        *self.switch.state.lock().unwrap() = State::default();
        self.switch.changed.notify_all();
    }

    pub fn has_blocked_caller(&self) -> bool {
        self.switch.state.lock().unwrap().has_blocked_caller
    }
}

impl Drop for HangingFolder {
    fn drop(&mut self) {
        self.recover();
        // A plain unmount is refused while a process is still in the folder.
        let _ = nix::mount::umount2(&self.path, nix::mount::MntFlags::MNT_DETACH);
    }
}

struct EmptyFolder(Arc<Switch>);

impl EmptyFolder {
    fn block_while_hanging(&self) {
        let mut state = self.0.state.lock().unwrap();
        while state.hangs {
            state.has_blocked_caller = true;
            state = self.0.changed.wait(state).unwrap();
        }
    }
}

impl Filesystem for EmptyFolder {
    fn lookup(&self, _: &Request, _: INodeNo, _: &OsStr, reply: ReplyEntry) {
        self.block_while_hanging();
        reply.error(Errno::ENOENT);
    }

    fn access(&self, _: &Request, _: INodeNo, _: AccessFlags, reply: ReplyEmpty) {
        self.block_while_hanging();
        reply.ok();
    }

    fn getattr(&self, _: &Request, ino: INodeNo, _: Option<FileHandle>, reply: ReplyAttr) {
        self.block_while_hanging();
        let attributes = FileAttr {
            ino,
            size: 0,
            blocks: 0,
            atime: UNIX_EPOCH,
            mtime: UNIX_EPOCH,
            ctime: UNIX_EPOCH,
            crtime: UNIX_EPOCH,
            kind: FileType::Directory,
            perm: 0o755,
            nlink: 2,
            uid: nix::unistd::getuid().as_raw(),
            gid: nix::unistd::getgid().as_raw(),
            rdev: 0,
            flags: 0,
            blksize: 512,
        };
        // Never cached, so that each call comes here.
        reply.attr(&Duration::ZERO, &attributes);
    }
}
