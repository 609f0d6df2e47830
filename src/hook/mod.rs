//! The hooks that an agent host runs: they link a conversation to its session, and put its notices before the agent.

mod files;
mod host;
pub mod install;
mod payload;
mod waker;

use std::io::{self, Write};

use anyhow::{Context, Result};
use files::ConversationFiles;
pub use host::{Event, Host};
use payload::Payload;
use serde_json::{Value, json};
use taskward::{Claim, Turn};
use taskward_actors::folder::Folder;

use crate::client::Client;
use crate::config::{Config, OnSessionEnd};
use crate::conversation::Conversation;
use crate::home::Home;

/// Claude Code keeps 10,000 characters of a hook's output, and Codex about as many bytes.
const MAX_CHARS: u64 = 9000;

/// What a hook asks of its host by its exit code.
pub enum HookResult {
    Nothing,
    Wake,
}

struct Hook {
    home: Home,
    session: String,
    files: ConversationFiles,
}

/// Handles the event whose payload is on stdin. `session` overrides the conversation's own name.
pub fn handle(event: Event, host: Host, session: Option<String>) -> Result<HookResult> {
    let name = host.name_of(event).with_context(|| format!("{host} has no {event} hook"))?;
    let payload = Payload::read(io::stdin().lock())?;
    let (home, session) = (Home::locate()?, session.unwrap_or_else(|| payload.session_id.clone()));
    let hook = Hook { files: ConversationFiles::find(&home, &session)?, home, session };
    let link = || hook.files.link(Conversation { session: hook.session.clone(), timing: host.timing() }, host);
    match event {
        Event::SessionStart => link()?,
        Event::TurnStart => {
            // Deliver the notices even if the link cannot be written.
            let linked = link().and_then(|()| hook.files.begin_turn());
            hook.add_to_turn(name).and(linked)?;
        }
        // What a subagent is told never reaches the agent that it works for.
        Event::ToolEnd if payload.agent_id.is_some() => {}
        Event::ToolEnd => link().and(hook.add_to_turn(name))?,
        Event::TurnEnd => hook.end_turn(&payload)?,
        Event::TurnFailed => hook.report_turn(&payload, true)?,
        Event::Idle => return waker::wait(&hook, host),
        Event::SessionEnd => hook.end_session()?,
    }
    Ok(HookResult::Nothing)
}

impl Hook {
    /// A hook brings back a daemon that has crashed. A home that has never had one has no notices to ask for.
    fn client(&self) -> Option<Client> {
        self.client_unless_shut_down().filter(|_| Folder::at(self.home.root()).store().exists())
    }

    fn client_unless_shut_down(&self) -> Option<Client> {
        (!self.home.stop_marker().exists()).then(|| Client::new(self.home.clone()))
    }

    /// Claims the notices, and acknowledges them once `write` has passed them on. Returns whether there were any.
    fn deliver_notices(&self, wake_only: bool, write: impl FnOnce(&str) -> io::Result<()>) -> Result<bool> {
        let Some(client) = self.client() else { return Ok(false) };
        let mut claim = Claim::default();
        (claim.max_chars, claim.wake_only) = (Some(MAX_CHARS), wake_only);
        let notices = client.claim(&self.session, claim)?;
        let Some(claim) = notices.claim else { return Ok(false) };
        write(&notices.text).context("cannot write the notices")?;
        client.acknowledge(&self.session, claim)?;
        Ok(true)
    }

    fn add_to_turn(&self, event: &str) -> Result<()> {
        let context = |text: &str| json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}});
        self.deliver_notices(false, |text| reply(&context(text))).map(drop)
    }

    fn end_turn(&self, payload: &Payload) -> Result<()> {
        // A turn is continued only once, so that an agent which answers each notice with a new task still stops.
        let goes_on = !payload.stop_hook_active
            && self.deliver_notices(true, |text| reply(&json!({"decision": "block", "reason": text})))?;
        if goes_on { Ok(()) } else { self.report_turn(payload, false) }
    }

    fn report_turn(&self, payload: &Payload, failed: bool) -> Result<()> {
        let mut turn = Turn::default();
        turn.duration_secs = self.files.end_turn().as_secs_f64();
        (turn.session, turn.summary, turn.failed) = (Some(self.session.clone()), payload.summary(), failed);
        // Someone who has set up a delivery wants to hear of turns, whether or not they run tasks.
        let has_delivery = || Config::load(&self.home).is_ok_and(|config| !config.deliveries.is_empty());
        let client = self.client().or_else(|| self.client_unless_shut_down().filter(|_| has_delivery()));
        client.map(|client| client.notify_turn(&turn)).transpose()?;
        Ok(())
    }

    fn end_session(&self) -> Result<()> {
        self.files.unlink();
        let Some(client) = self.client().filter(|_| !files::is_held(&self.home, &self.session)) else { return Ok(()) };
        match Config::load(&self.home)?.on_session_end {
            OnSessionEnd::Keep => {}
            OnSessionEnd::Stop => _ = client.abandon_session(&self.session)?,
            OnSessionEnd::Close => _ = client.close_session(&self.session)?,
        }
        Ok(())
    }
}

fn reply(reply: &Value) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(format!("{reply}\n").as_bytes())?;
    stdout.flush()
}
