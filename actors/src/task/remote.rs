//! The attempt of a task that runs on another node: sending it, stopping it, and keeping its record in step with the news.

use std::time::Duration;

use super::message::Message;
use super::state::{Attempt, Remote, TaskState};
use crate::job::{self, persist};
use crate::life::{self, Begin, State, outcome_without_process};
use crate::model::{Cause, CauseKind, Error, ErrorCode, Event, EventKind, Outcome, Result, Status, Task, text};
use crate::pool::{News, NodeReport};

/// How long a shutdown waits for a node to carry out a stop. After that, the next supervisor gets the result.
const STOP_WAIT_IN_SHUTDOWN: Duration = Duration::from_secs(5);

impl TaskState {
    fn remote(&mut self) -> Option<&mut Remote> {
        match &mut self.attempt {
            Some(Attempt::Remote(remote)) => Some(remote),
            _ => None,
        }
    }

    pub async fn begin_remote(&mut self, begin: Begin) {
        self.attempt = Some(Attempt::Remote(Remote::default()));
        self.change_in_memory(|record| record.task.waiting_for.clear());
        match begin {
            Begin::Adopt(Some(cause)) | Begin::Abort(cause) | Begin::Cancel(cause) => self.stop_remote(cause).await,
            Begin::Launch | Begin::Adopt(None) if self.record().relay.sent && self.context.pools.is_ok() => {}
            Begin::Launch | Begin::Adopt(None) => self.send_to_pool(None),
        }
    }

    /// A store that cannot be written has logged that, and must not keep the task from being stopped.
    pub async fn stop_remote(&mut self, cause: Cause) {
        let (id, stored) = (self.record().task.id.clone(), cause.clone());
        let _ = self.context.store.write(move |db| db.record_cause(&[id], &stored)).await;
        self.send_to_pool(Some(cause));
    }

    /// Sends the task's stop, or with `None` its request, in place of whatever was being sent.
    fn send_to_pool(&mut self, stop: Option<Cause>) {
        let (task, myself, context) = (self.task(), self.myself.clone(), self.context.clone());
        let Some(remote) = self.remote() else { return };
        remote.stop.clone_from(&stop);
        remote.sending = Some(job::spawn(async move {
            let news = match (&context.pools, stop) {
                (Ok(pools), Some(cause)) => pools.stop(&task, cause.status, &cause.reason).await,
                (Ok(pools), None) => {
                    let read = || {
                        let id = task.id.clone();
                        context.store.read(move |db| db.request(&id))
                    };
                    let Some(request) = persist("read a request", read).await else { return };
                    pools.submit(task.pool.as_deref().unwrap_or_default(), &task, request).await
                }
                (Err(no_fleet), Some(_)) if no_fleet.code != ErrorCode::Unreachable => {
                    News::Over(Status::Lost, "it was stopped, and this daemon is no longer in a fleet".into())
                }
                (Err(_), _) => News::Silent(true),
            };
            let _ = job::ask(&myself, |reply| Message::News(Box::new(news), reply)).await;
        }));
    }

    /// Returns the event at once, unless a stop may yet be confirmed.
    pub fn detach_remote(&mut self) -> Option<life::Event> {
        let (is_reachable, myself) = (!self.feed().now().unreachable, self.myself.clone());
        let Some(remote) = self.remote().filter(|remote| remote.stop.is_some() && is_reachable) else {
            return Some(life::Event::AttemptDetached);
        };
        remote.detach_timer =
            Some(job::timer(&myself, STOP_WAIT_IN_SHUTDOWN, Message::Life(life::Event::AttemptDetached)));
        None
    }

