//! Carries out the effects of an attempt's state machine.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::begin::Begin;
use super::capture::Capture;
use super::conclusion::conclude;
use super::discard::discard;
use super::message::{AttemptReport, Message};
use super::prompts::PromptWatch;
use crate::context::Context;
use crate::input::{InputClient, InputRequest, NO_TERMINAL};
use crate::inspection::watch_limits;
use crate::job::{self, Job, Reply, Sender};
use crate::keeper::files::KeeperFiles;
use crate::keeper::protocol::Order;
use crate::launcher::{KeeperLog, LaunchRequests, Launched, OutputPipe, Process, wake};
use crate::life::process::{Effect, Event, Phase, ProcessLife};
use crate::limit_watch::LimitWatch;
use crate::log::LogWriter;
use crate::meter::Meter;
use crate::model::{Cause, CauseKind, NeedsInput, Record, pipe_status};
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

    /// A reply that is dropped means that the task has ended.
    fn send_input(&mut self, request: InputRequest, reply: Reply<()>) {
        // Before the reply, so that the caller never sees the wait that it has just answered.
        if self.prompts.source != InputSource::None && matches!(request, InputRequest::Input { .. }) {
            self.report_wait(None);
            self.watch_for_prompts();
        }
        let refusal = match (&self.input, &request) {
            (Some(input), _) => {
                wake(self.record.identity.keeper);
                return input.send(request, reply);
            }
            (None, _) if self.life.is_stopping() => return,
            (None, InputRequest::Input { .. }) => {
                "takes no input; start it with `stdin.keep_open` (--stdin-open) or `pty`"
            }
            (None, InputRequest::Resize(_)) => NO_TERMINAL,
        };
        job::answer(reply, Err(InputClient::refusal(&self.record.task.id, refusal)));
    }

    /// Starts the watch, in place of any earlier one.
    fn watch_for_prompts(&mut self) {
        let Some(command) = self.record.identity.command.filter(|_| !self.life.is_stopping()) else { return };
        self.prompts.serial += 1;
        let (mailbox, serial) = (self.mailbox.clone(), self.prompts.serial);
        let watch = PromptWatch {
            context: self.context.clone(),
            feed: self.meter.feed.clone(),
            command,
            source: self.prompts.source,
            report: move |need| mailbox.send(Message::Prompt(serial, need)),
        };
        self.prompts.watch = Some(self.mailbox.supervise(Message::Panicked, watch.run()));
    }

    fn report_wait(&mut self, need: Option<NeedsInput>) {
        self.prompts.is_waiting = need.is_some();
        self.reports.send(AttemptReport::NeedsInput(need));
    }

    fn set_deadline(&mut self) {
        let left = self.record.timeout().saturating_sub(self.started.elapsed());
        self.deadline.set(&self.mailbox, left, Message::Deadline);
    }

    async fn take_over(&mut self, launched: Launched) {
        let Launched { pid, outputs, keeper_log, input, stdin_pipe, process, facts, running_for, identity, hints } =
            launched;
        crate::crash::point("greeted");
        self.process = process;
        self.record.task.pid = pid.or(self.record.task.pid);
        if identity.command.is_some() || identity.pane.is_some() {
            self.record.task.containment = identity.containment();
            self.record.identity = identity;
        }
        // A command that could not start is about to be final, and its caller should hear that and not `running`.
        if facts.emptied_at.is_none() || self.record.task.pid.is_some() {
            self.reports.send(AttemptReport::Launched {
                pid: self.record.task.pid,
                identity: self.record.identity.clone(),
                hints,
            });
        }

        self.started = Instant::now().checked_sub(running_for).unwrap_or_else(Instant::now);
        self.set_deadline();
        // A crash may have come between the store's learning of a new timeout and the keeper's.
        let timeout_secs = self.record.task.timeout_secs;
        self.order(|process| process.tell(Order::Timeout(timeout_secs)));
        self.meter.catch_up(&self.record.task);

        self.outputs = outputs;
        let capture_ended = match input.map(|socket| InputClient::open(self.record.task.id.clone(), socket)).transpose()
        {
            Ok(client) => {
                self.input = client;
                if facts.lost_capture.is_some() { None } else { self.start_capture(keeper_log) }
            }
            Err(error) => {
                let reason = format!("its input cannot be reached: {error}");
                Some(Event::CaptureLost(Cause::new(CauseKind::LogFailed, reason)))
            }
        };
        self.advance(Event::Launched(Box::new(facts))).await;
        if let Some(event) = capture_ended {
            self.advance(event).await;
        }
        self.prompts.source = if self.record.task.pty {
            InputSource::Terminal
        } else {
            stdin_pipe.map_or(InputSource::None, InputSource::Pipe)
        };
        self.watch_for_prompts();
        if let Some(watch) = LimitWatch::of(&self.record.config) {
            let exceeded = watch_limits(watch, self.record.task.id.clone(), self.record.identity.clone());
            let mailbox = self.mailbox.clone();
            let stop = async move { mailbox.send(Message::Stop(exceeded.await)) };
            self.limit_watch = Some(self.mailbox.supervise(Message::Panicked, stop));
        }
    }

    /// Returns how the capture ended, if it could not begin.
    fn start_capture(&mut self, keeper_log: Option<KeeperLog>) -> Option<Event> {
        if self.outputs.is_empty() {
            return Some(Event::OutputClosed);
        }
        let capture = match LogWriter::new(&self.context.folder, &self.record.task.id, &self.record.config) {
            Ok(writer) => {
                Capture::new(&self.outputs, keeper_log, writer, self.meter.clone(), self.context.bursts.clone())
            }
            Err(loss) => return Some(Event::CaptureLost(loss)),
        };
        self.spawn_event_source(capture.run(self.reports.clone()));
        if let Some(limit) = self.record.config.idle_timeout {
            self.spawn_event_source(capture.wait_until_idle(limit, self.started.into_std()));
        }
        self.capture = Some(capture);
        None
    }

    fn spawn_event_source(&mut self, event: impl Future<Output = Event> + Send + 'static) {
        let mailbox = self.mailbox.clone();
        self.spawn(async move {
            mailbox.send(Message::Life(event.await));
        });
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
