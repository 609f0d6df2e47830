//! The supervisor's end of the nursery: a small process with one thread, which forks the keepers.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use tokio::io::Interest;
use tokio::sync::Mutex;

use crate::job::blocking;
use crate::{keeper, os};

/// Started on first use, and again if it has died.
#[derive(Default)]
pub struct Nursery(Mutex<Option<Running>>);

struct Running {
    socket: tokio::net::UnixStream,
    _process: Reaped,
}

/// Keepers do not depend on the nursery, so killing it ends no task.
struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl Running {
    async fn start() -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut command = Command::new(os::spawn::OWN_PROGRAM);
        command.arg0("taskward-keeper").arg(keeper::FLAG).current_dir("/");
        // A supervisor may run within a task, and a sweep of that one must not take these keepers for its own.
        command.env_remove(crate::model::TASK_ID_VARIABLE);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let process = blocking(move || os::spawn::isolate(&mut command, None).spawn().map(Reaped)).await?;
        ours.set_nonblocking(true)?;
        Ok(Self { socket: tokio::net::UnixStream::from_std(ours)?, _process: process })
    }

    async fn send(&self, link: &UnixStream) -> io::Result<()> {
        let send = || os::socket::send(&self.socket, b"k", &[link.as_fd()]);
        self.socket.async_io(Interest::WRITABLE, send).await.map(drop)
    }
}

impl Nursery {
    /// Has a keeper forked, and returns the link to it.
    pub async fn new_keeper(&self) -> io::Result<UnixStream> {
        let (ours, theirs) = UnixStream::pair()?;
        let mut running = self.0.lock().await;
        if let Some(nursery) = &*running {
            match nursery.send(&theirs).await {
                Err(error) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {}
                sent => return sent.map(|()| ours),
            }
        }
        running.insert(Running::start().await?).send(&theirs).await?;
        Ok(ours)
    }

    pub async fn close(&self) {
        self.0.lock().await.take();
    }
}
