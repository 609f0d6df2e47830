//! Waiting until a task is ready: it has logged a line, or a port is open, or both.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

use tokio::net::TcpStream;
use tokio::time::Instant;

use super::{Supervisor, Wait};
use crate::job::backoff;
use crate::matching::{Patterns, Search};
use crate::model::{Limits, Outcome, Position, Result, Status, TaskId, check_range};

/// How long past its timeout a wait may search what was logged in time, so that a timeout of 0 still looks.
const LAST_LOOK: Duration = Duration::from_secs(1);
const LONGEST_PORT_PAUSE: Duration = Duration::from_millis(500);
/// On loopback, only a listener with a full backlog takes this long.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

impl Supervisor {
    pub(super) async fn await_ready(&self, id: &str, wait: Wait) -> Result<Outcome> {
        let deadline = Instant::now() + wait.timeout.unwrap_or(Limits::MAX_DURATION).min(Limits::MAX_DURATION);
        wait.port.map(|port| check_range("port", port.into(), 1, u16::MAX.into())).transpose()?;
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
            let now = Wait { consume: wait.consume, ..Wait::at_most(Duration::ZERO) };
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
        let ready = match wait.port {
            Some(port) => self.await_port(id, port, deadline).await?,
            None => true,
        };
        Ok(Outcome { ready: Some(ready), matched, ..look().await? })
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

    /// Nothing announces a new listener, so this is the one wait that has to ask again and again.
    async fn await_port(&self, id: &TaskId, port: u16, deadline: Instant) -> Result<bool> {
        let mut tries = 0;
        loop {
            let found = self.find_again(id).await?;
            let Some(mut progress) = found.watcher else { return Ok(false) };
            // Unless the task's command runs, whoever listens is no reason to go ahead.
            let task = &found.task;
            if task.status == Status::Running && !task.stopping && task.restart_at.is_none() && is_open(port).await {
                return Ok(true);
            }
            let left = deadline.saturating_duration_since(Instant::now());
            if left.is_zero() {
                return Ok(false);
            }
            tries += 1;
            progress.end_within(Some(backoff(tries, LONGEST_PORT_PAUSE).min(left))).await;
        }
    }
}

async fn is_open(port: u16) -> bool {
    let accepts = async |address: IpAddr| {
        let connected = tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect((address, port))).await;
        // A socket can be given the very port that it calls, and then connects to itself.
        matches!(connected, Ok(Ok(stream)) if stream.local_addr().is_ok_and(|own| own.port() != port))
    };
    accepts(Ipv4Addr::LOCALHOST.into()).await || accepts(Ipv6Addr::LOCALHOST.into()).await
}
