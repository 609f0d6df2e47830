//! What the hooks know of a conversation's subagents, and the MCP server cannot see for itself.
//!
//! Hooks may run at the same time, so the record is a file that they append lines to.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use taskward_actors::folder::private_file;

const STARTED: &str = "started";
const FINISHED: &str = "finished";
const CALL: &str = "call ";

/// The default is a record with nothing in it.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Subagents(PathBuf);

impl Subagents {
    pub fn beside(link: &Path) -> Self {
        Self(link.with_extension("subagents"))
    }

    /// For a host that says which tool calls are a subagent's.
    pub fn record_call(&self, id: &str) -> io::Result<()> {
        self.append(&format!("{CALL}{id}"))
    }

    /// For a host that does not: any call until [`Self::record_finish`] may be the subagent's.
    pub fn record_start(&self) -> io::Result<()> {
        self.append(STARTED)
    }

    pub fn record_finish(&self) -> io::Result<()> {
        self.append(FINISHED)
    }

    pub fn clear(&self) {
        let _ = fs::remove_file(&self.0);
    }

    /// Whether the tool call with this id may be a subagent's.
    pub fn may_have_made(&self, call: Option<&str>) -> bool {
        let record = fs::read_to_string(&self.0).unwrap_or_default();
        let running = record.lines().fold(0_usize, |running, line| match line {
            STARTED => running + 1,
            FINISHED => running.saturating_sub(1),
            _ => running,
        });
        running > 0 || record.lines().filter_map(|line| line.strip_prefix(CALL)).any(|id| Some(id) == call)
    }

    fn append(&self, line: &str) -> io::Result<()> {
        private_file().append(true).open(&self.0)?.write_all(format!("{line}\n").as_bytes())
    }
}
