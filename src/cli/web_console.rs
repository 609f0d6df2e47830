use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;

use super::{Caller, Exit, output};

const EXAMPLES: &str = "\
Examples:
  taskward console                          Open it in $BROWSER, or else in the desktop's browser
  taskward console --no-open --port 7421    For a browser at the other end of `ssh -L 7421:127.0.0.1:7421`
  taskward console --close";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Only print the link
    #[arg(long)]
    no_open: bool,
    /// The port on 127.0.0.1 [default: the one that is open, else a free one]
    #[arg(long, value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
    /// Sign every page out, and close the port
    #[arg(long, conflicts_with_all = ["no_open", "port"])]
    close: bool,
}

impl Args {
    pub fn run(self, caller: &Caller) -> Result<Exit> {
        if self.close {
            caller.show(&caller.client.close_web_console()?, |_| String::new())?;
            return Ok(Exit::SUCCESS);
        }
        caller.show(&caller.client.open_web_console(self.port, false)?, |link| link.url.clone())?;
        let is_opened = match browser().filter(|_| !self.no_open) {
            // Other users can read a browser's arguments, so it gets a link that is of no use to them.
            Some(browser) => launch(&browser, &caller.client.open_web_console(self.port, true)?.url),
            None => false,
        };
        let lead = if is_opened { "if no page appears, open" } else { "open" };
        // Once the link has expired the port is closed, so no page can say this.
        output::hint(format_args!(
            "{lead} this link in a browser; it works once, within 5 minutes, and `taskward console` prints a new one"
        ));
        Ok(Exit::SUCCESS)
    }
}

/// With no desktop, xdg-open would start a text browser, which cannot show the page. Over ssh, `open` would show it
/// on the other machine.
fn browser() -> Option<OsString> {
    let set = |variable| env::var_os(variable).filter(|value| !value.is_empty());
    let desktops_opener = match cfg!(target_os = "macos") {
        true => set("SSH_CONNECTION").is_none().then_some("open"),
        false => set("DISPLAY").or_else(|| set("WAYLAND_DISPLAY")).map(|_| "xdg-open"),
    };
    set("BROWSER").or(desktops_opener.map(Into::into))
}

/// Returns whether it started. The browser may run for days, so it gets nothing of this terminal.
fn launch(browser: &OsStr, url: &str) -> bool {
    let mut command = Command::new(browser);
    command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
    command.spawn().inspect_err(|error| output::hint(format_args!("cannot run {}: {error}", browser.display()))).is_ok()
}
