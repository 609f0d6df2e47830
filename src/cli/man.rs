use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, Exit};

const EXAMPLES: &str = "\
Examples:
  taskward man ~/.local/share/man/man1    Then `man taskward`, or `man taskward-run`";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The folder to write the pages in. It is created if it does not exist
    folder: PathBuf,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let written = std::fs::create_dir_all(&self.folder);
        let written = written.and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder));
        written.with_context(|| format!("cannot write the pages in {}", self.folder.display()))?;
        Ok(Exit::SUCCESS)
    }
}
