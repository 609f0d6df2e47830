//! Several descriptors as one, which both a keeper and the async runtime can sleep on.

use std::io;
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::time::Duration;

use polling::{Event, Events};

use super::waiting_thread::readable_after;

/// More than an input server watches.
const MOST_EVENTS: NonZeroUsize = NonZeroUsize::new(8).unwrap();

/// Becomes readable when one of its descriptors is ready. Each request to be notified fires once.
pub struct Poller(polling::Poller);

/// Makes a [`Poller`] readable after a delay.
pub struct PollerTimer(OwnedFd);

impl Poller {
    pub fn new() -> io::Result<Self> {
        polling::Poller::new().map(Self)
    }

    /// Registers a descriptor, and makes it non-blocking. Only this step can fail for lack of memory.
    pub fn add(&self, descriptor: impl AsFd) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        // SAFETY: epoll and kqueue forget a descriptor when it is closed, and no event is traced back to its descriptor.
        match unsafe { self.0.add(descriptor.as_fd().as_raw_fd(), Event::none(0)) } {
            // For kqueue, the crate still remembers a closed descriptor that had this number.
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            added => added,
        }
    }

    pub fn notify_when_readable(&self, descriptor: impl AsFd) {
        let _ = self.0.modify(descriptor, Event::readable(0));
    }

    pub fn notify_when_writable(&self, descriptor: impl AsFd) {
        let _ = self.0.modify(descriptor, Event::writable(0));
    }

    /// Dropping the timer cancels it. `delay` must not be zero.
    pub fn notify_after(&self, delay: Duration) -> io::Result<PollerTimer> {
        let timer = PollerTimer(timer(delay)?);
        self.add(&timer.0)?;
        self.notify_when_readable(&timer.0);
        Ok(timer)
    }

    /// Drops the notifications that have fired.
    pub fn clear(&self) {
        let _ = self.0.wait(&mut Events::with_capacity(MOST_EVENTS), Some(Duration::ZERO));
    }
}

fn timer(delay: Duration) -> io::Result<OwnedFd> {
    #[cfg(target_os = "linux")]
    if !super::backend::is_portable() {
        use rustix::time::{
            Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, timerfd_create, timerfd_settime,
        };

        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC)?;
        let once =
            Itimerspec { it_interval: Default::default(), it_value: delay.try_into().map_err(io::Error::other)? };
        timerfd_settime(&timer, TimerfdTimerFlags::empty(), &once)?;
        return Ok(timer);
    }
    readable_after(move |thread| _ = thread.sleep(delay))
}

impl AsFd for Poller {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
