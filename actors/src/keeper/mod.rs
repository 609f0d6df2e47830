//! The keeper: one small process for each task, which holds its whole tree and stands in for a dead supervisor.
//!
//! All here but `protocol` and `files` runs in the nursery or in a keeper, with no async runtime.

pub mod files;
mod intake;
mod mirror;
mod process;
pub mod protocol;
mod run;
mod stand_in;
mod tree;

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU, SIGXFSZ};

use self::protocol::Report;
use crate::os::family::{self, Side, SingleThreaded};
use crate::os::socket;

/// As the first argument, makes the program the nursery. With a socket's path after it, one keeper.
pub const FLAG: &str = "--taskward-keeper";

static IN_USE: AtomicBool = AtomicBool::new(false);

/// Makes the keeper this program's default launcher, and offers the tmux launcher. Call it first in `main`.
///
/// A keeper is one small process for each task. No descendant can get away from it, and with a
/// [folder](crate::api::Builder::folder) its task survives a crash of the host. Keepers are copies of the host's own
/// program: in them this call never returns. So it must come before any thread or async runtime is started.
///
/// ```no_run
/// # use taskward_actors::api as taskward;
/// fn main() -> std::io::Result<()> {
///     taskward::use_keeper();
///     tokio::runtime::Runtime::new()?.block_on(async { /* build a supervisor */ });
///     Ok(())
/// }
/// ```
pub fn use_keeper() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_none_or(|first| first != FLAG) {
        IN_USE.store(true, Ordering::Relaxed);
        return;
    }
    family::set_name(c"taskward-keeper");
    family::ignore(&[SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTSTP, SIGTTOU, SIGXFSZ]);
    let outcome = match arguments.next() {
        Some(path) => socket::connect(Path::new(&path)).map(intake::keep),
        None => nursery(),
    };
    std::process::exit(outcome.inspect_err(|error| eprintln!("taskward keeper: {error}")).is_err().into());
}

pub fn is_in_use() -> bool {
    IN_USE.load(Ordering::Relaxed)
}

/// Forks a keeper for each link that arrives on stdin, until the supervisor is gone. Returns in each keeper too.
fn nursery() -> io::Result<()> {
    // Keepers that end are reaped by the kernel.
    family::ignore(&[SIGCHLD]);
    let alone = SingleThreaded::check();
    let null = std::fs::File::open("/dev/null")?;
    let mut links = Vec::new();
    while socket::receive(io::stdin(), &mut [0], &mut links)? > 0 {
        let Some(link) = links.pop().map(UnixStream::from) else { continue };
        let refusal = match alone.as_ref().map(SingleThreaded::fork) {
            Ok(Ok(Side::Parent)) => continue,
            Ok(Ok(Side::Child)) => {
                // The supervisor must see the nursery's socket close when the nursery dies.
                nix::unistd::dup2_stdin(null)?;
                nix::unistd::setsid()?;
                intake::keep(link);
                return Ok(());
            }
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        let refusal = Report::Refused(format!("cannot fork a keeper: {refusal}"));
        let _ = socket::send(&link, &protocol::encode(&refusal), &[]);
    }
    Ok(())
}
