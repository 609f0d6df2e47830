//! Carries out the effects of an attempt's state machine.

mod input;
mod take_over;

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::begin::Begin;
use super::capture::Capture;
use super::conclusion::conclude;
use super::discard::discard;
use super::message::{AttemptReport, Message};
use crate::context::Context;
use crate::input::InputClient;
use crate::job::{Job, Sender};
use crate::keeper::files::KeeperFiles;
use crate::keeper::protocol::Order;
use crate::launcher::{LaunchRequests, OutputPipe, Process, wake};
use crate::life::process::{Effect, Event, Phase, ProcessLife};
use crate::meter::Meter;
use crate::model::{Cause, CauseKind, Record, pipe_status};
use crate::os::activity::InputSource;
use crate::os::process;

/// How long a detach waits for a launcher that has not answered. Leaving earlier is no worse than a crash.
const DETACH_WAIT: Duration = Duration::from_secs(2);
/// How long a keeper that was paused gets to report an exit, before a time limit counts after all.
const PAUSED_KEEPER_WAIT: Duration = Duration::from_secs(2);

pub struct Setup {
    pub context: Arc<Context>,
    pub record: Record,
    pub begin: Begin,
    pub meter: Meter,
    /// What is sent here must be passed to [`Runner::handle`].
    pub mailbox: Sender<Message>,
    pub reports: Sender<AttemptReport>,
}

pub struct Runner {
    mailbox: Sender<Message>,
    context: Arc<Context>,
    record: Record,
    meter: Meter,
    reports: Sender<AttemptReport>,
    life: ProcessLife,
    /// Whether a keeper looks after the task when this actor is gone.
    kept: bool,
    launch_requests: LaunchRequests,
    process: Option<Box<dyn Process>>,
    outputs: Vec<OutputPipe>,
    input: Option<InputClient>,
    capture: Option<Capture>,
    started: Instant,
    timer: Timer,
    deadline: Timer,
    prompts: Prompts,
    limit_watch: Option<Job>,
    /// Messages that need the process, which the launcher has not given yet.
    held: Vec<Message>,
    jobs: Vec<Job>,
}

#[derive(Default)]
struct Timer {
    serial: u64,
    _job: Option<Job>,
}

struct Prompts {
    source: InputSource,
    serial: u64,
    watch: Option<Job>,
    /// Whether the last report was of a wait.
    is_waiting: bool,
}

impl Timer {
    fn set(&mut self, mailbox: &Sender<Message>, delay: Duration, message: fn(u64) -> Message) {
        let serial = self.serial + 1;
        *self = Self { serial, _job: Some(mailbox.send_after(delay, message(serial))) };
    }
}

impl Runner {
    pub fn start(Setup { context, record, begin, meter, mailbox, reports }: Setup) -> Self {
        let launch_requests = LaunchRequests::default();
        if let Some(cause) = begin.cause() {
            mailbox.send(Message::Stop(cause));
        }
        let launch = begin.run(context.clone(), record.clone(), mailbox.clone(), launch_requests.clone());
        let mut runner = Self {
            life: ProcessLife::new(record.config.grace, record.config.leftovers),
            kept: context.launchers.of_task(&record.task.launcher).outlives_supervisor(),
            launch_requests,
            process: None,
            outputs: Vec::new(),
            input: None,
            capture: None,
            started: Instant::now(),
            timer: Timer::default(),
            deadline: Timer::default(),
            prompts: Prompts { source: InputSource::None, serial: 0, watch: None, is_waiting: false },
            limit_watch: None,
            held: Vec::new(),
            jobs: Vec::new(),
            mailbox,
            context,
            record,
            meter,
            reports,
        };
        runner.set_deadline();
        runner.spawn(launch);
        runner
    }

    fn spawn(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        self.jobs.push(self.mailbox.supervise(Message::Panicked, work));
    }

    fn order(&mut self, give: impl FnOnce(&mut dyn Process)) {
        self.process.as_deref_mut().map(give);
    }

    pub async fn handle(&mut self, message: Message) {
        self.handle_now(message).await;
        if self.life.phase() != Phase::Launching {
            for message in std::mem::take(&mut self.held) {
                self.handle_now(message).await;
            }
        }
    }

