//! Carries out the effects of an attempt's state machine.

mod ending;

use std::io::{self, PipeReader};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use super::begin::Begin;
use super::capture::{Capture, Output};
use super::message::{Message, Report};
use crate::console::{Ask, Line, NO_TERMINAL};
use crate::context::Context;
use crate::job::{self, Job, Reply, Sender};
use crate::keeper::protocol::Order;
use crate::launcher::{Launched, Process, wake};
use crate::life::process::{Effect, Event, PATIENCE, Phase, ProcessLife};
use crate::log::LogWriter;
use crate::meter::Meter;
use crate::model::{Cause, CauseKind, Record};

pub struct Setup {
    pub context: Arc<Context>,
    pub record: Record,
    pub begin: Begin,
    pub meter: Meter,
    /// What is sent here must be passed to [`Runner::handle`].
    pub mailbox: Sender<Message>,
    pub reports: Sender<Report>,
}

pub struct Runner {
    mailbox: Sender<Message>,
    context: Arc<Context>,
    record: Record,
    meter: Meter,
    reports: Sender<Report>,
    life: ProcessLife,
    /// Whether a keeper looks after the task when this actor is gone.
    kept: bool,
    process: Option<Box<dyn Process>>,
    outputs: Vec<Output>,
    line: Option<Line>,
    capture: Option<Capture>,
    started: Instant,
    timer: Timer,
    deadline: Timer,
    /// Messages that need the process, which the launcher has not given yet.
    held: Vec<Message>,
    jobs: Vec<Job>,
}

#[derive(Default)]
struct Timer {
    serial: u64,
    _job: Option<Job>,
}

impl Timer {
    fn set(&mut self, mailbox: &Sender<Message>, delay: Duration, message: fn(u64) -> Message) {
        let serial = self.serial + 1;
        *self = Self { serial, _job: Some(mailbox.send_after(delay, message(serial))) };
    }
}

impl Runner {
    pub fn start(Setup { context, record, begin, meter, mailbox, reports }: Setup) -> Self {
        if let Some(cause) = begin.cause() {
            mailbox.send(Message::Stop(cause));
        }
        let launch = begin.run(context.clone(), record.clone(), mailbox.clone());
        let mut run = Self {
            life: ProcessLife::new(record.config.grace, record.config.leftovers),
            kept: context.launchers.of_task(&record.task.launcher).outlives_supervisor(),
            process: None,
            outputs: Vec::new(),
            line: None,
            capture: None,
            started: Instant::now(),
            timer: Timer::default(),
            deadline: Timer::default(),
            held: Vec::new(),
            jobs: Vec::new(),
            mailbox,
            context,
            record,
            meter,
            reports,
        };
        run.set_deadline();
        run.spawn(launch);
        run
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
        match message {
            Message::Detach if launching => {
                self.jobs.push(self.mailbox.send_after(PATIENCE, Message::DetachNow));
                self.held.push(message);
            }
            Message::Signal(_) | Message::Console(..) | Message::HandBack(_) if launching => self.held.push(message),

            Message::Launched(launched) if launching => self.take_up(*launched).await,
            Message::Launched(late) => late.process.into_iter().for_each(|mut process| process.kill()),
            Message::Stop(cause) => self.advance(Event::Stop(cause)).await,
            Message::Life(event) => self.advance(event).await,
            Message::Timer(serial) if serial == self.timer.serial => self.advance(Event::TimerFired).await,
            Message::Deadline(serial) if serial == self.deadline.serial => {
                let timeout = self.record.timeout();
                let late = self.started.elapsed().saturating_sub(timeout);
                self.advance(Event::Stop(Cause::timed_out(timeout, late))).await;
            }
            Message::Timer(_) | Message::Deadline(_) | Message::Panicked(_) => {}

            Message::Timeout(timeout) => {
                self.record.task.timeout_secs = timeout.as_secs();
                self.order(|process| process.tell(Order::Timeout(timeout.as_secs())));
                self.set_deadline();
            }
            Message::Signal(signal) => self.order(|process| process.signal(signal)),
            Message::Console(ask, reply) => self.ask_console(ask, reply),
            Message::Shed(full, reply) => drop(self.capture.as_ref().map(|capture| capture.shed(full, reply))),
            Message::HandBack(then) => {
                self.record.handed_back = true;
                self.order(|process| process.tell(Order::HandedBack));
                then();
            }
            // A task that has finished stays until its result is stored.
            Message::Detach | Message::DetachNow if self.life.phase() == Phase::Over => {}
            Message::Detach | Message::DetachNow => {
                self.let_go();
                self.reports.send(Report::Detached);
            }
        }
    }

