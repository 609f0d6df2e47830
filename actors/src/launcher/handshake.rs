//! Waiting for a keeper's first report, and ending a launch that does not get that far.

use std::io;
use std::time::Duration;

use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::link::{KeeperLink, WAKE_AFTER, wake};
use super::{orphan_sweep, shared_scan};
use crate::keeper::files::KeeperFiles;
use crate::keeper::protocol::{KeeperReport, KeeperState};
use crate::model::{ProcessId, ProcessIdentity, Signal, TaskId};
use crate::os::exec;
use crate::os::process::{self, Entry};

const LONGEST_PAUSE: Duration = Duration::from_secs(4);

pub enum Answer {
    Hello(Box<KeeperState>),
    Refused(String),
    /// The link closed. The command may have been launched all the same.
    Closed,
    /// No keeper had claimed the launch, and now none can.
    Revoked,
    /// The launch hung before the command began, and has been killed, as the task is to stop.
    Killed,
}

pub struct Handshake<'a> {
    pub task: &'a TaskId,
    pub files: &'a KeeperFiles,
    pub stop: &'a CancellationToken,
    /// A launch that no keeper has claimed after this long is revoked.
    pub claim_timeout: Duration,
    /// Its place among the handshakes under way. It is given up if the keeper is slow.
    pub turn: Option<SemaphorePermit<'static>>,
}

impl Handshake<'_> {
    pub async fn wait(mut self, link: &mut KeeperLink) -> io::Result<Answer> {
        let (began, mut pause, mut is_stopping) = (Instant::now(), WAKE_AFTER, false);
        loop {
            let is_slow = tokio::select! {
                biased;
                report = link.next_report() => return Ok(match report? {
                    Some(KeeperReport::Hello(state)) => Answer::Hello(state),
                    Some(KeeperReport::Refused(why)) => Answer::Refused(why),
                    _ => Answer::Closed,
                }),
                () = self.stop.cancelled(), if !is_stopping => false,
                () = sleep(pause) => true,
            };
            is_stopping = self.stop.is_cancelled();
            pause = if is_stopping { WAKE_AFTER } else { LONGEST_PAUSE.min(began.elapsed()) };
            if (is_stopping || began.elapsed() >= self.claim_timeout) && self.files.revoke_launch() {
                return Ok(Answer::Revoked);
            }
            if is_slow {
                self.turn = None;
                let identity = self.files.identity().unwrap_or_default();
                if self.files.read_mark().is_ok_and(|mark| mark.is_some()) {
                    link.in_transit.release();
                }
                wake(identity.keeper);
                if let (true, None, Some(keeper)) = (is_stopping, identity.command, identity.keeper)
                    && Box::pin(self.kill_if_hung(keeper)).await
                {
                    return Ok(Answer::Killed);
                }
            }
        }
    }

    /// Kills the keeper and its child, if that child has not reached its `exec`.
    async fn kill_if_hung(&self, keeper: ProcessId) -> bool {
        let (table, name) = (shared_scan::process_table().await, exec::name_before_exec(self.task));
        // The portable back end's child has the keeper's name until then.
        let names = [Some(&name), table.get(keeper.pid).map(|keeper| &keeper.program)];
        let is_hung = |child: &&Entry| names.contains(&Some(&child.program));
        let Some(child) = table.children_of(keeper.pid).into_iter().find(is_hung) else { return false };
        [keeper, child.id].into_iter().for_each(|hung| process::signal(hung, &[Signal::KILL]));
        orphan_sweep::kill_all(self.task, &ProcessIdentity { command: Some(child.id), ..Default::default() }).await;
        true
    }
}
