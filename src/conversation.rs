//! Which agent conversation a process belongs to.
//!
//! A hook leaves a link from its host's process to the conversation. The MCP server and the commands in the agent's
//! shell descend from that process, and so find the link, even after a clear has outdated their environment.

use std::time::SystemTime;
use std::{env, fs, iter};

use serde::{Deserialize, Serialize};
use taskward_actors::os::process::{self, Entry};
use taskward_actors::shared::{ProcessId, TASK_ID_VARIABLE, TASK_SESSION_VARIABLE, check_session_name};

use crate::home::Home;

/// Codex may hold several conversations in one process, and names the right one afresh for each command.
const CODEX_VARIABLE: &str = "CODEX_THREAD_ID";
/// The variables that name the session when no link is found: without hooks, or in a sandbox that hides the host.
pub const VARIABLES: [&str; 3] = [TASK_SESSION_VARIABLE, "CLAUDE_CODE_SESSION_ID", CODEX_VARIABLE];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub session: String,
    #[serde(rename = "told")]
    pub timing: NoticeTiming,
}

/// When a conversation's hooks show its agent a notice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NoticeTiming {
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
    of_thread(home, env::var(CODEX_VARIABLE).ok().as_deref())
}

/// Like [`current`], for a request in which the host may have said which of its conversations is calling.
pub fn of_thread(home: &Home, thread: Option<&str>) -> Option<Conversation> {
    linked(home, thread).or_else(|| {
        let mut named = VARIABLES.iter().filter_map(|name| env::var(name).ok());
        Some(Conversation {
            session: named.find(|session| check_session_name(session).is_ok())?,
            timing: NoticeTiming::Never,
        })
    })
}

/// The nearest linked ancestor's conversation. `thread` picks one of several, and stands in for a hidden ancestor.
fn linked(home: &Home, thread: Option<&str>) -> Option<Conversation> {
    // A daemon may descend from a host. Its tasks belong to their own sessions all the same.
    let task = env::var(TASK_ID_VARIABLE).ok();
    let links: Vec<Link> = links(home).filter(|link| task.is_none() || link.task == task).collect();
    if links.is_empty() {
        return None;
    }
    let is_named = |link: &&Link| thread == Some(&link.conversation.session);
    let of_host = |host: Entry| links.iter().filter(|link| link.host == host.id).max_by_key(|l| (is_named(l), l.seen));
    ancestors().find_map(of_host).or_else(|| links.iter().find(is_named)).map(|link| link.conversation.clone())
}

/// The links that were made since the machine started.
pub fn links(home: &Home) -> impl Iterator<Item = Link> {
    let paths = fs::read_dir(home.conversations()).into_iter().flatten().flatten().map(|file| file.path());
    let paths = paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
    let links = paths.filter_map(|path| serde_json::from_slice::<Link>(&fs::read(path).ok()?).ok());
    links.filter(|link| link.boot == process::boot_id())
}

/// This process's parent, that one's parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Entry> {
    let look_up = |pid| process::look_up(pid).ok().flatten();
    iter::successors(look_up(std::os::unix::process::parent_id().cast_signed()), move |child| look_up(child.parent))
}
