//! The hooks that an agent host runs: they link a conversation to its session, and put its notices before the agent.

mod claude;
pub mod codex;
mod files;
mod gemini;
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
use crate::conversation::{self, NoticeTiming};
use crate::home::Home;

/// Codex keeps about 10,000 bytes of a hook's output. Claude Code keeps as many UTF-16 units, which take no fewer bytes.
const MAX_BYTES: usize = 9000;

/// What a hook asks of its host by its exit code.
pub enum HookResult {
    Nothing,
    Wake,
}

struct Hook {
    host: Host,
    home: Home,
    session: String,
    files: ConversationFiles,
}

/// Handles the event whose payload is on stdin. `session` overrides the conversation's own name.
pub fn handle(event: Event, host: Host, session: Option<String>) -> Result<HookResult> {
    let name = host.name_of(event).with_context(|| format!("{host} has no {event} hook"))?;
    let payload = Payload::read(io::stdin().lock())?;
    if conversation::is_model_call() {
        return Ok(HookResult::Nothing);
    }
    let (home, session) = (Home::locate()?, session.unwrap_or_else(|| payload.session_id.clone()));
    let hook = Hook { files: ConversationFiles::find(&home, &session)?, host, home, session };
    match event {
        Event::ToolStart => hook.start_tool(&payload)?,
        // What a subagent is told never reaches the agent that it works for.
        _ if payload.agent_id.is_some() => {}
        Event::SessionStart => hook.link()?,
        Event::TurnStart => hook.start_turn(name, &payload)?,
        Event::ToolEnd | Event::ToolFailed => hook.end_tool(name, &payload)?,
        Event::TurnEnd => hook.end_turn(&payload)?,
        Event::TurnFailed => hook.report_turn(&payload, true)?,
        Event::Idle => return claude::wait_and_wake(&hook, &payload),
        Event::SessionEnd => hook.end_session(&payload)?,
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

    fn link(&self) -> Result<()> {
        let timing = match self.host {
            Host::Claude => claude::timing(),
            // Found out once, as that takes a run of Codex.
            Host::Codex => self.files.timing().unwrap_or_else(|| codex::timing(self.files.host)),
            _ => NoticeTiming::NextTurn,
        };
        self.files.link(&self.session, timing, self.host)
    }

    /// Claims the notices, and acknowledges them once `write` has passed them on. Returns whether there were any.
    fn deliver_notices(&self, wake_only: bool, write: impl FnOnce(&str) -> io::Result<()>) -> Result<bool> {
        let Some(client) = self.client() else { return Ok(false) };
        let mut claim = Claim::default();
        claim.wake_only = wake_only;
        let notices = client.claim_within(&self.session, claim, MAX_BYTES)?;
        let Some(claim) = notices.claim else { return Ok(false) };
        write(&notices.text).context("cannot write the notices")?;
        client.acknowledge(&self.session, claim)?;
        Ok(true)
    }

    fn start_turn(&self, event: &str, payload: &Payload) -> Result<()> {
        // Gemini CLI begins a turn anew when a hook carries it on, with that hook's text as the prompt.
        let is_carried_on = self.files.continuation().is_some_and(|text| payload.prompt().contains(text.trim()));
        // Deliver the notices even if the link cannot be written.
        let linked = self.link().and_then(|()| if is_carried_on { Ok(()) } else { self.files.begin_turn() });
        if self.host == Host::Gemini {
            gemini::between_turns(self, payload)?;
        }
        self.deliver_notices(false, |text| add_context(event, text)).and(linked)
    }

    fn start_tool(&self, payload: &Payload) -> Result<()> {
        let subagents = self.files.subagents();
        let recorded = match (&payload.agent_id, &payload.tool_use_id) {
            _ if !self.files.is_linked() => Ok(()),
            (Some(_), Some(call)) => subagents.record_call(call),
            _ if gemini::runs_subagent(payload) => subagents.record_start(),
            _ => Ok(()),
        };
        recorded.context("cannot record a subagent's call")
    }

    fn end_tool(&self, event: &str, payload: &Payload) -> Result<()> {
        let linked = self.link();
        self.files.reset_wakes();
        match self.host {
            // No model reads the result of a tool that the user has interrupted.
            _ if payload.is_interrupt => {}
            Host::Gemini => gemini::after_tool(self, event, payload)?,
            _ => _ = self.deliver_notices(false, |text| add_context(event, text))?,
        }
        linked
    }

    fn end_turn(&self, payload: &Payload) -> Result<()> {
        if self.host == Host::Gemini {
            gemini::between_turns(self, payload)?;
        }
        // A turn is carried on only once, so that an agent which answers each notice with a new task still stops.
        // Gemini CLI forgets `stop_hook_active` at the next tool call.
        let was_carried_on = payload.stop_hook_active || self.files.continuation().is_some();
        let carry_on = |text: &str| {
            self.files.record_continuation(text)?;
            reply(&json!({"decision": "block", "reason": text}))
        };
        if !was_carried_on && self.deliver_notices(true, carry_on)? {
            return Ok(());
        }
        let reported = self.report_turn(payload, false);
        if self.host == Host::Codex {
            codex::start_waker(self, &payload.session_id)?;
        }
        reported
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

    fn end_session(&self, payload: &Payload) -> Result<()> {
        if self.host == Host::Gemini {
            // A failure costs only a notice too many.
            let _ = gemini::acknowledge_if_received(self, payload);
        }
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

fn add_context(event: &str, text: &str) -> io::Result<()> {
    reply(&json!({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}))
}

fn reply(reply: &Value) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(format!("{reply}\n").as_bytes())?;
    stdout.flush()
}
