use std::env;
use std::path::Path;

use anyhow::{Context, Result};

use super::{Exit, output};
use crate::home::Home;

const EXAMPLES: &str = "\
Examples:
  taskward launchd-agent    Save it as ~/Library/LaunchAgents/taskward.plist";

const AGENT: &str = include_str!("../../packaging/taskward.plist");
const USUAL_PROGRAM: &str = "<string>/usr/local/bin/taskward</string>";
const NO_LOG: &str = "<string>/dev/null</string>";
const NO_VARIABLES: &str = "<dict></dict>";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<Exit> {
        let (home, mut variables) = (Home::locate()?, String::new());
        for (name, folder) in home.variables() {
            variables += &format!("<key>{name}</key>{}", string_element(&folder)?);
        }
        let program = env::current_exe().context("cannot find this program's own path")?;
        let agent = AGENT.replace(USUAL_PROGRAM, &string_element(&program)?);
        let agent = agent.replace(NO_LOG, &string_element(&home.daemon_log())?);
        output::bytes(agent.replace(NO_VARIABLES, &format!("<dict>{variables}</dict>")).as_bytes())?;
        Ok(Exit::SUCCESS)
    }
}

fn string_element(path: &Path) -> Result<String> {
    let text = path.to_str().with_context(|| format!("launchd cannot read {}, which is not UTF-8", path.display()))?;
    Ok(format!("<string>{}</string>", quick_xml::escape::escape(text)))
}
