//! Sessions: their limits, leases and closing.
//!
//! A change is in force from the moment that its write is queued, so the next change builds on it.

use std::collections::HashSet;
use std::time::Duration;

use super::message::{Message, Stopping};
use super::state::Registry;
use crate::janitor;
use crate::job::{self, Reply, answer};
use crate::model::{Cause, CauseKind, ErrorCode, Result, Session, SessionChange, SessionSettings, Timestamp};

const CLOSE_RETRY_PAUSE: Duration = Duration::from_secs(2);

impl Registry {
    pub fn session(&self, name: &str) -> Session {
        let (settings, limits, load) = (self.settings(name), &self.context.limits, self.scheduler.load_of(name));
        Session {
            name: name.to_owned(),
            slots: settings.slots(limits),
            task_bytes: settings.task_bytes(limits),
            session_bytes: settings.session_bytes(limits),
            evict: settings.evict(limits),
            lease_secs: settings.lease_secs,
            lease_expires_at: settings.lease_expires_at,
            running: load.running,
            queued: load.queued + load.waiting_for_tasks + load.waiting_for_locks,
            log_bytes: self.ledger.used(name),
        }
    }

    pub fn all_sessions(&self) -> Vec<Session> {
        self.sessions.keys().map(|name| self.session(name)).collect()
    }

    pub fn apply_settings(&mut self, name: &str, settings: SessionSettings) {
        self.ledger.set_limit(name, settings.session_bytes(&self.context.limits));
        self.scheduler.set_session_slots(name, settings.slots);
        let session = self.sessions.entry(name.to_owned()).or_default();
        session.lease_timer = settings.lease_expires_at.map(|expiry| {
            // The second bound holds if the clock has been set back.
            let left = expiry.since(Timestamp::now()).min(Duration::from_secs(settings.lease_secs.unwrap_or(0)));
            job::timer(&self.myself, left, Message::LeaseDue(name.to_owned(), expiry))
        });
        session.settings = settings;
    }

    /// Begins the session if it is new. Returns the settings to store.
    pub fn renew_lease(&mut self, name: &str) -> SessionSettings {
        let settings = self.settings(name).renewed();
        self.apply_settings(name, settings.clone());
        settings
    }

    pub fn refuse_if_closing(&self, name: &str) -> Result<()> {
        if self.settings(name).closing {
            return Err(ErrorCode::Conflict.with(format!("session {name:?} is being closed; try again in a moment")));
        }
        Ok(())
    }

    pub fn change_session(&mut self, name: String, change: &SessionChange, reply: Reply<Session>) {
        let settings = match self
            .refuse_if_closing(&name)
            .and_then(|()| self.settings(&name).changed(change, &self.context.limits))
        {
            Ok(settings) => settings.renewed(),
            Err(refusal) => return answer(reply, Err(refusal)),
        };
        let before = self.sessions.get(&name).map(|session| session.settings.clone());
        let (stored_name, stored_settings) = (name.clone(), settings.clone());
        let stored = self.context.store.write(move |db| db.save_session(&stored_name, &stored_settings));
        self.apply_settings(&name, settings.clone());
        if self.shutdown.is_none() {
            self.grant_slots();
        }
        let (session, myself) = (self.session(&name), self.myself.clone());
        tokio::spawn(async move {
            let stored = stored.await;
            if stored.is_err() {
                let _ = myself.send_message(Message::UndoSessionChange { name, before, refused: settings });
            }
            answer(reply, stored.map(|()| session));
        });
    }

    /// Unless a later change has replaced the refused one.
    pub fn undo_session_change(&mut self, name: &str, before: Option<SessionSettings>, refused: &SessionSettings) {
        if self.settings(name) == *refused {
            let was_new = before.is_none();
            self.apply_settings(name, before.unwrap_or_default());
            if was_new {
                self.forget_if_unused(name);
            }
        }
    }

    /// Stops the session's tasks, unless its lease has been renewed since `expiry` was set.
    pub fn expire_lease(&mut self, name: &str, expiry: Timestamp) {
        let mut settings = self.settings(name);
        if settings.lease_expires_at.take() != Some(expiry) {
            return;
        }
        self.apply_settings(name, settings.clone());
        let (ids, name) = (self.ids(|record| record.task.session == name), name.to_owned());
        let cause = Cause::new(CauseKind::LeaseExpired, "its session's lease lapsed");
        // If this write is refused, the stored lease has run out all the same.
        drop(self.stop_and_write(&ids, cause, move |db| db.save_session(&name, &settings)));
    }

    pub fn close_session(&mut self, name: String, closed: Reply<()>) -> Stopping {
        self.sessions.entry(name.clone()).or_default().close.callers.push(closed);
        self.close_sessions(HashSet::from([name]))
    }

    pub fn close_sessions(&mut self, names: HashSet<String>) -> Stopping {
        let closing = |name: &String| (name.clone(), SessionSettings { closing: true, ..self.settings(name) });
        let sessions: Vec<(String, SessionSettings)> = names.iter().map(closing).collect();
        sessions.iter().for_each(|(name, settings)| self.apply_settings(name, settings.clone()));

        let ids = self.ids(|record| names.contains(&record.task.session));
        let (tasks, cause) = (self.all_live(&ids), Cause::new(CauseKind::SessionClosed, "its session was closed"));
        let recorded = self.stop_and_write(&ids, cause, move |db| {
            sessions
                .iter()
                .try_for_each(|(name, settings)| db.save_session(name, settings).and_then(|()| db.empty_inbox(name)))
        });
        names.iter().for_each(|name| self.continue_close(name));
        Stopping { tasks, recorded }
    }

    /// Hands a closing session to the janitor, once its last task is final.
    pub fn continue_close(&mut self, name: &str) {
        let Some(session) = self.sessions.get_mut(name) else { return };
        if session.settings.closing && !session.close.is_with_janitor && !self.scheduler.has_tasks(name) {
            session.close.is_with_janitor = true;
            self.tell_janitor(janitor::Message::CloseSession(name.to_owned()));
        }
    }

    pub fn on_janitor_report(&mut self, report: janitor::JanitorReport) {
        match report {
            janitor::JanitorReport::SessionsUnused(names) => names.iter().for_each(|name| self.forget_if_unused(name)),
            janitor::JanitorReport::SessionClosed(name, result) => {
                let Some(session) = self.sessions.get_mut(&name) else { return };
                let callers = std::mem::take(&mut session.close).callers;
                if result.is_ok() {
                    self.apply_settings(&name, SessionSettings::default());
                    self.forget_if_unused(&name);
                } else {
                    session.close.retry_timer =
                        Some(job::timer(&self.myself, CLOSE_RETRY_PAUSE, Message::RetryClose(name)));
                }
                callers.into_iter().for_each(|caller| answer(caller, result.clone()));
            }
        }
    }

    /// A session with no tasks, no logs and no settings of its own is the same as none.
    pub fn forget_if_unused(&mut self, name: &str) {
        let is_used = self.scheduler.has_tasks(name) || self.ledger.used(name) > 0;
        if !is_used && self.settings(name) == SessionSettings::default() {
            self.sessions.remove(name);
            self.ledger.forget(name);
        }
    }
}
