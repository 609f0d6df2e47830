//! The supervisor's end of the fork server: a small process with one thread, which forks the keepers.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use tokio::io::Interest;
use tokio::sync::Mutex;

use super::link::KeeperLink;
use crate::job::blocking;
use crate::{keeper, os};

/// Started on first use, and again after it has been discarded.
#[derive(Default)]
pub struct ForkServer(Mutex<Option<(ForkSocket, ServerProcess)>>);

/// The way to one process of the fork server.
#[derive(Clone)]
pub struct ForkSocket(Arc<tokio::net::UnixStream>);

/// Killed when dropped. Keepers do not depend on it, so that ends no task.
struct ServerProcess(Child);

impl Drop for ServerProcess {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

impl ForkServer {
    pub async fn socket(&self) -> io::Result<ForkSocket> {
        let mut running = self.0.lock().await;
        match &*running {
            Some((socket, _)) => Ok(socket.clone()),
            None => Ok(running.insert(start().await?).0.clone()),
        }
    }

    /// Kills the process behind `stuck_or_dead`, unless it has been replaced already.
    pub async fn discard(&self, stuck_or_dead: &ForkSocket) {
        if let Some(old) = self.0.lock().await.take_if(|(socket, _)| Arc::ptr_eq(&socket.0, &stuck_or_dead.0)) {
            // A stuck process may be slow to die.
            tokio::task::spawn_blocking(move || drop(old));
        }
    }

    pub async fn close(&self) {
        self.0.lock().await.take();
    }
}

impl ForkSocket {
    /// Asks for a keeper, and returns the link to it without waiting for the fork.
    pub async fn fork(&self) -> io::Result<KeeperLink> {
        os::descriptors::check_room_for_task()?;
        let (ours, theirs) = UnixStream::pair()?;
        self.0.async_io(Interest::WRITABLE, || os::socket::send(&*self.0, b"k", &[theirs.as_fd()])).await?;
        let mut link = KeeperLink::new(ours)?;
        link.in_transit.hold(theirs);
        Ok(link)
    }
}

async fn start() -> io::Result<(ForkSocket, ServerProcess)> {
    let (ours, theirs) = UnixStream::pair()?;
    let mut command = Command::new(os::spawn::own_program()?);
    command.arg0("taskward-keeper").arg(keeper::FLAG).current_dir("/");
    // A supervisor may run within a task, and a sweep of that one must not take these keepers for its own.
    command.env_remove(crate::model::TASK_ID_VARIABLE);
    // What glibc caches of freed memory would keep a keeper from giving back half of its heap.
    command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
    command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
    let process = blocking(move || os::spawn::isolate(&mut command, None).spawn().map(ServerProcess)).await?;
    ours.set_nonblocking(true)?;
    Ok((ForkSocket(Arc::new(tokio::net::UnixStream::from_std(ours)?)), process))
}
