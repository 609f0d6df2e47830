//! The supervisor's end of the nursery: a small process with one thread, which forks the keepers.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::Interest;
use tokio::sync::Mutex;

use super::link::{Socket, register};
use crate::job::{self, Job, blocking};
use crate::keeper::files::SpareFiles;
use crate::{keeper, os};

const MOST_SPARES: usize = 16;
/// Spares are for a run of starts. Once that is over, they would only look like a leak.
const SPARES_LAST: Duration = Duration::from_millis(250);

/// Started on first use, and again if it has died.
#[derive(Default)]
pub struct Nursery(Mutex<Option<Running>>);

struct Running {
    socket: tokio::net::UnixStream,
    /// Keepers with no task: forked ahead of need, or back from a brief one.
    spares: Vec<Spare>,
    _dismissal: Option<Job>,
    _process: Reaped,
}

/// A keeper with no task. It ends when this is dropped.
pub struct Spare {
    pub socket: Socket,
    /// Those of its last task, if it has had one.
    pub files: Option<SpareFiles>,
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
        // What glibc caches of freed memory would keep a keeper from giving back half of its heap.
        command.env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0");
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        let process = blocking(move || os::spawn::isolate(&mut command, None).spawn().map(Reaped)).await?;
        ours.set_nonblocking(true)?;
        Ok(Self {
            socket: tokio::net::UnixStream::from_std(ours)?,
            spares: Vec::new(),
            _dismissal: None,
            _process: process,
        })
    }

    async fn fork(&self) -> io::Result<Spare> {
        let (ours, theirs) = UnixStream::pair()?;
        let send = || os::socket::send(&self.socket, b"k", &[theirs.as_fd()]);
        self.socket.async_io(Interest::WRITABLE, send).await?;
        Ok(Spare { socket: register(ours)?, files: None })
    }
}

impl Nursery {
    /// If this takes the last spare, the next one is forked meanwhile.
    pub async fn new_keeper(self: &Arc<Self>) -> io::Result<Spare> {
        let (keeper, nursery) = (self.take_keeper().await?, self.clone());
        if self.0.try_lock().is_ok_and(|running| running.iter().any(|running| !running.spares.is_empty())) {
            return Ok(keeper);
        }
        tokio::spawn(async move {
            if let Some(running) = nursery.0.lock().await.as_mut().filter(|running| running.spares.is_empty())
                && let Ok(spare) = running.fork().await
            {
                nursery.add_spare(running, spare);
            }
        });
        Ok(keeper)
    }

    async fn take_keeper(&self) -> io::Result<Spare> {
        let mut running = self.0.lock().await;
        if let Some(nursery) = &mut *running {
            // One that has spoken could not be forked, or has died since.
            if let Some(spare) =
                std::iter::from_fn(|| nursery.spares.pop()).find(|spare| os::socket::is_quiet(&spare.socket))
            {
                return Ok(spare);
            }
            match nursery.fork().await {
                Err(error) if matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset) => {}
                forked => return forked,
            }
        }
        running.insert(Running::start().await?).fork().await
    }

    /// Takes back the keeper that `relieve` returns. With no room for it, that is not called, and this returns false.
    pub fn take_back(self: &Arc<Self>, relieve: impl FnOnce() -> Spare) -> bool {
        let Ok(mut running) = self.0.try_lock() else { return false };
        let Some(running) = running.as_mut().filter(|running| running.spares.len() < MOST_SPARES) else { return false };
        self.add_spare(running, relieve());
        true
    }

    fn add_spare(self: &Arc<Self>, running: &mut Running, spare: Spare) {
        running.spares.push(spare);
        let nursery = Arc::downgrade(self);
        running._dismissal = Some(job::spawn(async move {
            tokio::time::sleep(SPARES_LAST).await;
            if let Some(nursery) = nursery.upgrade() {
                nursery.0.lock().await.iter_mut().for_each(|running| running.spares.clear());
            }
        }));
    }

    pub async fn close(&self) {
        self.0.lock().await.take();
    }
}
