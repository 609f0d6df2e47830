//! Feeding events to the task's life, and carrying out its effects.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tokio::time::Instant;

use super::message::{Message, TaskReport};
use super::state::{Attempt, TaskState};
use crate::attempt::{self, Runner};
use crate::inspection::{hint_for_port_in_use, listening};
use crate::job::{self, Sender};
use crate::launcher::{dismiss_keeper, kill_without_keeper};
use crate::life::{Begin, Effect, Event, State};
use crate::model::{Cause, Overflow, Status, Timestamp};

const LONGEST_RETRY_PAUSE: Duration = Duration::from_secs(4);

impl TaskState {
    pub async fn advance(&mut self, event: Event) {
        let effects = self.life.on(event, &self.meter.feed.record());
        self.carry_out(effects).await;
    }

    pub async fn stop(&mut self, cause: Cause) {
        // An earlier stop of many tasks may not have reached this actor yet.
        let first = self.feed().note_stop(&Arc::new(cause));
        self.advance(Event::Stop((*first).clone())).await;
    }

    /// An effect that has an immediate answer leads to further effects, which are all carried out here.
    pub async fn carry_out(&mut self, effects: Vec<Effect>) {
        let mut effects = VecDeque::from(effects);
        while let Some(effect) = effects.pop_front() {
            if let Some(event) = self.carry_out_one(effect).await {
                effects.extend(self.life.on(event, &self.meter.feed.record()));
            }
        }
        // After a result, the registry ends the feed. Until then the task must still count as leaving the queue.
        let state = self.life.state();
        if self.feed().now().is_leaving_queue && !matches!(state, State::Waiting | State::Final) {
            self.feed().change(|progress| progress.is_leaving_queue = false);
        }
        if !self.is_start_pending() {
            self.answer_starts(&[]);
        }
    }

    /// Whether a start must wait: for the command to run, or for the result of one that never will.
    pub fn is_start_pending(&self) -> bool {
        let record = self.record();
        match self.life.state() {
            State::Launching | State::Stopping(_) | State::Aborting(_) | State::Searching(_) => {
                !record.is_pooled() && record.task.pid.is_none() && !record.started_without_pid
            }
            State::Final | State::Left => true,
            _ => false,
        }
    }

    async fn carry_out_one(&mut self, effect: Effect) -> Option<Event> {
        match effect {
            Effect::StoreAttempt => return Some(self.store_attempt().await),
            Effect::StoreBackoff(outcome) => return Some(self.store_backoff(*outcome).await),
            Effect::StoreResult(ending) => return Some(self.store_result(*ending).await),
            Effect::FinishWatch(outcome) => return self.finish_watch(outcome.task),
            Effect::RetryLater => {
                let pause = job::backoff(self.retries.failures, LONGEST_RETRY_PAUSE);
                self.retries.timer = Some(job::timer(&self.myself, pause, Message::Life(Event::RetryDue)));
            }

            Effect::BeginAttempt(begin) if self.record().is_pooled() => self.begin_remote(begin).await,
            Effect::StopAttempt(cause) if self.record().is_pooled() => self.stop_remote(cause).await,
            Effect::DetachAttempt if self.record().is_pooled() => return self.detach_remote(),
            Effect::BeginAttempt(begin) => self.begin_local(begin).await,
            Effect::StopAttempt(cause) => self.tell_runner(attempt::Message::Stop(cause)).await,
            Effect::DetachAttempt => self.tell_runner(attempt::Message::Detach).await,
            Effect::KillProcesses => _ = kill_without_keeper(&self.context.folder, &self.record()).await,
            Effect::ReleaseAttempt => {
                if let Some(Attempt::Local { mut runner, .. }) = self.attempt.take() {
                    runner.release();
                }
            }

            Effect::BeginBackoff => self.begin_backoff(),
            Effect::Exit => {
                if *self.life.state() == State::Left {
                    self.attempt = None;
                    self.registry.send(TaskReport::Left);
                }
                self.myself.stop(None);
            }
        }
        None
    }

