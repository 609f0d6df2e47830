//! Writing the adapters for pi and OpenCode where their hosts load them, and taking them out.
//!
//! Both hosts run TypeScript as it is, so the program holds the sources of the adapters and of the Node client.
//!
//! An adapter calls its tools through `taskward mcp --session=S`, with `--channel` where it can wake the agent. It
//! shows the notices in a result's second text block, and relies on the server to acknowledge them.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};

use super::status::Status;
use super::{Change, Goal, file, folder};

/// The first line of the file that a host loads. It tells that file from one of the user's own.
const MARK: &str = "// Written by `taskward hook install`, which overwrites any change.\n";

/// Each path within `clients/`, with its text.
macro_rules! sources {
    ($($path:literal),* $(,)?) => {
        &[$(($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/clients/", $path)))),*]
    };
}

const SHARED: &[(&str, &str)] = sources![
    "adapter/src/notices.ts",
    "adapter/src/permission.ts",
    "adapter/src/tasks.ts",
    "adapter/src/tools.ts",
    "node/src/caller.ts",
    "node/src/client.ts",
    "node/src/connection.ts",
    "node/src/daemon.ts",
    "node/src/errors.ts",
    "node/src/http.ts",
    "node/src/index.ts",
    "node/src/notices.ts",
    "node/src/task.ts",
    "node/src/types.ts",
    "node/src/wire.ts",
];
const PI: &[(&str, &str)] = sources![
    "pi/src/commands.ts",
    "pi/src/index.ts",
    "pi/src/notices.ts",
    "pi/src/permission.ts",
    "pi/src/task-line.ts",
    "pi/src/widget.ts",
];
const OPENCODE: &[(&str, &str)] = sources![
    "opencode/src/conversation.ts",
    "opencode/src/index.ts",
    "opencode/src/permission.ts",
    "opencode/src/shell-line.ts",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Adapter {
    Pi,
    OpenCode,
}

struct Layout {
    /// The file that the host finds and loads.
    entry: PathBuf,
    /// The folder with the copy of `clients/`, which is all Taskward's.
    sources: PathBuf,
}

impl Adapter {
    /// Every file of an installation for the program at this path. The one that the host loads is the last.
    pub fn files(self, program: &str) -> Result<Vec<Change>> {
        let Layout { entry, sources } = self.layout()?;
        let program = serde_json::to_string(program)?;
        let (own, main, export) = match self {
            Self::Pi => (PI, "./clients/pi/src/index.ts", format!("adapter({program})")),
            Self::OpenCode => (
                OPENCODE,
                "./taskward/clients/opencode/src/index.ts",
                format!("{{ id: \"taskward\", server: adapter({program}) }}"),
            ),
        };
        let text = format!("{MARK}import {{ adapter }} from \"{main}\";\n\nexport default {export};\n");
        let copies =
            SHARED.iter().chain(own).map(|&(path, text)| Change { path: sources.join(path), text: text.to_owned() });
        Ok(copies.chain([Change { path: entry, text }]).collect())
    }

    /// Brings the files to the goal, and returns those that it changed.
    pub fn apply(self, goal: Goal, program: &str) -> Result<Vec<PathBuf>> {
        let layout = self.layout()?;
        let entry = &layout.entry;
        let refusal = || format!("nothing was changed; move {} away and try again", entry.display());
        let before = file::read(entry).with_context(refusal)?;
        ensure!(before.is_empty() || before.starts_with(MARK), "{}: Taskward did not write it", refusal());
        if goal == Goal::Removed {
            return layout.remove();
        }
        let changes: Vec<_> = self.files(program)?.into_iter().filter(|wanted| !is_written(wanted)).collect();
        file::write_all(&changes)?;
        Ok(changes.into_iter().map(|change| change.path).collect())
    }

    /// How the installed adapter compares with what this program would install.
    pub fn status(self, program: &str) -> Result<Status> {
        let entry = file::read(&self.layout()?.entry)?;
        Ok(if !entry.starts_with(MARK) {
            Status::Absent
        } else if let Some(gone) = named_program(&entry).filter(|program| file::is_gone(program)) {
            Status::ProgramMissing(gone)
        } else if self.files(program)?.iter().all(is_written) {
            Status::Current(None)
        } else {
            Status::Outdated
        })
    }

    fn layout(self) -> Result<Layout> {
        Ok(match self {
            Self::Pi => {
                let extension = folder("PI_CODING_AGENT_DIR", ".pi/agent")?.join("extensions/taskward");
                Layout { entry: extension.join("index.ts"), sources: extension.join("clients") }
            }
            Self::OpenCode => {
                let plugins = folder("XDG_CONFIG_HOME", ".config")?.join("opencode/plugins");
                Layout { entry: plugins.join("taskward.ts"), sources: plugins.join("taskward/clients") }
            }
        })
    }
}

impl Layout {
    fn remove(self) -> Result<Vec<PathBuf>> {
        let mut removed = Vec::new();
        // The entry goes first, so that a host never loads half an adapter.
        if was_removed(&self.entry, fs::remove_file(&self.entry))? {
            removed.push(self.entry);
        }
        if was_removed(&self.sources, fs::remove_dir_all(&self.sources))? {
            // The folder around it stays if the user has put something there.
            let _ = self.sources.parent().map(fs::remove_dir);
            removed.push(self.sources);
        }
        Ok(removed)
    }
}

/// The path that `files` wrote into the entry file, as the argument of `adapter(...)`.
fn named_program(entry: &str) -> Option<String> {
    serde_json::Deserializer::from_str(entry.split_once("adapter(")?.1).into_iter().next()?.ok()
}

fn was_removed(path: &Path, removal: io::Result<()>) -> Result<bool> {
    match removal {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removal => removal.map(|()| true).with_context(|| format!("cannot remove {}", path.display())),
    }
}

fn is_written(wanted: &Change) -> bool {
    file::read(&wanted.path).is_ok_and(|text| text == wanted.text)
}
