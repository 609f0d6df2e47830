//! Whom a call acts for.

use anyhow::{Result, ensure};
use rmcp::model::JsonObject;
use taskward::{Claim, Notices, Outcome, Task};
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
    /// The conversation that the call at hand comes from, where the host says so.
    thread: Option<String>,
}

impl AgentResolver {
    pub fn new(home: Home, named_session: Option<String>) -> Self {
        Self { client: Client::new(home.clone()), home, named_session, thread: None }
    }

    /// Codex holds several conversations in one process, and names the caller in each call.
    pub fn for_call(&self, meta: &JsonObject) -> Self {
        Self { thread: meta.get("sessionId").and_then(|id| id.as_str()).map(str::to_owned), ..self.clone() }
    }

    /// Looked up afresh each time: a host keeps its servers running when it begins a new conversation.
    pub fn agent(&self, channel_is_on: bool) -> Agent {
        let conversation = conversation::of_thread(&self.home, self.thread.as_deref());
        let session = self.named_session.as_ref().or(conversation.as_ref().map(|current| &current.session));
        let session = session.map_or(DEFAULT_SESSION, String::as_str).to_owned();
        let hooks =
            conversation.filter(|current| current.session == session).map_or(NoticeTiming::Never, |own| own.timing);
        Agent { client: self.client.for_session(&session), session, hooks, channel_is_on }
    }
}

#[derive(Clone)]
pub struct Agent {
    pub client: Client,
    pub session: String,
    /// What the host's hooks do with this session's notices.
    pub hooks: NoticeTiming,
    pub channel_is_on: bool,
}

impl Agent {
    /// When it will learn of the end of a task that has these settings.
    pub fn timing(&self, notify: bool, wake: bool) -> NoticeTiming {
        match self.hooks {
            _ if !notify => NoticeTiming::Never,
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

    /// Whether its session gets a notice of the task's end.
    pub fn follows(&self, task: &Task) -> bool {
        task.session == self.session || task.reused_by.contains(&self.session)
    }

    /// The result of a final task. This session has seen it then, and gets no notice; another session's notice stays.
    pub fn take_result(&self, task: &Task) -> Result<Outcome> {
        let look = WaitBody { consume: Some(self.follows(task)), ..WaitBody::default() };
        Ok(self.client.wait_until(&task.id, &look, Deadline::now())?)
    }

    /// Records that its session has seen the output up to `through`, and returns how far it has in all.
    ///
    /// With `with_prompt`, it gets no notice of a prompt at the end of that output.
    pub fn note_shown(&self, id: &str, through: LogOffsets, with_prompt: bool) -> client::Result<LogOffsets> {
        let LogOffsets { offset, stderr_offset } = through;
        self.client.note_shown(id, &ShownBody { session: self.session.clone(), offset, stderr_offset, with_prompt })
    }

    /// For a reply that shows a task's latest output. A failure costs only some output that counts as new once more.
    pub fn note_all_shown(&self, task: &Task) {
        if !task.status.is_final() {
            let _ = self.note_shown(&task.id, LogOffsets::end_of(task), false);
        }
    }

    /// A failure here must not lose the tool's result, so it only leaves the notices pending.
    pub fn claim_notices(&self, max_bytes: usize) -> Notices {
        let mut claim = Claim::default();
        (claim.max_chars, claim.lease_secs) = (Some(NOTICES_CHARS), Some(LEASE_SECS));
        claim.max_bytes = Some(max_bytes as u64);
        let claimed = self.client.claim(&self.session, claim.clone()).or_else(|failure| {
            if !failure.is_unknown_field("max_bytes") {
                return Err(failure);
            }
            (claim.max_chars, claim.max_bytes) = (Some((max_bytes / char::MAX_LEN_UTF8) as u64), None);
            self.client.claim(&self.session, claim)
        });
        claimed.unwrap_or_default()
    }
}

fn checked(reference: &str) -> Result<&str> {
    let could_be_one = (1..=MAX_NAME_CHARS).contains(&reference.chars().count());
    ensure!(could_be_one, "task: is empty or too long; give the id or name of a task, as bg_status lists them");
    Ok(reference)
}
