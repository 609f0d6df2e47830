//! Taking a launched command over: its deadline, its output, its input and its limits.

use tokio::time::Instant;

use super::Runner;
use crate::attempt::capture::Capture;
use crate::attempt::message::{AttemptReport, Message};
use crate::input::InputClient;
use crate::inspection::watch_limits;
use crate::keeper::protocol::Order;
use crate::launcher::{KeeperLog, Launched};
use crate::life::process::Event;
use crate::limit_watch::LimitWatch;
use crate::log::LogWriter;
use crate::model::{Cause, CauseKind};
use crate::os::activity::InputSource;

impl Runner {
    pub(super) async fn take_over(&mut self, launched: Launched) {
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
}
