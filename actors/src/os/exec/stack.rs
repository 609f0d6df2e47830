//! A stack for a child that shares this process's memory.

use std::ffi::c_void;
use std::{io, ptr};

use nix::errno::Errno;
use nix::libc;

/// The page below it cannot be accessed, so an overflow kills the child and does not overwrite the parent's memory.
pub struct GuardedStack {
    start: *mut c_void,
    /// With the guard page.
    length: usize,
}

impl GuardedStack {
    pub fn new(usable_bytes: usize) -> io::Result<Self> {
        let page = rustix::param::page_size();
        let length = usable_bytes.next_multiple_of(page) + page;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        // SAFETY: a new anonymous mapping, at an address of the kernel's choice, overlaps nothing.
        let start = unsafe { libc::mmap(ptr::null_mut(), length, libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) };
        let stack = Self { start: Errno::result(start)?, length };
        // SAFETY: this is the first page of that mapping, which nothing uses yet.
        Errno::result(unsafe { libc::mprotect(stack.start, page, libc::PROT_NONE) })?;
        Ok(stack)
    }

    /// Where the stack begins. It grows downwards.
    pub fn top(&self) -> *mut c_void {
        self.start.wrapping_byte_add(self.length)
    }
}

impl Drop for GuardedStack {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping that `new` made, and the child has left it.
        unsafe { libc::munmap(self.start, self.length) };
    }
}

#[cfg(test)]
mod tests {
    use procfs::process::{MMPermissions, Process};

    use super::*;

    #[test]
    fn the_usable_bytes_can_be_written_and_the_byte_below_them_cannot() {
        let stack = GuardedStack::new(64 * 1024).unwrap();
        let maps = Process::myself().unwrap().maps().unwrap();
        let is_writable = |depth: u64| {
            let address = stack.top() as u64 - depth;
            let map = maps.iter().find(|map| (map.address.0..map.address.1).contains(&address));
            map.unwrap().perms.contains(MMPermissions::WRITE)
        };
        assert_eq!([1, 64 * 1024, 64 * 1024 + 1].map(is_writable), [true, true, false]);
    }
}