    async fn handle_now(&mut self, message: Message) {
        let launching = self.life.phase() == Phase::Launching;
        if launching && matches!(message, Message::Signal(_) | Message::Input(..) | Message::Timeout(_)) {
            self.launch_requests.needed.cancel();
        }
        match message {
            Message::Detach if launching => {
                self.jobs.push(self.mailbox.send_after(DETACH_WAIT, Message::DetachNow));
                self.held.push(message);
            }
            Message::Signal(_) | Message::Input(..) | Message::HandBack(_) if launching => self.held.push(message),

            Message::Launched(launched) if launching => self.take_over(launched.accept()).await,
            Message::Launched(late) => late.accept().process.into_iter().for_each(|mut process| process.kill()),
            Message::Stop(cause) => self.advance(Event::Stop(cause)).await,
            Message::Life(Event::Stop(cause)) if cause.kind() == CauseKind::IdleTimeout => self.time_out(cause).await,
            Message::Life(event) => self.advance(event).await,
            Message::Timer(serial) if serial == self.timer.serial => self.advance(Event::TimerFired).await,
            Message::Deadline(serial) if serial == self.deadline.serial => {
                let timeout = self.record.timeout();
                let late = self.started.elapsed().saturating_sub(timeout);
                self.time_out(Cause::timed_out(timeout, late)).await;
            }
            Message::Prompt(serial, need) if serial == self.prompts.serial && self.prompts.watch.is_some() => {
                self.report_wait(need)
            }
            Message::Timer(_) | Message::Deadline(_) | Message::Prompt(..) | Message::Panicked(_) => {}

            Message::Timeout(timeout) => {
                self.record.task.timeout_secs = timeout.as_secs();
                self.order(|process| process.tell(Order::Timeout(timeout.as_secs())));
                self.set_deadline();
            }
            Message::Signal(signal) => self.order(|process| process.signal(signal)),
            Message::Input(request, reply) => self.send_input(request, reply),
            Message::Shed(full, reply) => drop(self.capture.as_ref().map(|capture| capture.shed(full, reply))),
            Message::HandBack(then) => {
                self.record.handed_back = true;
                self.order(|process| process.tell(Order::HandedBack));
                then();
            }
            // A task that has finished stays until its result is stored.
            Message::Detach | Message::DetachNow if self.life.phase() == Phase::Over => {}
            Message::Detach | Message::DetachNow => {
                self.detach();
                self.reports.send(AttemptReport::Detached);
            }
        }
    }

    /// A command that is a zombie now has ended in time. Its keeper is paused, and would date the exit too late.
    async fn time_out(&mut self, cause: Cause) {
        let identity = &self.record.identity;
        let is_unreaped = || identity.command.and_then(process::find).is_some_and(|command| !command.alive);
        if self.life.phase() == Phase::Running && identity.keeper.is_some() && is_unreaped() {
            wake(identity.keeper);
            self.jobs.push(self.mailbox.send_after(PAUSED_KEEPER_WAIT, Message::Stop(cause)));
        } else {
            self.advance(Event::Stop(cause)).await;
        }
    }

    fn set_deadline(&mut self) {
        let left = self.record.timeout().saturating_sub(self.started.elapsed());
        self.deadline.set(&self.mailbox, left, Message::Deadline);
    }

    async fn advance(&mut self, event: Event) {
        let effects = self.life.on(event);
        if self.life.is_stopping() && !self.meter.feed.now().stopping {
            self.meter.feed.change(|progress| progress.stopping = true);
        }
        if self.life.is_stopping() && self.prompts.watch.take().is_some() && self.prompts.is_waiting {
            self.report_wait(None);
        }
        if self.life.phase() == Phase::Launching && self.life.is_stopping() {
            self.launch_requests.stop.cancel();
            self.launch_requests.needed.cancel();
        }
        for effect in effects {
            match effect {
                Effect::Record(cause) => self.record_cause(cause).await,
                Effect::CutLog(loss) => {
                    self.order(|process| process.tell(Order::CutLog(loss)));
                    crate::crash::point("log-cut");
                    for output in self.outputs.clone() {
                        self.spawn(discard(output));
                    }
                }
                Effect::Terminate => self.order(Process::terminate),
                Effect::Kill => self.order(Process::kill),
                Effect::SetTimer(delay) => self.timer.set(&self.mailbox, delay, Message::Timer),
                Effect::SealOutput => self.capture.iter().for_each(Capture::seal),
                Effect::Finish => self.finish(),
            }
        }
    }

    /// A store that cannot be written has logged that, and must not keep a task from being stopped.
    async fn record_cause(&mut self, cause: Cause) {
        let (id, stored) = (self.record.task.id.clone(), cause.clone());
        let _ = self.context.store.write(move |db| db.record_cause(&[id], &stored)).await;
        crate::crash::point("cause-recorded");
        self.order(|process| process.tell(Order::Cause(cause)));
    }

    fn finish(&mut self) {
        (self.capture, self.timer._job, self.deadline._job, self.limit_watch) = (None, None, None, None);
        let record = Record { task: self.meter.feed.now().measure(self.record.task.clone()), ..self.record.clone() };
        let ending = conclude(self.context.clone(), record, self.life.facts().clone(), !self.outputs.is_empty());
        let reports = self.reports.clone();
        self.spawn(async move { reports.send(ending.await) });
    }

    /// Called once the result is stored.
    pub fn release(&mut self) {
        self.order(Process::release);
        crate::crash::point("released");
        self.process = None;
        if let Some(file) = pipe_status::file_of(&self.record.task, &self.context.folder.keepers()) {
            let _ = std::fs::remove_file(file);
        }
        if self.kept {
            KeeperFiles::of(&self.context.folder, &self.record.task.id).remove();
        } else if self.life.facts().emptied_at.is_none() {
            for output in self.outputs.drain(..) {
                tokio::spawn(self.context.closed.clone().run_until_cancelled_owned(discard(output)));
            }
        }
    }

    /// The capture ends before the link closes, so that the log never has two writers.
    fn detach(&mut self) {
        self.capture = None;
        (self.prompts.watch, self.limit_watch) = (None, None);
        self.jobs.clear();
        if !self.kept {
            self.order(Process::kill);
        }
        self.process = None;
    }
}

impl Drop for Runner {
    /// Runs after a panic and a kill too, which `post_stop` does not.
    fn drop(&mut self) {
        // A host's launcher that panics again here would abort the process.
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| self.detach()));
    }
}
