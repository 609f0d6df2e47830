use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, Exit, output};

const EXAMPLES: &str = "\
Examples:
  taskward completions bash    Save it as ~/.local/share/bash-completion/completions/taskward
  taskward completions zsh     Save it as _taskward, in a folder on $fpath
  taskward completions fish    Save it as ~/.config/fish/completions/taskward.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The shell to print the script for
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<Exit> {
        // Through a buffer, as the generator panics when it cannot write.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "taskward", &mut script);
        output::bytes(&script)?;
        Ok(Exit::SUCCESS)
    }
}
