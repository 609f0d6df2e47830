//! Several descriptors as one, which both a keeper and the async runtime can sleep on.

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::event::Timespec;
use rustix::event::epoll::{self, CreateFlags, Event, EventData, EventFlags};

pub const READABLE: EventFlags = EventFlags::IN;
pub const WRITABLE: EventFlags = EventFlags::OUT;

/// Readable once a descriptor is as it was [set](Alarm::set) for. Each setting rings once.
pub struct Alarm(OwnedFd);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        Ok(Self(epoll::create(CreateFlags::CLOEXEC)?))
    }

    /// Makes a descriptor known, and non-blocking. Only this can fail for want of memory.
    pub fn add(&self, descriptor: impl AsFd) -> io::Result<()> {
        rustix::io::ioctl_fionbio(&descriptor, true)?;
        Ok(epoll::add(&self.0, descriptor, EventData::new_u64(0), EventFlags::ONESHOT)?)
    }

    pub fn set(&self, descriptor: impl AsFd, when: EventFlags) {
        let _ = epoll::modify(&self.0, descriptor, EventData::new_u64(0), when | EventFlags::ONESHOT);
    }

    pub fn silence(&self) {
        let _ = epoll::wait(&self.0, &mut [MaybeUninit::<Event>::uninit(); 8], Some(&Timespec::default()));
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
