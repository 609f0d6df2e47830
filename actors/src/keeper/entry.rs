//! Turns the host's program into the fork server, or into the keeper in a tmux pane.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use nix::sys::signal::Signal::{SIGCHLD, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM, SIGTSTP, SIGTTOU, SIGXFSZ};

use super::event_loop::run_keeper;
use super::link::SupervisorLink;
use super::protocol::KeeperReport;
use crate::os::family::{self, Side, SingleThreaded};
use crate::os::socket;

/// As the first argument, makes the program the fork server. With a socket's path after it, one keeper.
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
        Some(path) => socket::connect(Path::new(&path)).map(run_keeper),
        None => run_fork_server(),
    };
    std::process::exit(outcome.inspect_err(|error| eprintln!("taskward keeper: {error}")).is_err().into());
}

pub fn is_in_use() -> bool {
    IN_USE.load(Ordering::Relaxed)
}

/// Forks a keeper for each link that arrives on stdin, until the supervisor is gone. Returns in each keeper too.
fn run_fork_server() -> io::Result<()> {
    // Keepers that end are reaped by the kernel.
    family::ignore(&[SIGCHLD]);
    // A launch that waits here must not be held up for ever, with no supervisor left to replace this process.
    family::resume_when_orphaned();
    let single_threaded = SingleThreaded::check();
    let null = std::fs::File::open("/dev/null")?;
    let mut links = Vec::new();
    while socket::receive(io::stdin(), &mut [0], &mut links)?.length > 0 {
        let Some(link) = links.pop().map(UnixStream::from) else { continue };
        let refusal = match single_threaded.as_ref().map(SingleThreaded::fork) {
            Ok(Ok(Side::Parent)) => continue,
            Ok(Ok(Side::Child)) => {
                // The supervisor must see the fork server's socket close when the fork server dies.
                nix::unistd::dup2_stdin(null)?;
                nix::unistd::setsid()?;
                run_keeper(link);
                return Ok(());
            }
            Ok(Err(error)) => error.to_string(),
            Err(error) => error.to_string(),
        };
        let refusal = KeeperReport::Refused(format!("cannot fork a keeper: {refusal}"));
        SupervisorLink::new(link).send(&refusal, &[]);
    }
    Ok(())
}
