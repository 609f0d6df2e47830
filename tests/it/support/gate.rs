use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use nix::sys::stat::Mode;

/// A point at which a task blocks until the test lets it go on.
///
/// ```ignore
/// let task = home.start(&format!("echo before; {}; echo after", gate.wait()));
/// gate.release();
/// ```
pub struct Gate {
    path: PathBuf,
    /// Open at both ends, so that a release neither blocks nor is lost when it comes first.
    fifo: File,
}

impl Gate {
    pub(super) fn at(path: PathBuf) -> Self {
        nix::unistd::mkfifo(&path, Mode::S_IRWXU).unwrap();
        Self { fifo: File::options().read(true).write(true).open(&path).unwrap(), path }
    }

    /// A shell command that blocks until a release, and starts no process. Dropping the gate ends it too.
    pub fn wait(&self) -> String {
        format!("read -r _ <{}", self.path.display())
    }

    /// Lets one waiter through, now or when it arrives.
    pub fn release(&self) {
        (&self.fifo).write_all(b"\n").unwrap();
    }
}
