//! What a keeper does while it has no supervisor: it runs the same state machine and the same log writer itself.

use std::collections::VecDeque;
use std::os::fd::AsFd;
use std::time::Instant;

use super::limits::LimitSampler;
use super::running_command::RunningCommand;
use crate::life::process::{Effect, Event, Facts, Phase, ProcessLife};
use crate::log::{self, LogWriter, Pumped, ShedError, Unshared};
use crate::model::{Cause, Stream};
use crate::os::{descriptors, pipe};

pub struct DetachedMode {
    life: ProcessLife,
    /// `None` once output is being discarded.
    writer: Option<LogWriter>,
    /// The outputs that have not ended.
    open: Vec<Stream>,
    timer: Option<Instant>,
    /// When the task could first have been idle for too long.
    idle_check: Option<Instant>,
    limits: Option<LimitSampler>,
    /// Whether a pipe that the supervisor enlarged has yet to be shrunk.
    has_large_pipe: bool,
}

impl DetachedMode {
    pub fn begin(command: &mut RunningCommand, facts: Facts) -> Self {
        let life = ProcessLife::new(command.config.grace, command.config.leftovers);
        let open = command.config.stderr.streams()[..command.outputs.len()].to_vec();
        let idle_check = command.config.idle_timeout.map(|_| Instant::now());
        let limits = LimitSampler::of(&command.config);
        let mut detached = Self { life, writer: None, open, timer: None, idle_check, limits, has_large_pipe: true };
        detached.shrink_pipes(command);
        let writer = LogWriter::new(&command.folder, &command.task, &command.config);
        let mut events = vec![Event::Launched(Box::new(facts))];
        match writer {
            _ if detached.open.is_empty() => events.push(Event::OutputClosed),
            Ok(writer) => detached.writer = Some(writer),
            Err(loss) => events.push(Event::CaptureLost(loss)),
        }
        events.into_iter().for_each(|event| detached.on(command, event));
        detached
    }

    pub fn facts(&self) -> &Facts {
        self.life.facts()
    }

    pub fn is_over(&self) -> bool {
        self.life.phase() == Phase::Over
    }

    pub fn open_streams(&self) -> &[Stream] {
        &self.open
    }

    /// Only a supervisor counts the large pipes, so a keeper keeps none.
    fn shrink_pipes(&mut self, command: &RunningCommand) {
        self.has_large_pipe = self.has_large_pipe && !command.outputs.iter().all(|pipe| pipe::shrink(pipe.as_fd()));
    }

    /// When [`Self::handle_timers`] next has something to do.
    pub fn due(&self) -> Option<Instant> {
        let sample = self.limits.as_ref().filter(|_| !self.is_over()).map(|limits| limits.due);
        [self.timer, self.idle_check, sample].into_iter().flatten().min()
    }

    pub fn handle_timers(&mut self, command: &mut RunningCommand, now: Instant) {
        if self.timer.take_if(|due| *due <= now).is_some() {
            self.on(command, Event::TimerFired);
        }
        let limits = self.limits.as_mut().filter(|limits| limits.due <= now);
        if let Some(cause) = limits.and_then(|limits| limits.sample(&mut *command.tree)) {
            self.limits = None;
            self.on(command, Event::Stop(cause));
        }
        if self.idle_check.take_if(|due| *due <= now).is_some()
            && let (Some(writer), Some(limit)) = (&self.writer, command.config.idle_timeout)
        {
            match writer.time_until_idle(limit, command.began, command.outputs.iter().map(AsFd::as_fd)) {
                left if left.is_zero() => self.on(command, Event::Stop(Cause::idle(limit))),
                left => self.idle_check = Some(now + left),
            }
        }
    }

    pub fn on(&mut self, command: &mut RunningCommand, event: Event) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for effect in self.life.on(event) {
                match effect {
                    // The cause is in the facts, which the next supervisor gets.
                    Effect::Record(_) => {}
                    Effect::CutLog(_) | Effect::Finish => self.writer = None,
                    Effect::Terminate => command.tree.terminate(),
                    Effect::Kill => command.tree.kill(),
                    Effect::SetTimer(delay) => self.timer = Some(Instant::now() + delay),
                    Effect::SealOutput => events.push_back(self.seal(command)),
                }
            }
        }
    }

    /// Handles a readable pipe. `hung_up` must have been seen before this call.
    pub fn pump(&mut self, command: &mut RunningCommand, stream: Stream, hung_up: bool) {
        match self.pump_once(command, stream, u64::MAX) {
            Ok(0) if hung_up => {
                self.open.retain(|&open| open != stream);
                if self.open.is_empty() {
                    self.on(command, Event::OutputClosed);
                }
            }
            Ok(_) => self.shrink_pipes(command),
            Err(loss) => self.on(command, Event::CaptureLost(loss)),
        }
    }

    fn pump_once(&mut self, command: &RunningCommand, stream: Stream, most: u64) -> Result<u64, Cause> {
        let output = command.outputs[stream as usize].as_fd();
        let Some(writer) = &mut self.writer else { return Ok(pipe::discard(output).unwrap_or(0)) };
        loop {
            match writer.pump(stream, output, most, &Unshared) {
                Pumped::Moved(bytes) => return Ok(bytes),
                Pumped::Full(full) => match writer.shed(full, &Unshared) {
                    Ok(()) => {}
                    Err(ShedError::NoDescriptor) => return Err(log::fault(descriptors::exhausted())),
                    Err(ShedError::Final(cause)) => return Err(cause),
                },
                Pumped::NoDescriptor => return Err(log::fault(descriptors::exhausted())),
                Pumped::Fault(cause) => return Err(cause),
            }
        }
    }

    fn seal(&mut self, command: &RunningCommand) -> Event {
        for stream in self.open.clone() {
            let mut left = pipe::pending(command.outputs[stream as usize].as_fd()).unwrap_or(0);
            while left > 0 {
                match self.pump_once(command, stream, left) {
                    Ok(0) => break,
                    Ok(moved) => left = left.saturating_sub(moved),
                    Err(loss) => return Event::CaptureLost(loss),
                }
            }
        }
        Event::OutputClosed
    }
}
