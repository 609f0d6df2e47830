//! The kernel's secure random source. Libraries find it with `dlsym`, which fails in a static program, and then need a
//! descriptor that may not be there to have.

use nix::libc;

pub fn number() -> u128 {
    let mut bytes = [0; 16];
    // SAFETY: the pointer and the length are those of one live array.
    while unsafe { libc::getrandom(bytes.as_mut_ptr().cast(), bytes.len(), 0) } != 16 {
        assert_eq!(nix::errno::Errno::last(), nix::errno::Errno::EINTR, "the system refuses `getrandom`");
    }
    u128::from_ne_bytes(bytes)
}
