//! Waiting until a task is ready: it has logged a line, or a port is open, or both.

use std::time::Duration;

use tokio::time::Instant;

use super::ports::{PortVerdict, check_port_fields};
use super::{Supervisor, Wait};
use crate::matching::{Patterns, Search};
use crate::model::{Limits, Outcome, Position, Result, TaskId, check_range};

/// How long past its timeout a wait may search what was logged in time, so that a timeout of 0 still looks.
const LAST_LOOK: Duration = Duration::from_secs(1);

impl Supervisor {
    pub(super) async fn await_ready(&self, id: &str, wait: Wait) -> Result<Outcome> {
        let deadline = Instant::now() + wait.timeout.unwrap_or(Limits::MAX_DURATION).min(Limits::MAX_DURATION);
        check_port_fields(&wait)?;
        let patterns = match &wait.pattern {
            Some(pattern) => Some(Patterns::compile("pattern", vec![pattern.clone()]).await?),
            None => None,
        };
        let mut found = self.look_up(id, None).await?;
        if let Some(progress) = found.watcher.as_mut().filter(|_| wait.consume) {
            progress.announce_reader();
        }
        if found.task.pool.is_some() {
            return self.await_ready_on_node(&found.task.id, wait, deadline).await;
        }
        check_range("offset", wait.offset, 0, found.task.bytes)?;
        check_range("stderr_offset", wait.stderr_offset, 0, found.task.stderr.as_ref().map_or(0, |log| log.bytes))?;
        let id = &found.task.id;
        let look = async || {
            let now = Wait { consume: wait.consume, session: wait.session.clone(), ..Wait::at_most(Duration::ZERO) };
            self.await_one(self.find_again(id).await?, now).await
        };

        let mut matched = None;
        if let Some(patterns) = patterns {
            let starts = [wait.offset, wait.stderr_offset].map(|offset| Position { offset, ..Position::default() });
            let mut search =
                Search::new(&found.task, patterns, &starts, self.context().redactor_for(&found.task).await);
            self.follow(id, &mut search, deadline).await?;
            if !search.has_found() {
                // The verdict must be about the very state that is returned, or a last line could slip between them.
                let task = self.find_again(id).await?.task;
                let give_up = deadline.max(Instant::now() + LAST_LOOK);
                search.catch_up(&task, |search| search.has_found() || Instant::now() >= give_up).await;
                if !search.has_found() {
                    let outcome = match &found.watcher {
                        Some(progress) if !task.status.is_final() => {
                            self.unfinished_outcome(task, progress.now().record.config.notice_chars).await
                        }
                        _ => look().await?,
                    };
                    return Ok(Outcome { ready: Some(false), ..outcome });
                }
            }
            matched = search.found.lines.into_iter().next();
        }
        let PortVerdict { port, listener, failed_get } =
            if wait.needs_port() { self.await_port(id, &wait, deadline).await? } else { PortVerdict::default() };
        let mut outcome = look().await?;
        outcome
            .hints
            .extend(failed_get.map(|(port, status)| format!("Port {port} answered the GET with status {status}.")));
        Ok(Outcome { ready: Some(port.is_some() || !wait.needs_port()), matched, port, listener, ..outcome })
    }

    /// Returns at a match, at the task's end or at the deadline.
    async fn follow(&self, id: &TaskId, search: &mut Search, deadline: Instant) -> Result<()> {
        while let Some(mut progress) = self.find_again(id).await?.watcher {
            loop {
                if search.has_found() || Instant::now() >= deadline {
                    return Ok(());
                }
                match tokio::time::timeout_at(deadline, search.next_work(&mut progress)).await {
                    Ok(Some(now)) if now.end.is_none() => search.step(&now).await,
                    // The registry was restarted.
                    Ok(None) => break,
                    Ok(Some(_)) | Err(_) => return Ok(()),
                }
            }
        }
        Ok(())
    }
}
