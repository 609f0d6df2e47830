//! Which agent conversation a process belongs to.
//!
//! A hook leaves a link from its host's process to the conversation. The MCP server and the commands in the agent's
//! shell descend from that process, and so find the link, even after a clear has outdated their environment.

use std::path::PathBuf;
use std::time::SystemTime;
use std::{env, fs, iter};

use serde::{Deserialize, Serialize};
use taskward_actors::model::{ProcessId, TASK_ID_VARIABLE, TASK_SESSION_VARIABLE, check_session_name};
use taskward_actors::os::process::{self, Entry};

use crate::home::Home;

/// Codex may hold several conversations in one process, and names the right one afresh for each command.
const CODEX_VARIABLE: &str = "CODEX_THREAD_ID";
/// What names the session where no link is in sight: without hooks, or in a sandbox that hides the host.
pub const VARIABLES: [&str; 3] = [TASK_SESSION_VARIABLE, "CLAUDE_CODE_SESSION_ID", CODEX_VARIABLE];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub session: String,
    pub told: Told,
}

/// How a conversation's hooks tell its agent of a notice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Told {
    /// Even while it is idle.
    Woken,
    /// During a turn, or before the next.
    NextTurn,
    /// No hook has run for it.
    Never,
}

/// A conversation that a host's process holds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Link {
    pub conversation: Conversation,
    pub host: ProcessId,
    pub boot: String,
    /// The task that the host itself runs in.
    pub task: Option<String>,
    /// When a hook last ran for it.
    pub seen: SystemTime,
}

/// The conversation that this process belongs to now.
pub fn current(home: &Home) -> Option<Conversation> {
    linked(home).or_else(|| {
        let mut named = VARIABLES.iter().filter_map(|name| env::var(name).ok());
        Some(Conversation { session: named.find(|session| check_session_name(session).is_ok())?, told: Told::Never })
    })
}

fn linked(home: &Home) -> Option<Conversation> {
    // A daemon may descend from a host. Its tasks belong to their own sessions all the same.
    let task = env::var(TASK_ID_VARIABLE).ok();
    let applies = |link: &Link| link.boot == process::boot_id() && (task.is_none() || link.task == task);
    let links: Vec<Link> = links(home).filter_map(|(_, link)| link).filter(applies).collect();
    if links.is_empty() {
        return None;
    }
    let named = env::var(CODEX_VARIABLE).ok();
    let rank = |link: &&Link| (named.as_ref() == Some(&link.conversation.session), link.seen);
    let nearest = ancestors().find_map(|host| links.iter().filter(|link| link.host == host.id).max_by_key(rank));
    nearest.map(|link| link.conversation.clone())
}

/// Each link's file, with the link if it can be read.
pub fn links(home: &Home) -> impl Iterator<Item = (PathBuf, Option<Link>)> {
    let paths = fs::read_dir(home.conversations()).into_iter().flatten().flatten().map(|file| file.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "json")).map(|path| {
        let link = fs::read(&path).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
        (path, link)
    })
}

/// This process's parent, that one's parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Entry> {
    let look_up = |pid| process::look_up(pid).ok().flatten();
    iter::successors(look_up(std::os::unix::process::parent_id().cast_signed()), move |child| look_up(child.parent))
}
