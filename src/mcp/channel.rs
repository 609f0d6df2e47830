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
use rmcp::model::{CustomNotification, ProtocolVersion, ServerNotification};
use rmcp::{Peer, RoleServer};
use serde_json::json;
use taskward::{Event, EventKind};
use taskward_actors::os::watch::FileWatch;
use tokio::runtime::Handle;

use super::agent::{AgentResolver, LEASE_SECS};
use super::guidance;
use crate::client::{Deadline, Failure};
use crate::conversation::NoticeTiming;
use crate::home::Home;

pub const CAPABILITY: &str = "claude/channel";
const METHOD: &str = "notifications/claude/channel";
const CLAUDE_CODE: &str = "claude-code";
/// By then a notice that another reader held is either gone or free.
const RECHECK_AFTER: Duration = Duration::from_secs(LEASE_SECS + 1);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(30);

pub struct Channel {
    resolver: AgentResolver,
    is_confirmed_by_user: bool,
    opened: Once,
}

impl Channel {
    pub fn new(resolver: AgentResolver, is_confirmed_by_user: bool) -> Self {
        Self { resolver, is_confirmed_by_user, opened: Once::new() }
    }

    /// Whether a wake-up may be promised.
    pub fn is_on(&self, host: &Peer<RoleServer>) -> bool {
        self.is_confirmed_by_user && self.may_be_on(host)
    }

    fn may_be_on(&self, host: &Peer<RoleServer>) -> bool {
        host.peer_info().is_some_and(|host| {
            let allows_unasked_messages = host.protocol_version.as_str() < ProtocolVersion::V_2026_07_28.as_str();
            allows_unasked_messages && (self.is_confirmed_by_user || host.client_info.name == CLAUDE_CODE)
        })
    }

    /// Begins to announce notices, if this host may be listening.
    pub fn open(&self, host: &Peer<RoleServer>) {
        if self.may_be_on(host) {
            self.opened.call_once(|| {
                let (resolver, host, runtime) = (self.resolver.clone(), host.clone(), Handle::current());
                thread::spawn(move || Announcer { resolver, host, runtime, announced: HashSet::new() }.run());
            });
        }
    }
}

struct Announcer {
    resolver: AgentResolver,
    host: Peer<RoleServer>,
    runtime: Handle,
    /// The `seq` of each pending notice that the host has been told of.
    announced: HashSet<u64>,
}

impl Announcer {
    fn run(mut self) {
        while let Err(error) = self.follow() {
            let was_shut_down = matches!(error.downcast_ref(), Some(Failure::ShutDown));
            if !was_shut_down || wait_for_next_daemon(&self.resolver.home).is_err() {
                let _ = writeln!(io::stderr(), "taskward: the channel is interrupted: {error:#}");
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }

    fn follow(&mut self) -> Result<()> {
        // Of all sessions, as the conversation can change. Opened before the first check, so that no notice is missed.
        let mut events = self.resolver.client.events(None, None)?;
        let mut recheck = self.check_inbox()?;
        loop {
            match events.next_before(recheck)? {
                Some(event) if event.kind == EventKind::TaskStarted => {}
                Some(event) if event.session != self.resolver.agent(false).session => {}
                Some(_) => recheck = self.check_inbox()?,
                None => recheck = self.check_inbox().map(|_| Deadline::NEVER)?,
            }
        }
    }

    /// Announces what is new in the inbox, and returns when to look again.
    fn check_inbox(&mut self) -> Result<Deadline> {
        let agent = self.resolver.agent(false);
        // A hook wakes this agent, with the notice itself.
        if agent.hooks == NoticeTiming::Woken {
            return Ok(Deadline::NEVER);
        }
        let inbox = agent.client.peek(&agent.session)?;
        self.announced.retain(|seq| inbox.notices.iter().any(|notice| notice.seq == *seq));
        for notice in inbox.notices.iter().filter(|notice| inbox.waking.contains(&notice.seq)) {
            if self.announced.insert(notice.seq) {
                self.announce(notice)?;
            }
        }
        Ok(Deadline::after((self.announced.len() < inbox.notices.len()).then_some(RECHECK_AFTER)))
    }

    fn announce(&self, notice: &Event) -> Result<()> {
        let Some(task) = &notice.task else { return Ok(()) };
        let meta = json!({"task_id": task.id, "status": task.status, "event": notice.kind});
        let message = CustomNotification::new(
            METHOD,
            Some(json!({"content": guidance::channel_message(notice.kind, task), "meta": meta})),
        );
        Ok(self.runtime.block_on(self.host.send_notification(ServerNotification::CustomNotification(message)))?)
    }
}

/// Sleeps until someone else starts the daemon again.
fn wait_for_next_daemon(home: &Home) -> io::Result<()> {
    let watch = FileWatch::new(&[home.stop_marker()]);
    while home.stop_marker().exists() {
        watch.as_ref().map_err(|error| io::Error::other(error.to_string()))?.changed()?;
    }
    Ok(())
}
