//! Which agent conversation a process belongs to.
//!
//! A hook leaves a link from its host's process to the conversation. The MCP server and the commands in the agent's
//! shell descend from that process, and so find the link, even after a clear has outdated their environment.

mod subagents;

use std::path::Path;
use std::time::SystemTime;
use std::{env, fs, iter};

use serde::{Deserialize, Serialize};
pub use subagents::Subagents;
use taskward_actors::os::process::{self, Entry};
use taskward_actors::shared::{ProcessId, TASK_ID_VARIABLE, TASK_SESSION_VARIABLE, check_session_name};

use crate::home::Home;

/// Codex may hold several conversations in one process, and names the right one afresh for each command. In a
/// subagent, only the first names the conversation. An older Codex has only the second.
const CODEX_VARIABLES: [&str; 2] = ["CODEX_SESSION_ID", "CODEX_THREAD_ID"];
/// The variables that name the session when no link is found: without hooks, or in a sandbox that hides the host.
pub const VARIABLES: [&str; 4] =
    [TASK_SESSION_VARIABLE, "CLAUDE_CODE_SESSION_ID", CODEX_VARIABLES[0], CODEX_VARIABLES[1]];
/// Set for each model that Fusion calls. Such a model may be an agent host with Taskward's hooks and server installed.
pub const MODEL_CALL_VARIABLE: &str = "TASKWARD_MODEL_CALL";

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conversation {
    pub session: String,
    #[serde(rename = "told")]
    pub timing: NoticeTiming,
    #[serde(skip)]
    pub subagents: Subagents,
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

impl Link {
    pub fn read(path: &Path) -> Option<Self> {
        let mut link: Self = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
        link.conversation.subagents = Subagents::beside(path);
        (link.boot == process::boot_id()).then_some(link)
    }
}

/// Whether this process is part of a single call of a model, which is no conversation and has no notices.
pub fn is_model_call() -> bool {
    env::var_os(MODEL_CALL_VARIABLE).is_some_and(|value| !value.is_empty())
}

/// The conversation that this process belongs to now.
pub fn current(home: &Home) -> Option<Conversation> {
    of_thread(home, CODEX_VARIABLES.iter().find_map(|name| env::var(name).ok()).as_deref())
}

/// Like [`current`], for a request in which the host may have said which of its conversations is calling.
pub fn of_thread(home: &Home, thread: Option<&str>) -> Option<Conversation> {
    linked(home, thread).or_else(|| {
        let mut named = VARIABLES.iter().filter_map(|name| env::var(name).ok());
        Some(Conversation {
            session: named.find(|session| check_session_name(session).is_ok())?,
            timing: NoticeTiming::Never,
            subagents: Subagents::default(),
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
    paths.filter_map(|path| Link::read(&path))
}

/// This process's parent, that one's parent, and so on.
pub fn ancestors() -> impl Iterator<Item = Entry> {
    let look_up = |pid| process::look_up(pid).ok().flatten();
    iter::successors(look_up(std::os::unix::process::parent_id().cast_signed()), move |child| look_up(child.parent))
}