    /// Succeeds once the news is stored, or is known to be of no use. News that fails must come again.
    pub async fn apply_news(&mut self, news: News) -> Result<()> {
        let record = self.record();
        let is_with_pool =
            matches!(self.life.state(), State::Launching | State::Running | State::Stopping(_) | State::Aborting(_));
        match news {
            _ if !is_with_pool || self.remote().is_none() => {}
            News::Sent if record.relay.sent => {}
            News::Sent => self.save(|record| record.relay.sent = true).await?,
            News::Silent(is_silent) => self.feed().change(|progress| progress.unreachable = is_silent),
            News::Over(status, reason) => self.end_without_result(status, &reason).await,
            // One node has the claim, so any other is mistaken.
            News::From(node, _) if record.task.node.as_ref().is_some_and(|known| *known != node) => {}
            News::From(node, report) => {
                self.apply_report(Task { node: Some(node), ..record.task.clone() }, report).await?
            }
        }
        if self.feed().now().has_started() {
            self.advance(life::Event::Launched).await;
        }
        match (self.life.state(), self.feed().now().store_error) {
            (State::RecordingResult(_), Some(error)) => Err(error),
            (State::Left, _) => Err(Error::shut_down()),
            _ => Ok(()),
        }
    }

    /// `own` is the task as it is known here, with the node that reports.
    async fn apply_report(&mut self, own: Task, report: NodeReport) -> Result<()> {
        match report {
            NodeReport::Taken {} => self.save_remote(own).await?,
            NodeReport::Seen(theirs) => self.save_remote(own.running_as(*theirs)).await?,
            NodeReport::Dropped { status, reason } => {
                self.save_remote(own).await?;
                self.end_without_result(status, &reason).await;
            }
            NodeReport::Ended(outcome) => self.end_with_result(own, *outcome).await,
            NodeReport::Event(event) if event.kind == EventKind::TaskFinished => {
                if let Some(outcome) = event.into_outcome() {
                    self.end_with_result(own, outcome).await;
                }
            }
            NodeReport::Event(mut event) => {
                if let Some(task) = event.task.take().filter(|_| event.seq > self.record().relay.last_event) {
                    self.relay_event(own.running_as(task), *event).await?;
                }
            }
        }
        Ok(())
    }

    /// Stores what has changed, unless that is only the size of its logs.
    async fn save_remote(&mut self, task: Task) -> Result<()> {
        self.feed().change(|progress| progress.grow_to(&task));
        let now = self.feed().now();
        let task = now.measure(task);
        if task == now.measure(now.record.task.clone()) {
            return Ok(());
        }
        self.save(|record| (record.task, record.relay.sent) = (task, true)).await
    }

    /// Makes a node's event this supervisor's own, once.
    async fn relay_event(&mut self, task: Task, theirs: Event) -> Result<()> {
        self.feed().change(|progress| progress.grow_to(&task));
        let mut record = (*self.record()).clone();
        (record.task, record.relay.sent, record.relay.last_event) = (task, true, theirs.seq);
        let Event { kind, output, output_cut, errors, hints, untold, .. } = theirs;
        let event = Event { output, output_cut, errors, hints, untold, ..Event::about(kind, &record.task) };
        match kind {
            EventKind::TaskNeedsInput => self.tell_prompt(record, event).await,
            EventKind::Unknown => self.save(|stored| *stored = record).await,
            _ => self.save_with_event(record, event).await,
        }
    }

    async fn end_with_result(&mut self, own: Task, theirs: Outcome) {
        if !theirs.task.status.is_final() {
            return;
        }
        let mut task = own.merged(theirs.task);
        // The node knows only that it was asked to stop, and not why. The first release names no cause.
        let was_asked = task.cause.is_none_or(|cause| cause == CauseKind::Stop);
        if let Some(stop) = self.stop_with_status(task.status).filter(|_| was_asked) {
            task.cause = Some(stop.kind());
            task.reason = task.reason.map(|reason| reason.replacen(&Cause::on_request().reason, &stop.reason, 1));
        }
        self.feed().change(|progress| progress.grow_to(&task));
        self.end_remote(Outcome { task, ready: None, matched: None, ..theirs }).await;
    }

    async fn end_without_result(&mut self, status: Status, reason: &str) {
        let cause =
            self.stop_with_status(status).unwrap_or_else(|| Cause::from_fleet(status, text::abridged(reason, 500)));
        self.end_remote(outcome_without_process(self.task(), cause)).await;
    }

    fn stop_with_status(&mut self, status: Status) -> Option<Cause> {
        self.remote()?.stop.clone().filter(|stop| stop.status == status)
    }

    /// Any restarts were the node's to make.
    async fn end_remote(&mut self, outcome: Outcome) {
        self.advance(life::Event::AttemptEnded { outcome: Box::new(outcome), can_restart: false }).await;
    }
}
