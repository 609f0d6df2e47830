//! Putting the hooks and the MCP server into a host's settings, and taking them out.

mod adapter;
mod file;
mod json;
mod status;
mod toml;

use std::env;
use std::path::{self, Path, PathBuf};

use adapter::Adapter;
use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Serialize;
pub use status::Status;

use super::{Event, Host};

/// The MCP server's name in a host's settings.
const SERVER: &str = "taskward";

/// A settings file with its new text.
#[derive(Serialize)]
pub struct Change {
    pub path: PathBuf,
    pub text: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Goal {
    Installed,
    Removed,
}

/// What a settings file holds of Taskward's.
#[derive(Clone, Copy)]
enum Contents {
    Hooks,
    Server,
    HooksAndServer,
    ServerInToml,
}

/// One hook, as it goes into the settings.
struct Handler {
    event: Event,
    /// The host's name for the event.
    key: &'static str,
    command: String,
}

pub struct Setup {
    host: Host,
    goal: Goal,
    /// The absolute path of this program.
    program: String,
}

impl Setup {
    pub fn new(host: Host, goal: Goal) -> Result<Self> {
        let program = env::current_exe().context("cannot find this program's own path")?;
        let program =
            program.to_str().context("this program's path is not UTF-8; move it to a folder whose path is")?;
        Ok(Self { host, goal, program: program.to_owned() })
    }

    /// Each file as it would be with nothing else in it.
    pub fn preview(&self) -> Result<Vec<Change>> {
        if let Some(adapter) = self.adapter() {
            return adapter.files(&self.program);
        }
        self.files()?.into_iter().map(|(path, contents)| Ok(Change { path, text: self.edit("", contents)? })).collect()
    }

    /// Brings the files to the goal, and returns those that it changed. If any is refused, none is changed.
    pub fn apply(&self) -> Result<Vec<PathBuf>> {
        if let Some(adapter) = self.adapter() {
            return adapter.apply(self.goal, &self.program);
        }
        let changes = self.changes()?;
        file::write_all(&changes)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    fn changes(&self) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for (path, contents) in self.files()? {
            let refusal = || format!("nothing was changed; correct {} and try again", path.display());
            let before = file::read(&path).with_context(refusal)?;
            let text = self.edit(&before, contents).with_context(refusal)?;
            if text != before {
                changes.push(Change { path, text });
            }
        }
        Ok(changes)
    }

    fn adapter(&self) -> Option<Adapter> {
        match self.host {
            Host::Pi => Some(Adapter::Pi),
            Host::OpenCode => Some(Adapter::OpenCode),
            Host::Claude | Host::Codex | Host::Gemini => None,
        }
    }

    fn edit(&self, text: &str, contents: Contents) -> Result<String> {
        match contents {
            Contents::Hooks => json::edit(self, text, &[json::hooks]),
            Contents::Server => json::edit(self, text, &[json::server]),
            Contents::HooksAndServer => json::edit(self, text, &[json::hooks, json::server]),
            Contents::ServerInToml => toml::server(self, text),
        }
    }

    /// The one with the hooks comes first.
    fn files(&self) -> Result<Vec<(PathBuf, Contents)>> {
        Ok(match self.host {
            Host::Claude => vec![
                (folder("CLAUDE_CONFIG_DIR", ".claude")?.join("settings.json"), Contents::Hooks),
                (folder("CLAUDE_CONFIG_DIR", "")?.join(".claude.json"), Contents::Server),
            ],
            Host::Codex => {
                let folder = folder("CODEX_HOME", ".codex")?;
                vec![(folder.join("hooks.json"), Contents::Hooks), (folder.join("config.toml"), Contents::ServerInToml)]
            }
            Host::Gemini => {
                vec![(folder("GEMINI_CLI_HOME", "")?.join(".gemini/settings.json"), Contents::HooksAndServer)]
            }
            Host::Pi | Host::OpenCode => Vec::new(),
        })
    }

    /// The hooks that the settings are to have.
    fn handlers(&self) -> Result<Vec<Handler>> {
        let (program, host) = (shlex::try_quote(&self.program)?, self.host);
        let handler = |&event: &Event| {
            Some(Handler { event, key: host.name_of(event)?, command: format!("{program} hook {event} --host {host}") })
        };
        Ok(Event::value_variants().iter().filter(|_| self.goal == Goal::Installed).filter_map(handler).collect())
    }

    /// The program of a hook's command, if that is Taskward, wherever it was when it was installed.
    fn own_program(&self, command: &str) -> Option<String> {
        let words = shlex::split(command)?;
        let [program, verb, ..] = &words[..] else { return None };
        // A downloaded copy may be called `taskward-0.1.0`.
        let name = Path::new(program).file_name()?.to_str()?;
        let is_own = verb == "hook" && (*program == self.program || name.starts_with("taskward"));
        is_own.then(|| program.clone())
    }
}

/// The folder that a host's variable names, or else this one within the user's home.
fn folder(variable: &str, within_home: &str) -> Result<PathBuf> {
    let named = env::var_os(variable).filter(|named| !named.is_empty()).map(PathBuf::from);
    let folder = named.or_else(|| Some(env::home_dir()?.join(within_home)));
    Ok(path::absolute(folder.with_context(|| format!("cannot find your home folder; set {variable}"))?)?)
}
