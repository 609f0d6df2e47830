//! A `main` that skips the standard library's set-up, which reads `/proc/self/maps` to report an overflowing stack
//! politely. That is a tenth of a short command's life. The stack's guard page is the kernel's, and stays.

use std::fs::File;
use std::os::fd::IntoRawFd;

use nix::libc;
use nix::sys::signal::Signal::SIGPIPE;

/// Makes `$main`, which returns an exit code, the entry of a `#![no_main]` program. Only glibc gives it its arguments.
#[doc(hidden)]
#[macro_export]
macro_rules! entry {
    ($main:path) => {
        #[allow(unsafe_code)]
        #[unsafe(export_name = "main")]
        extern "C" fn c_main() -> std::ffi::c_int {
            $crate::os::entry::run($main)
        }
    };
}

/// Does the rest of what the standard library would have done around `main`.
pub fn run(main: fn() -> u8) -> ! {
    for number in 0..3 {
        // SAFETY: asking for a descriptor's flags changes nothing.
        if unsafe { libc::fcntl(number, libc::F_GETFD) } < 0 {
            // Otherwise a file that is opened later would get what is meant for a standard stream.
            let _ = File::options().read(true).write(true).open("/dev/null").map(File::into_raw_fd);
        }
    }
    super::family::ignore(&[SIGPIPE]);
    std::process::exit(std::panic::catch_unwind(main).unwrap_or(101).into())
}