    /// A reply that is dropped means that the task has ended.
    fn ask_console(&self, ask: Ask, reply: Reply<()>) {
        let lacks = match (&self.line, &ask) {
            (Some(line), _) => {
                wake(self.record.identity.keeper);
                return line.ask(ask, reply);
            }
            (None, _) if self.life.is_stopping() => return,
            (None, Ask::Input { .. }) => "takes no input; start it with `stdin.keep_open` (--stdin-open) or `pty`",
            (None, Ask::Resize(_)) => NO_TERMINAL,
        };
        job::answer(reply, Err(Line::refusal(&self.record.task.id, lacks)));
    }

    fn set_deadline(&mut self) {
        let left = self.record.timeout().saturating_sub(self.started.elapsed());
        self.deadline.set(&self.mailbox, left, Message::Deadline);
    }

    async fn take_up(&mut self, launched: Launched) {
        let Launched { pid, outputs, line, process, facts, running_for, identity, hints } = launched;
        crate::crash::point("greeted");
        self.process = process;
        self.record.task.pid = pid.or(self.record.task.pid);
        if identity.command.is_some() || identity.pane.is_some() {
            self.record.identity = identity;
        }
        // A command that could not start is about to be final, and its caller should hear that and not `running`.
        if facts.emptied_at.is_none() || self.record.task.pid.is_some() {
            self.reports.send(Report::Launched {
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

        let is_cut = facts.lost_capture.is_some();
        let capture_ended = match self.connect(outputs, line) {
            Ok(()) => {
                if is_cut {
                    None
                } else {
                    self.start_capture()
                }
            }
            Err(error) => Some(Event::CaptureLost(Cause::new(
                CauseKind::LogFailed,
                format!("its output cannot be read: {error}"),
            ))),
        };
        self.advance(Event::Launched(facts)).await;
        if let Some(event) = capture_ended {
            self.advance(event).await;
        }
    }

    fn connect(&mut self, outputs: Vec<PipeReader>, line: Option<UnixStream>) -> io::Result<()> {
        self.outputs = outputs.into_iter().map(Output::new).collect();
        self.line = line.map(|socket| Line::open(self.record.task.id.clone(), socket)).transpose()?;
        Ok(())
    }

    /// Returns how the capture ended, if it could not begin.
    fn start_capture(&mut self) -> Option<Event> {
        if self.outputs.is_empty() {
            return Some(Event::OutputClosed);
        }
        let capture = match LogWriter::open(&self.context.folder, &self.record.task.id, &self.record.config) {
            Ok(mut writer) => {
                writer.entrust = self.process.as_ref().map(|process| process.entrust());
                Capture::new(&self.outputs, writer, self.meter.clone(), self.context.bursts.clone())
            }
            Err(loss) => return Some(Event::CaptureLost(loss)),
        };
        self.expect(capture.run(self.reports.clone()));
        if let Some(limit) = self.record.config.idle_timeout {
            self.expect(capture.idleness(limit, self.started.into_std()));
        }
        self.capture = Some(capture);
        None
    }

    fn expect(&mut self, event: impl Future<Output = Event> + Send + 'static) {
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
        for effect in effects {
            match effect {
                Effect::Record(cause) => self.record_cause(cause).await,
                Effect::CutLog(loss) => {
                    self.order(|process| process.tell(Order::CutLog(loss)));
                    crate::crash::point("log-cut");
                    for output in self.outputs.clone() {
                        self.spawn(output.discard());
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
}
