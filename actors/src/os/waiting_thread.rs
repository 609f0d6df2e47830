//! A descriptor for an event that the system has none for. A thread waits for the event.

use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, poll};

const STACK_BYTES: usize = 256 * 1024;

pub struct WaitingThread(UnixStream);

impl WaitingThread {
    /// Returns false, and does so early, if the descriptor has been closed.
    pub fn sleep(&self, time: Duration) -> bool {
        let (mut watched, time) = ([PollFd::new(&self.0, PollFlags::IN)], time.try_into().ok());
        rustix::io::retry_on_intr(|| poll(&mut watched, time.as_ref())) != Ok(1)
    }
}

/// A descriptor that becomes readable once `wait` has returned.
pub fn readable_after(wait: impl FnOnce(&WaitingThread) + Send + 'static) -> io::Result<OwnedFd> {
    let (descriptor, other_end) = UnixStream::pair()?;
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let thread = WaitingThread(other_end);
        wait(&thread);
        // Closing is not enough: a child between fork and exec shares the socket.
        let _ = thread.0.shutdown(Shutdown::Both);
    })?;
    Ok(descriptor.into())
}
