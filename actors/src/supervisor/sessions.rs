//! Sessions, and the admission switch.

use tokio::sync::oneshot;

use super::Supervisor;
use super::lookup::Found;
use crate::model::{Error, Result, Session, SessionChange, Task, check_session_name};
use crate::registry::{Message, Query, Stopping};

impl Supervisor {
    /// Every session that has tasks or limits of its own, by name.
    pub async fn sessions(&self) -> Result<Vec<Session>> {
        self.query(Query::Sessions).await
    }

    /// One session. One that was never used shows the default limits.
    pub async fn session(&self, name: &str) -> Result<Session> {
        check_session_name(name)?;
        self.query(|reply| Query::Session(name.to_owned(), reply)).await
    }

    /// Changes the limits that `change` names, and renews the session's lease.
    ///
    /// Running tasks keep their slot and their own byte limit.
    pub async fn change_session(&self, name: &str, change: SessionChange) -> Result<Session> {
        check_session_name(name)?;
        self.ask(|reply| Message::ChangeSession(name.to_owned(), change, reply)).await
    }

    /// Stops the session's tasks with no notices, empties its inbox, removes its logs and forgets its limits.
    ///
    /// Returns the tasks that it stopped. Records stay until they are cleaned or expire.
    pub async fn close_session(&self, name: &str) -> Result<Vec<Task>> {
        check_session_name(name)?;
        let (on_close, closed) = oneshot::channel();
        let stopping = self.ask(|reply| Message::CloseSession(name.to_owned(), reply, on_close)).await?;
        let mut stopped = self.await_stop(stopping).await?;
        closed.await.map_err(|_| Error::shut_down())??;
        stopped.iter_mut().for_each(|task| task.log_evicted = true);
        Ok(stopped)
    }

    /// Whether starts are accepted.
    pub async fn admission(&self) -> Result<bool> {
        self.query(Query::Admission).await
    }

    /// Switches admission on or off, which lasts across restarts.
    ///
    /// Off refuses every start and stops every task. It returns those tasks once they are final.
    pub async fn set_admission(&self, open: bool) -> Result<Vec<Task>> {
        let stopping = self.ask(|reply| Message::SetAdmission(open, reply)).await?;
        self.await_stop(stopping).await
    }

    /// Fails if the stop could not be recorded, as the setting that came with it would not outlast a restart.
    async fn await_stop(&self, Stopping { tasks, recorded }: Stopping) -> Result<Vec<Task>> {
        recorded.await?;
        self.await_all(tasks.into_iter().map(Found::from).collect(), None).await
    }
}
