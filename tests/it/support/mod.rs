//! What the tests share. Everything here waits for a condition, and panics if it never comes.

mod gate;
#[cfg(target_os = "linux")]
mod handle_linux;
#[cfg(target_os = "macos")]
mod handle_macos;
#[cfg(target_os = "linux")]
mod hanging_folder;
mod home;
mod http;
mod process;
mod program;
mod released;

use std::time::{Duration, Instant};

pub use gate::Gate;
#[cfg(target_os = "linux")]
use handle_linux as handle;
#[cfg(target_os = "macos")]
use handle_macos as handle;
#[cfg(target_os = "linux")]
pub use hanging_folder::HangingFolder;
pub use home::{BINARY, Home};
pub use http::{Client, Reply, Stream};
pub use process::{Pids, Process};
pub use program::{Ran, Run, Running};
pub use released::{Released, profile_folder};
pub use taskward_actors::os::backend::is_portable;

/// Only a hang takes this long, even on a loaded machine.
pub const HANG: Duration = Duration::from_secs(60);

/// Waits until `check` holds. `what` completes "gave up waiting until …".
#[track_caller]
pub fn eventually(what: &str, mut check: impl FnMut() -> bool) {
    eventually_some(what, || check().then_some(()));
}

/// Waits until `find` has something, and returns it.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut find: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = find() {
            return found;
        }
        assert!(began.elapsed() < HANG, "gave up waiting until {what}");
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    }
}

/// Where `program` is on the PATH.
pub fn which(program: &str) -> Option<std::path::PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Whether `program` is installed. A test returns early if not; with `CI` set it fails instead.
#[must_use]
#[track_caller]
pub fn require(program: &str, package: &str) -> bool {
    let found = which(program).is_some();
    if !found {
        skip(&format!("`{program}` is missing: install {package}"));
    }
    found
}

/// Says why a test is about to return early. With `CI` set it fails the test instead.
#[track_caller]
pub fn skip(why: &str) {
    assert!(std::env::var_os("CI").is_none(), "{why}");
    say_skipped(why);
}

fn say_skipped(why: &str) {
    // Not `eprintln!`, whose output the test harness hides when a test passes.
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("skipped: {why}\n").as_bytes());
}

/// Whether the daemons use Linux's own back end. A test of what only that can do returns early if not.
#[must_use]
pub fn has_linux_back_end() -> bool {
    if is_portable() {
        say_skipped("the portable back end does not promise this");
    }
    !is_portable()
}

/// Whether there is a `/proc`. A test that needs it to see its result returns early if not.
#[must_use]
pub fn has_proc() -> bool {
    if !cfg!(target_os = "linux") {
        say_skipped("it reads /proc");
    }
    cfg!(target_os = "linux")
}
