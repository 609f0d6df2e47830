//! Making room: eviction, removal on request, and retention.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Message;
use super::state::Registry;
use crate::job;
use crate::launcher::tmux;
use crate::log::Full;
use crate::model::{CleanFilter, Error, ErrorCode, Overflow, Result, Task, TaskId, Timestamp};
use crate::store::Victim;

/// Tasks that expire close together are removed together.
const RETENTION_STEP: Duration = Duration::from_secs(1);

impl Registry {
    /// Evicts the oldest logs until the session can write a byte, or says which budget stays full.
    pub async fn make_room(&mut self, session: &str) -> Result<(), Full> {
        let limits = self.context.limits.clone();
        if !self.sessions.contains_key(session) {
            // A new session has no account yet, and only the total can be in its way.
            self.ledger.set_limit(session, self.settings(session).session_bytes(&limits));
        }
        while let Err(full) = self.ledger.room(session) {
            let within = matches!(full, Full::Session(_)).then(|| session.to_owned());
            let spared = self.sessions.iter().filter(|(_, known)| !known.settings.evict(&limits));
            let spared: Vec<String> = spared.map(|(name, _)| name.clone()).collect();
            let evicted = self.context.store.write(move |db| db.evict_oldest(within.as_deref(), &spared)).await;
            let Some(victim) = evicted.unwrap_or_default().pop() else {
                if !self.sessions.contains_key(session) {
                    self.ledger.forget(session);
                }
                return Err(full);
            };
            self.ledger.account(&victim.session).refund(victim.log_bytes);
            self.context.metrics.evicted.increment(1);
        }
        Ok(())
    }

    /// Makes room for a running task. Among tasks that keep only their tail, a flood must not end a quiet one.
    pub async fn find_room(&mut self, id: &TaskId, reply: tokio::sync::oneshot::Sender<bool>) {
        let Task { session, overflow, .. } = self.live[id].record.task.clone();
        let Err(full) = self.make_room(&session).await else { return drop(reply.send(true)) };
        if overflow != Overflow::KeepTail {
            return drop(reply.send(false));
        }
        let shares =
            |task: &Task| task.overflow == overflow && (matches!(full, Full::Total(_)) || task.session == session);
        let sharers = self.live.values().filter(|live| !live.is_pooled() && shares(&live.record.task));
        let largest =
            sharers.max_by_key(|live| live.snapshot().bytes_on_disk()).filter(|live| live.record.task.id != *id);
        let (shed, has_shed) = tokio::sync::oneshot::channel();
        largest.into_iter().zip([shed]).for_each(|(live, shed)| live.send(crate::attempt::Message::Shed(full, shed)));
        tokio::spawn(async move { reply.send(has_shed.await.is_ok()) });
    }

    /// Gives back the bytes of removed logs, and closes the panes that still showed them.
    pub fn dispose(&mut self, victims: &[Victim]) {
        victims.iter().for_each(|victim| self.ledger.account(&victim.session).refund(victim.log_bytes));
        let panes: Vec<_> =
            victims.iter().filter_map(|victim| Some((victim.pane.clone()?, victim.id.clone()))).collect();
        if !panes.is_empty() {
            self.context.cleanup_jobs.spawn(async move {
                for (pane, task) in panes {
                    tmux::close_pane(&pane, &task).await;
                }
            });
        }
    }

    async fn dispose_removed(&mut self, victims: Vec<Victim>) -> u64 {
        self.dispose(&victims);
        for session in victims.iter().map(|victim| &victim.session).collect::<BTreeSet<_>>() {
            self.forget_if_unused(session).await;
        }
        victims.len() as u64
    }

    pub async fn remove(&mut self, id: TaskId) -> Result<Task> {
        let task = self.find(id.to_string(), None).await?.task;
        if !task.status.is_final() {
            return Err(ErrorCode::Conflict.with(format!("task {id} is {}; stop it before you remove it", task.status)));
        }
        let removed = self.context.store.write(move |db| db.remove_task(&id)).await?;
        self.dispose_removed(removed).await;
        Ok(task)
    }

    pub async fn clean(&mut self, filter: CleanFilter, now: Timestamp) -> Result<u64> {
        if let Some(status) = filter.status.filter(|status| !status.is_final()) {
            return Err(Error::invalid(format!("status: {status} is not final, and only final tasks can be removed")));
        }
        let cutoff = filter.older_than_secs.map(|secs| now.before(Duration::from_secs(secs)));
        let removed = self.context.store.write(move |db| db.remove_final(&filter, cutoff)).await?;
        Ok(self.dispose_removed(removed).await)
    }

    /// Something has just been settled. A timer that runs already is for something older.
    pub fn await_retention(&mut self) {
        // Read, so that it knows if this was settled while the wall clock was behind.
        self.retention_clock.now(self.context.limits.retention);
        if self.retention_timer.is_none() {
            self.set_retention_timer(self.context.limits.retention.max(RETENTION_STEP));
        }
    }

    fn set_retention_timer(&mut self, delay: Duration) {
        self.retention_timer = Some(job::timer(&self.myself, delay, Message::RetentionDue));
    }

    /// Removes one batch of what has expired, and sleeps until the next thing does.
    pub async fn apply_retention(&mut self) {
        let retention = self.context.limits.retention;
        let cutoff = self.retention_clock.now(retention).before(retention);
        let expired = self.context.store.write(move |db| {
            db.remove_taskless_events(cutoff)?;
            Ok((db.remove_final(&CleanFilter::default(), Some(cutoff))?, db.oldest_settled()?))
        });
        match expired.await {
            Ok((removed, oldest)) => {
                self.dispose_removed(removed).await;
                match oldest {
                    None => self.retention_timer = None,
                    Some(oldest) if oldest <= cutoff => self.set_retention_timer(Duration::ZERO),
                    Some(oldest) => self.set_retention_timer(oldest.since(cutoff).min(retention).max(RETENTION_STEP)),
                }
            }
            Err(_) => self.set_retention_timer(60 * RETENTION_STEP),
        }
    }
}
