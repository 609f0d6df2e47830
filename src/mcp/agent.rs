//! Whom a call acts for.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use anyhow::{Result, ensure};
use rmcp::model::JsonObject;
use taskward::{Claim, Notices, Outcome, Task, TaskId};
use taskward_actors::shared::text::MAX_NAME_CHARS;
use taskward_actors::shared::{DEFAULT_SESSION, LogOffsets};

use crate::client::{self, Client, Deadline};
use crate::conversation::{self, NoticeTiming};
use crate::home::Home;
use crate::http::wire::{ShownBody, WaitBody};

/// How long notices stay claimed for a reply that is never written.
pub const LEASE_SECS: u64 = 10;
const NOTICES_CHARS: u64 = 10_000;

/// Finds the agent and the session that a call belongs to.
#[derive(Clone)]
pub struct AgentResolver {
    pub home: Home,
    pub client: Client,
    named_session: Option<String>,
    origin: Origin,
    subagents_tasks: Arc<Mutex<HashSet<TaskId>>>,
}

/// Where the call at hand comes from, as far as its host says.
#[derive(Clone, Default)]
struct Origin {
    /// Codex holds several conversations in one process.
    conversation: Option<String>,
    /// In Codex, a subagent has a thread of its own within the conversation.
    thread: Option<String>,
    /// Claude Code's id for the call, which its hooks see too.
    call: Option<String>,
}

impl AgentResolver {
    pub fn new(home: Home, named_session: Option<String>) -> Self {
        let client = Client::new(home.clone());
        Self { client, home, named_session, origin: Origin::default(), subagents_tasks: Arc::default() }
    }

    pub fn for_call(&self, meta: &JsonObject) -> Self {
        let field = |key: &str| meta.get(key).and_then(|id| id.as_str()).map(str::to_owned);
        let origin =
            Origin { conversation: field("sessionId"), thread: field("threadId"), call: field("claudecode/toolUseId") };
        Self { origin, ..self.clone() }
    }

    /// Looked up afresh each time: a host keeps its servers running when it begins a new conversation.
    pub fn agent(&self, channel_is_on: bool) -> Agent {
        let Origin { conversation: named, thread, call } = &self.origin;
        let conversation = conversation::of_thread(&self.home, named.as_deref());
        let session = self.named_session.as_ref().or(conversation.as_ref().map(|current| &current.session));
        let session = session.map_or(DEFAULT_SESSION, String::as_str).to_owned();
        let own = conversation.filter(|current| current.session == session);
        let is_subagent = (named.is_some() && thread.is_some() && named != thread)
            || own.as_ref().is_some_and(|own| own.subagents.may_have_made(call.as_deref()));
        Agent {
            client: self.client.for_session(&session),
            session,
            hooks: own.map_or(NoticeTiming::Never, |own| own.timing),
            channel_is_on,
            is_subagent,
            subagents_tasks: self.subagents_tasks.clone(),
        }
    }
}

#[derive(Clone)]
pub struct Agent {
    pub client: Client,
    pub session: String,
    /// What the host's hooks do with this session's notices.
    pub hooks: NoticeTiming,
    pub channel_is_on: bool,
    /// Whether the call may be a subagent's. It shares the session, and the session's notices are for the main agent.
    pub is_subagent: bool,
    /// The tasks that subagents have started through this server.
    pub subagents_tasks: Arc<Mutex<HashSet<TaskId>>>,
}

impl Agent {
    /// When it will learn of the end of a task that has these settings.
    pub fn timing(&self, notify: bool, wake: bool) -> NoticeTiming {
        match self.hooks {
            _ if !notify || self.is_subagent => NoticeTiming::Never,
            _ if wake && self.channel_is_on => NoticeTiming::Woken,
            NoticeTiming::Woken if !wake => NoticeTiming::NextTurn,
            timing => timing,
        }
    }

    /// For reading or waiting: a name means the newest task that has it.
    pub fn find(&self, reference: &str) -> Result<Task> {
        Ok(self.client.find(checked(reference)?, &self.session)?)
    }

    /// For acting on a task: a name means the newest that has not ended, if any.
    pub fn find_unfinished(&self, reference: &str) -> Result<Task> {
        Ok(self.client.find_unfinished(checked(reference)?, &self.session)?)
    }

    /// Like [`Agent::find`], with what the task uses now and its ports.
    pub fn status(&self, reference: &str) -> Result<Task> {
        Ok(self.client.status(checked(reference)?, &self.session)?)
    }

    pub fn note_started(&self, id: &TaskId) {
        if self.is_subagent
            && let Ok(mut tasks) = self.subagents_tasks.lock()
        {
            tasks.insert(id.clone());
        }
    }

    /// Whether what it is shown of this task counts as told. For a subagent, that holds only of subagents' tasks.
    pub fn may_consume(&self, id: &TaskId) -> bool {
        !self.is_subagent || self.subagents_tasks.lock().is_ok_and(|tasks| tasks.contains(id))
    }

    /// Whether the notice of the task's end is meant for it.
    pub fn follows(&self, task: &Task) -> bool {
        (task.session == self.session || task.reused_by.contains(&self.session)) && self.may_consume(&task.id)
    }

    /// The result of a final task. This session has seen it then, and gets no notice; another session's notice stays.
    pub fn take_result(&self, task: &Task) -> Result<Outcome> {
        let look = WaitBody { consume: Some(self.follows(task)), ..WaitBody::default() };
        Ok(self.client.wait_until(&task.id, &look, Deadline::now())?)
    }

    /// Records that its session has seen the output up to `through`, and returns how far it has in all.
    ///
    /// With `with_prompt`, it gets no notice of a prompt at the end of that output.
    pub fn note_shown(&self, id: &TaskId, through: LogOffsets, with_prompt: bool) -> client::Result<LogOffsets> {
        let LogOffsets { offset, stderr_offset } = through;
        let with_prompt = with_prompt && self.may_consume(id);
        self.client.note_shown(id, &ShownBody { session: self.session.clone(), offset, stderr_offset, with_prompt })
    }

    /// For a reply that shows a task's latest output. A failure costs only some output that counts as new once more.
    pub fn note_all_shown(&self, task: &Task) {
        if !task.status.is_final() {
            let _ = self.note_shown(&task.id, LogOffsets::end_of(task), false);
        }
    }

    /// The notices that are to go with a tool's result.
    ///
    /// None where there are hooks, which deliver them after the call. The result itself may be read only by a subagent, or
    /// by a script. A failure here must not lose that result, so it only leaves the notices pending.
    pub fn claim_notices(&self, max_bytes: usize) -> Notices {
        if self.hooks != NoticeTiming::Never || self.is_subagent {
            return Notices::default();
        }
        let mut claim = Claim::default();
        (claim.max_chars, claim.lease_secs) = (Some(NOTICES_CHARS), Some(LEASE_SECS));
        self.client.claim_within(&self.session, claim, max_bytes).unwrap_or_default()
    }
}

fn checked(reference: &str) -> Result<&str> {
    let could_be_one = (1..=MAX_NAME_CHARS).contains(&reference.chars().count());
    ensure!(could_be_one, "task: is empty or too long; give the id or name of a task, as bg_status lists them");
    Ok(reference)
}
