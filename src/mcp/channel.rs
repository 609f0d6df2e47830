//! Claude Code's channel, by which a server can wake an idle agent.
//!
//! The host acknowledges nothing, and drops messages unless the user has switched the channel on. So a message only
//! points to a notice, which stays in the inbox.

use std::collections::HashSet;
use std::io::{self, Write};
use std::sync::Once;
use std::thread;
use std::time::Duration;

use anyhow::Result;
use nix::sys::inotify::{AddWatchFlags, InitFlags, Inotify};
use rmcp::model::{CustomNotification, ProtocolVersion, ServerNotification};
use rmcp::{Peer, RoleServer};
use serde_json::json;
use taskward::{Event, EventKind};
use tokio::runtime::Handle;

use super::agent::{LEASE_SECS, Link};
use super::guidance;
use crate::client::{Deadline, Failure};
use crate::conversation::Told;
use crate::home::Home;

pub const CAPABILITY: &str = "claude/channel";
const METHOD: &str = "notifications/claude/channel";
const CLAUDE_CODE: &str = "claude-code";
/// By then a notice that another reader held is either gone or free.
const SECOND_LOOK: Duration = Duration::from_secs(LEASE_SECS + 1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub struct Channel {
    link: Link,
    is_vouched_for: bool,
    opened: Once,
}

impl Channel {
    pub fn new(link: Link, is_vouched_for: bool) -> Self {
        Self { link, is_vouched_for, opened: Once::new() }
    }

    /// Whether a wake-up may be promised.
    pub fn is_on(&self, host: &Peer<RoleServer>) -> bool {
        self.is_vouched_for && self.may_be_on(host)
    }

    fn may_be_on(&self, host: &Peer<RoleServer>) -> bool {
        host.peer_info().is_some_and(|host| {
            let allows_unasked_messages = host.protocol_version.as_str() < ProtocolVersion::V_2026_07_28.as_str();
            allows_unasked_messages && (self.is_vouched_for || host.client_info.name == CLAUDE_CODE)
        })
    }

    /// Begins to announce notices, if this host may be listening.
    pub fn open(&self, host: &Peer<RoleServer>) {
        if self.may_be_on(host) {
            self.opened.call_once(|| {
                let (link, host, runtime) = (self.link.clone(), host.clone(), Handle::current());
                thread::spawn(move || Announcer { link, host, runtime, announced: HashSet::new() }.run());
            });
        }
    }
}

struct Announcer {
    link: Link,
    host: Peer<RoleServer>,
    runtime: Handle,
    /// The `seq` of each pending notice that the host has been told of.
    announced: HashSet<u64>,
}

impl Announcer {
    fn run(mut self) {
        while let Err(error) = self.follow() {
            let was_shut_down = matches!(error.downcast_ref(), Some(Failure::ShutDown));
            if !was_shut_down || outwait_shutdown(&self.link.home).is_err() {
                let _ = writeln!(io::stderr(), "taskward: the channel is interrupted: {error:#}");
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }

    fn follow(&mut self) -> Result<()> {
        // Of all sessions, as the conversation can change. Opened before the first look, so that nothing falls between.
        let mut events = self.link.client.events(None, None)?;
        let mut second_look = self.look()?;
        loop {
            match events.next_before(second_look)? {
                Some(event) if event.kind == EventKind::TaskStarted => {}
                Some(event) if event.session != self.link.agent(false).session => {}
                Some(_) => second_look = self.look()?,
                None => second_look = self.look().map(|_| Deadline::NEVER)?,
            }
        }
    }

    /// Announces what is new in the inbox, and returns when to look again.
    fn look(&mut self) -> Result<Deadline> {
        let agent = self.link.agent(false);
        // A hook wakes this agent, with the notice itself.
        if agent.hooks == Told::Woken {
            return Ok(Deadline::NEVER);
        }
        let inbox = agent.client.peek(&agent.session)?;
        self.announced.retain(|seq| inbox.notices.iter().any(|notice| notice.seq == *seq));
        for notice in inbox.notices.iter().filter(|notice| inbox.waking.contains(&notice.seq)) {
            if self.announced.insert(notice.seq) {
                self.announce(notice)?;
            }
        }
        Ok(Deadline::after((self.announced.len() < inbox.notices.len()).then_some(SECOND_LOOK)))
    }

    fn announce(&self, notice: &Event) -> Result<()> {
        let Some(task) = &notice.task else { return Ok(()) };
        let meta = json!({"task_id": task.id, "status": task.status, "event": notice.kind});
        let message = CustomNotification::new(METHOD, Some(json!({"content": guidance::pointer(task), "meta": meta})));
        Ok(self.runtime.block_on(self.host.send_notification(ServerNotification::CustomNotification(message)))?)
    }
}

/// Sleeps until someone else starts the daemon again.
fn outwait_shutdown(home: &Home) -> nix::Result<()> {
    let removals = Inotify::init(InitFlags::IN_CLOEXEC)?;
    removals.add_watch(home.root(), AddWatchFlags::IN_DELETE)?;
    while home.stopped_mark().exists() {
        removals.read_events()?;
    }
    Ok(())
}
