//! Every way to stop tasks. Each is recorded before any signal, so that the next supervisor finishes it.

use super::Watched;
use super::state::{Registry, Stage};
use crate::attempt;
use crate::job::Reply;
use crate::model::{Cause, CauseKind, Result, TaskId, check_session_name};
use crate::store::Db;

pub const ON_REQUEST: &str = "stopped on request";
pub const BY_PARENT: &str = "its parent had no more use for it";

/// Which tasks to stop.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scope {
    /// One task.
    Task(TaskId),
    /// Every queued and running task of this session.
    Session(String),
    /// Every queued and running task whose `parent` this is.
    Children(TaskId),
    /// Every queued and running task.
    All,
}

/// What a shutdown does with the tasks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Shutdown {
    /// Tasks that `survive` go on, for the next supervisor to adopt. The rest are stopped.
    KeepSurvivors,
    /// Every task is stopped.
    StopTasks,
    /// Every session is closed: its tasks are stopped with no notices, and its logs are removed.
    CloseSessions,
}

impl Registry {
    pub fn tasks_of(&self, session: &str) -> Vec<TaskId> {
        self.ids(|live| live.record.task.session == session)
    }

    /// Stops tasks even if the store cannot record that: a full disk must not keep a task running.
    pub async fn stop(&mut self, ids: Vec<TaskId>, cause: Cause) {
        let _ = self.record_stop(&ids, &cause, |_| Ok(())).await;
        self.carry_out_stop(ids, cause).await;
    }

    /// Records the stop in one transaction with whatever else `also` writes.
    pub async fn record_stop(
        &mut self,
        ids: &[TaskId],
        cause: &Cause,
        also: impl FnOnce(&Db) -> rusqlite::Result<()> + Send + 'static,
    ) -> Result<()> {
        let (ids, cause) = (ids.to_vec(), cause.clone());
        self.context.store.write(move |db| db.record_cause(&ids, &cause).and_then(|()| also(db))).await
    }

    pub async fn carry_out_stop(&mut self, ids: Vec<TaskId>, cause: Cause) {
        for id in ids {
            let Some(live) = self.live.get_mut(&id).filter(|live| live.stop.is_none()) else { continue };
            crate::crash::point("stop-recorded");
            live.stop = Some(cause.clone());
            if live.is_away() {
                self.attend(&id);
            } else if live.is_queued() {
                self.end_without_actor(&id, cause.clone()).await;
            } else if live.backoff.take().is_some() {
                self.spawn_actor(&id, attempt::Begin::Forgo(cause.clone())).await;
            } else {
                live.send(attempt::Message::Stop(cause.clone()));
            }
        }
    }

    pub async fn stop_on_request(&mut self, scope: Scope, reader: Option<&str>) -> Result<Vec<Watched>> {
        let (ids, reason) = match scope {
            Scope::Task(id) if !self.live.contains_key(&id) => return Ok(vec![self.find(id.to_string(), None).await?]),
            Scope::Task(id) => (vec![id], ON_REQUEST),
            Scope::Session(name) => {
                (check_session_name(&name).map(|()| self.tasks_of(&name))?, "its session was stopped")
            }
            Scope::Children(parent) => (self.children_of(&parent), BY_PARENT),
            Scope::All => (self.ids(|_| true), "all tasks were stopped"),
        };
        let watched = self.watch_all(&ids, reader);
        self.stop(ids, Cause::new(CauseKind::Stop, reason)).await;
        Ok(watched)
    }

    pub async fn set_admission(&mut self, open: bool) -> Result<Vec<Watched>> {
        let (ids, cause) = (self.ids(|_| !open), Cause::new(CauseKind::AdmissionOff, "admission was switched off"));
        let recorded = self.record_stop(&ids, &cause, move |db| db.set_admission(open)).await;
        // If the store refuses, off holds for now all the same, and the caller learns that it would not last.
        self.admission = open && (recorded.is_ok() || self.admission);
        let watched = self.watch_all(&ids, None);
        self.carry_out_stop(ids, cause).await;
        recorded.map(|()| watched)
    }

    pub async fn shut_down(&mut self, how: Shutdown, reply: Reply<()>) {
        self.stage = Stage::Closing(Some(reply));
        if self.retry_timer.is_some() {
            self.retry().await;
        }
        if how == Shutdown::CloseSessions {
            let _ = self.close_sessions(self.sessions.keys().cloned().collect()).await;
        }
        if how == Shutdown::KeepSurvivors {
            for id in self.ids(|live| live.record.config.survive && live.stop.is_none()) {
                let _ = self.hand_back(&id).await;
            }
        }
        let doomed = self.ids(|live| how != Shutdown::KeepSurvivors || !self.can_be_left(live));
        let kept = self.ids(|live| how == Shutdown::KeepSurvivors && self.can_be_left(live));
        self.stop(doomed, Cause::new(CauseKind::Shutdown, "its supervisor was shut down")).await;
        self.leave_pooled();
        for id in kept {
            match self.live.get(&id).filter(|live| !live.is_away()) {
                Some(live) if live.is_queued() || live.is_backing_off() => self.leave_running(&id),
                Some(live) => live.send(attempt::Message::Detach),
                None => {}
            }
        }
    }
}
