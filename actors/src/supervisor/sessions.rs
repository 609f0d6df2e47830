use super::Supervisor;
use crate::model::{Result, Session, SessionChange, Task, check_session_name};
use crate::registry::Message;

impl Supervisor {
    /// Every session that has tasks or limits of its own, by name.
    pub async fn sessions(&self) -> Result<Vec<Session>> {
        self.ask(Message::Sessions).await
    }

    /// One session. One that was never used shows the default limits.
    pub async fn session(&self, name: &str) -> Result<Session> {
        check_session_name(name)?;
        self.ask(|reply| Message::Session(name.to_owned(), reply)).await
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
        let stopping = self.ask(|reply| Message::CloseSession(name.to_owned(), reply)).await?;
        let mut stopped = self.await_all(stopping, None).await?;
        self.ask(|reply| Message::FinishClose(name.to_owned(), reply)).await?;
        stopped.iter_mut().for_each(|task| task.log_evicted = true);
        Ok(stopped)
    }

    /// Whether starts are accepted.
    pub async fn admission(&self) -> Result<bool> {
        self.ask(Message::Admission).await
    }

    /// Switches admission on or off, which lasts across restarts.
    ///
    /// Off refuses every start and stops every task. It returns those tasks once they are final.
    pub async fn set_admission(&self, open: bool) -> Result<Vec<Task>> {
        let stopping = self.ask(|reply| Message::SetAdmission(open, reply)).await?;
        self.await_all(stopping, None).await
    }
}
