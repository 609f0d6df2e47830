use std::net::SocketAddr;

use anyhow::Result;
use taskward_actors::os::family;

use super::Exit;
use crate::daemon::{self, ServeOptions};
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  taskward serve
  taskward serve --listen 127.0.0.1:7420 --metrics-listen 127.0.0.1:9420";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Also serve the HTTP API on this IP address and port. Callers must send the
    /// token from the file `token` in Taskward's home folder
    /// [default: http.listen in config.toml, or off]
    #[arg(long, value_name = "ADDR", verbatim_doc_comment)]
    listen: Option<SocketAddr>,
    /// Serve /metrics and /healthz on this IP address and port, with no token needed
    /// [default: http.metrics_listen in config.toml, or off]
    #[arg(long, value_name = "ADDR", verbatim_doc_comment)]
    metrics_listen: Option<SocketAddr>,
    /// Report on stdout to the client that is starting this daemon
    #[arg(long, hide = true)]
    detached: bool,
}

impl Args {
    // Its large stack frame would otherwise be paged in for every verb.
    #[inline(never)]
    pub fn run(self) -> Result<Exit> {
        let Self { listen, metrics_listen, detached } = self;
        if detached {
            // It was started as /proc/self/exe, so `ps` would call it "exe".
            family::set_name(c"taskward");
        }
        daemon::serve(Home::locate()?, ServeOptions { listen, metrics_listen, detached })?;
        Ok(Exit::SUCCESS)
    }
}