    async fn begin_local(&mut self, begin: Begin) {
        self.start_watch();
        self.schedule_heartbeat();
        // After a crash this may no longer be true. If it is, the attempt finds that out again.
        self.change_in_memory(|record| record.task.needs_input = None);
        if begin == Begin::Launch {
            let earlier = listening().await.iter().map(|listener| listener.id).collect();
            self.change_in_memory(|record| record.earlier_listeners = earlier);
        }
        self.backoff = None;
        self.attempts += 1;
        let number = self.attempts;
        let setup = attempt::Setup {
            context: self.context.clone(),
            record: (*self.record()).clone(),
            begin: match begin {
                Begin::Launch => attempt::Begin::Launch(self.request.take()),
                Begin::Adopt(recorded) => attempt::Begin::Adopt(recorded),
                Begin::Abort(cause) => attempt::Begin::Abort(cause),
                Begin::Cancel(cause) => attempt::Begin::Cancel(cause),
            },
            meter: self.meter.clone(),
            mailbox: Sender::to(&self.myself, move |message| Message::ToAttempt(number, message)),
            reports: Sender::to(&self.myself, move |report| Message::FromAttempt(number, report)),
        };
        self.attempt = Some(Attempt::Local { runner: Box::new(Runner::start(setup)), room_requests: Vec::new() });
    }

    pub async fn tell_runner(&mut self, message: attempt::Message) {
        if let Some(runner) = self.runner() {
            runner.handle(message).await;
        }
    }

    pub async fn on_attempt_report(&mut self, report: attempt::AttemptReport) {
        match report {
            attempt::AttemptReport::Launched { pid, identity, hints } => {
                self.store_launch(pid, identity).await;
                self.answer_starts(&hints);
                self.advance(Event::Launched).await;
            }
            attempt::AttemptReport::NeedsInput(Some(need)) => self.begin_wait_for_input(need).await,
            attempt::AttemptReport::NeedsInput(None) => self.end_wait_for_input().await,
            attempt::AttemptReport::NeedsRoom(reply) => self.request_room(reply),
            attempt::AttemptReport::Ended { mut outcome, can_restart } => {
                self.attempt_ended_at = Some(Instant::now());
                if outcome.task.status == Status::Failed {
                    let tasks = async { self.registry.ask(TaskReport::TasksWithProcesses).await.unwrap_or_default() };
                    let hint = hint_for_port_in_use(&outcome, tasks).await;
                    outcome.hints.extend(hint);
                }
                self.advance(Event::AttemptEnded { outcome, can_restart }).await;
            }
            attempt::AttemptReport::Detached => self.advance(Event::AttemptDetached).await,
        }
    }

    /// Eviction comes first. After that, among tasks that keep only their tail, a flood must not end a quiet one.
    fn request_room(&mut self, reply: oneshot::Sender<bool>) {
        let (registry, keeps_tail) = (self.registry.clone(), self.record().config.overflow == Overflow::KeepTail);
        let Some(Attempt::Local { room_requests, .. }) = &mut self.attempt else { return };
        room_requests.retain(|request| !request.is_finished());
        room_requests.push(job::spawn(async move {
            let was_made = match job::persist("make room", || registry.ask(TaskReport::MakeRoom)).await {
                None => true,
                Some(full) if keeps_tail => {
                    let (shed, has_shed) = oneshot::channel();
                    registry.send(TaskReport::ShedElsewhere(full, shed));
                    has_shed.await.is_ok()
                }
                Some(_) => false,
            };
            let _ = reply.send(was_made);
        }));
    }

    fn begin_backoff(&mut self) {
        self.start_watch();
        let record = self.record();
        let due = match self.attempt_ended_at {
            Some(ended_at) => ended_at + record.backoff(),
            // After a crash only the wall clock is left. The bound holds if that has been set back.
            None => {
                let left = record.task.restart_at.map_or(Duration::ZERO, |at| at.since(Timestamp::now()));
                Instant::now() + left.min(record.backoff())
            }
        };
        let (folder, myself) = (self.context.folder.clone(), self.myself.clone());
        self.backoff = Some(job::spawn(async move {
            // The next keeper's files will have the same names as the last one's.
            dismiss_keeper(&folder, &record.task.id).await;
            tokio::time::sleep_until(due).await;
            let _ = myself.send_message(Message::Life(Event::BackoffOver));
        }));
    }
}
