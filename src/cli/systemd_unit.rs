use std::env;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Exit, output};
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  taskward systemd-unit    Save it as ~/.config/systemd/user/taskward.service";

const UNIT: &str = include_str!("../../packaging/taskward.service");
const USUAL_START: &str = "ExecStart=%h/.cargo/bin/taskward";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let mut lines = String::new();
        for (name, folder) in Home::locate()?.variables() {
            lines += &format!("Environment=\"{name}={}\"\n", escaped(&folder));
        }
        let program = env::current_exe().context("cannot find this program's own path")?;
        lines += &format!("ExecStart=\"{}\"", escaped(&program));
        output::bytes(UNIT.replace(USUAL_START, &lines).as_bytes())?;
        Ok(Exit::SUCCESS)
    }
}

/// systemd reads C's escapes between quotes, and a percent sign as the start of a specifier.
fn escaped(path: &Path) -> String {
    path.as_os_str().as_encoded_bytes().escape_ascii().to_string().replace('%', "%%")
}
