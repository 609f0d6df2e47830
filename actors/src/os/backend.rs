//! Whether this process keeps to what any Unix has.

use std::sync::OnceLock;

static IS_PORTABLE: OnceLock<bool> = OnceLock::new();

/// True on macOS, and on Linux with `TASKWARD_PORTABLE=1`.
pub fn is_portable() -> bool {
    let is_asked_for = || std::env::var_os("TASKWARD_PORTABLE").is_some_and(|value| value == "1");
    !cfg!(target_os = "linux") || *IS_PORTABLE.get_or_init(is_asked_for)
}

/// For a keeper, which follows its supervisor and not its own environment. Call it before [`is_portable`].
pub fn choose(is_portable: bool) {
    let _ = IS_PORTABLE.set(is_portable);
}

/// Whether a keeper can become the parent of its task's orphans.
pub fn has_subreaper() -> bool {
    #[cfg(target_os = "linux")]
    if !is_portable() {
        return nix::sys::prctl::get_child_subreaper().is_ok();
    }
    false
}

/// Whether this is how a kernel or a sandbox refuses a whole system call.
#[cfg(target_os = "linux")]
pub(super) fn is_missing_call(error: rustix::io::Errno) -> bool {
    use rustix::io::Errno;
    matches!(error, Errno::NOSYS | Errno::PERM | Errno::OPNOTSUPP | Errno::NODEV)
}
