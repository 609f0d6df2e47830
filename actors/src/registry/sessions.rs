//! Sessions: their limits, leases and closing.

use std::time::Duration;

use super::state::Registry;
use super::{Message, Watched};
use crate::job;
use crate::model::{Cause, CauseKind, ErrorCode, Result, Session, SessionChange, SessionSettings, Timestamp};

impl Registry {
    pub fn settings(&self, name: &str) -> SessionSettings {
        self.sessions.get(name).map(|session| session.settings.clone()).unwrap_or_default()
    }

    /// Puts stored settings into force.
    pub fn apply_settings(&mut self, name: &str, settings: SessionSettings) {
        self.ledger.set_limit(name, settings.session_bytes(&self.context.limits));
        let lease_timer = settings.lease_expires_at.map(|expiry| {
            // The second bound holds if the clock has been set back.
            let left = expiry.since(Timestamp::now()).min(Duration::from_secs(settings.lease_secs.unwrap_or(0)));
            job::timer(&self.myself, left, Message::LeaseDue(name.to_owned(), expiry))
        });
        self.sessions.insert(name.to_owned(), super::state::SessionState { settings, _lease_timer: lease_timer });
    }

    pub fn renewed(&self, settings: SessionSettings) -> SessionSettings {
        let lease_expires_at = settings.lease_secs.map(|secs| Timestamp::now().after(Duration::from_secs(secs)));
        SessionSettings { lease_expires_at, ..settings }
    }

    pub fn session(&self, name: &str) -> Session {
        let (settings, limits, (running, queued)) = (self.settings(name), &self.context.limits, self.slots.of(name));
        Session {
            name: name.to_owned(),
            slots: settings.slots(limits),
            task_bytes: settings.task_bytes(limits),
            session_bytes: settings.session_bytes(limits),
            evict: settings.evict(limits),
            lease_secs: settings.lease_secs,
            lease_expires_at: settings.lease_expires_at,
            running,
            queued: queued + self.dependencies.waiting_in(name),
            log_bytes: self.ledger.used(name),
        }
    }

    pub fn all_sessions(&self) -> Vec<Session> {
        self.sessions.keys().map(|name| self.session(name)).collect()
    }

    pub fn refuse_if_closing(&self, name: &str) -> Result<()> {
        if self.settings(name).closing {
            return Err(ErrorCode::Conflict.with(format!("session {name:?} is being closed; try again when it is")));
        }
        Ok(())
    }

    pub async fn change_session(&mut self, name: &str, change: &SessionChange) -> Result<Session> {
        self.refuse_if_closing(name)?;
        let settings = self.renewed(self.settings(name).changed(change, &self.context.limits)?);
        let (stored_name, stored) = (name.to_owned(), settings.clone());
        self.context.store.write(move |db| db.save_session(&stored_name, &stored)).await?;
        self.apply_settings(name, settings);
        self.start_queued().await;
        Ok(self.session(name))
    }

    /// Stops the session's tasks, unless its lease has been renewed since `expiry` was set.
    pub async fn lapse_lease(&mut self, name: &str, expiry: Timestamp) {
        let mut settings = self.settings(name);
        if settings.lease_expires_at.take() != Some(expiry) {
            return;
        }
        let (ids, cause) = (self.tasks_of(name), Cause::new(CauseKind::LeaseExpired, "its session's lease lapsed"));
        let (stored_name, stored) = (name.to_owned(), settings.clone());
        // If this is refused, the stored lease has lapsed all the same.
        let _ = self.record_stop(&ids, &cause, move |db| db.save_session(&stored_name, &stored)).await;
        self.apply_settings(name, settings);
        self.carry_out_stop(ids, cause).await;
    }

    pub async fn close_session(&mut self, name: &str) -> Result<Vec<Watched>> {
        let watched = self.watch_all(&self.tasks_of(name), None);
        self.close_sessions(vec![name.to_owned()]).await.map(|()| watched)
    }

    pub async fn close_sessions(&mut self, names: Vec<String>) -> Result<()> {
        let closing = |name: String| (SessionSettings { closing: true, ..self.settings(&name) }, name);
        let sessions: Vec<(SessionSettings, String)> = names.into_iter().map(closing).collect();
        let ids: Vec<_> = sessions.iter().flat_map(|(_, name)| self.tasks_of(name)).collect();
        let (cause, stored) = (Cause::new(CauseKind::SessionClosed, "its session was closed"), sessions.clone());
        let recorded = self.record_stop(&ids, &cause, move |db| {
            stored
                .iter()
                .try_for_each(|(settings, name)| db.save_session(name, settings).and_then(|()| db.empty_inbox(name)))
        });
        let recorded = recorded.await;
        sessions.into_iter().for_each(|(settings, name)| self.apply_settings(&name, settings));
        self.carry_out_stop(ids, cause).await;
        self.resume_sessions().await;
        recorded
    }

    /// Removes a closing session's logs and settings, once its last task is final.
    pub async fn finish_close(&mut self, name: &str) -> Result<()> {
        let is_busy = || self.slots.of(name) != (0, 0) || self.dependencies.waiting_in(name) > 0;
        if !self.settings(name).closing || is_busy() || !self.tasks_of(name).is_empty() {
            return Ok(());
        }
        let session = name.to_owned();
        let evicted = self.context.store.write(move |db| {
            db.delete_session(&session)?;
            db.empty_inbox(&session)?;
            db.evict_session(&session)
        });
        self.dispose(&evicted.await?);
        self.sessions.remove(name);
        self.ledger.forget(name);
        Ok(())
    }

    /// For leases that ran out while there was no supervisor. Later ones go by their timers, which no clock can upset.
    pub async fn lapse_overdue_leases(&mut self) {
        let overdue = |(name, session): (&String, &super::state::SessionState)| {
            Some((name.clone(), session.settings.lease_expires_at.filter(|&at| at <= Timestamp::now())?))
        };
        for (name, expiry) in self.sessions.iter().filter_map(overdue).collect::<Vec<_>>() {
            self.lapse_lease(&name, expiry).await;
        }
    }

    /// Finishes closes that a crash, or the store, has interrupted.
    pub async fn resume_sessions(&mut self) {
        let closing = self.sessions.iter().filter(|(_, session)| session.settings.closing);
        for name in closing.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            if self.finish_close(&name).await.is_err() {
                self.retry_later();
            }
        }
    }

    /// A session with no tasks and no settings of its own is the same as none.
    pub async fn forget_if_unused(&mut self, name: &str) {
        if self.settings(name) != SessionSettings::default() {
            return;
        }
        let session = name.to_owned();
        let forgotten = self.context.store.write(move |db| match db.has_tasks(&session)? {
            true => Ok(false),
            false => db.delete_session(&session).map(|()| true),
        });
        if forgotten.await == Ok(true) {
            self.sessions.remove(name);
            self.ledger.forget(name);
        }
    }
}
