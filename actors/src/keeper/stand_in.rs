//! What a keeper does in the task actor's place: the same life, and the same log writer.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Instant;

use super::run::Run;
use crate::life::process::{Effect, Event, Facts, Phase, ProcessLife};
use crate::log::{LogWriter, Pumped, Unshared};
use crate::model::{Cause, Stream};
use crate::os::pipe;

pub struct StandIn {
    life: ProcessLife,
    /// `None` once output is being discarded.
    writer: Option<LogWriter>,
    /// The outputs that have not ended.
    open: Vec<Stream>,
    timer: Option<Instant>,
    /// When the task could first have been idle for too long.
    idle_check: Option<Instant>,
}

impl StandIn {
    pub fn begin(run: &mut Run, facts: Facts) -> Self {
        let life = ProcessLife::new(run.config.grace, run.config.leftovers);
        let open = run.config.stderr.streams()[..run.outputs.len()].to_vec();
        let idle_check = run.config.idle_timeout.map(|_| Instant::now());
        let mut stand_in = Self { life, writer: None, open, timer: None, idle_check };
        let mut spills = std::mem::take(&mut run.spills).into_iter().filter(|_| facts.lost_capture.is_none());
        let writer = LogWriter::open(&run.folder, &run.task, &run.config).and_then(|mut writer| {
            spills.try_for_each(|(stream, spill)| writer.finish_spill(stream, spill.as_fd())).map(|()| writer)
        });
        let mut events = vec![Event::Launched(facts)];
        match writer {
            _ if stand_in.open.is_empty() => events.push(Event::OutputClosed),
            Ok(writer) => stand_in.writer = Some(writer),
            Err(loss) => events.push(Event::CaptureLost(loss)),
        }
        events.into_iter().for_each(|event| stand_in.on(run, event));
        stand_in
    }

    pub fn facts(&self) -> &Facts {
        self.life.facts()
    }

    pub fn is_over(&self) -> bool {
        self.life.phase() == Phase::Over
    }

    /// The pipe of `stream`, until it has ended.
    pub fn output<'a>(&self, run: &'a Run, stream: Stream) -> Option<BorrowedFd<'a>> {
        self.open.contains(&stream).then(|| run.outputs[stream as usize].as_fd())
    }

    /// When [`Self::keep_time`] next has something to do.
    pub fn due(&self) -> Option<Instant> {
        self.timer.into_iter().chain(self.idle_check).min()
    }

    pub fn keep_time(&mut self, run: &mut Run, now: Instant) {
        if self.timer.take_if(|due| *due <= now).is_some() {
            self.on(run, Event::TimerFired);
        }
        if self.idle_check.take_if(|due| *due <= now).is_some()
            && let (Some(writer), Some(limit)) = (&self.writer, run.config.idle_timeout)
        {
            match writer.patience(limit, run.began, run.outputs.iter().map(AsFd::as_fd)) {
                left if left.is_zero() => self.on(run, Event::Stop(Cause::idle(limit))),
                left => self.idle_check = Some(now + left),
            }
        }
    }

    pub fn on(&mut self, run: &mut Run, event: Event) {
        let mut events = VecDeque::from([event]);
        while let Some(event) = events.pop_front() {
            for effect in self.life.on(event) {
                match effect {
                    // The keeper's own memory is where a cause outlasts a supervisor.
                    Effect::Record(_) => {}
                    Effect::CutLog(_) | Effect::Finish => self.writer = None,
                    Effect::Terminate => events.extend(run.tree.terminate().map(Event::Found)),
                    Effect::Kill => run.tree.kill(),
                    Effect::SetTimer(delay) => self.timer = Some(Instant::now() + delay),
                    Effect::SealOutput => events.push_back(self.seal(run)),
                }
            }
        }
    }

    /// Handles a readable pipe. `hung_up` must have been seen before this call.
    pub fn pump(&mut self, run: &mut Run, stream: Stream, hung_up: bool) {
        match self.pump_once(run, stream, u64::MAX) {
            Ok(0) if hung_up => {
                self.open.retain(|&open| open != stream);
                if self.open.is_empty() {
                    self.on(run, Event::OutputClosed);
                }
            }
            Ok(_) => {}
            Err(loss) => self.on(run, Event::CaptureLost(loss)),
        }
    }

    fn pump_once(&mut self, run: &Run, stream: Stream, most: u64) -> Result<u64, Cause> {
        let output = run.outputs[stream as usize].as_fd();
        let Some(writer) = &mut self.writer else { return Ok(pipe::discard(output).unwrap_or(0)) };
        loop {
            match writer.pump(stream, output, most, &Unshared) {
                Pumped::Moved(bytes) => return Ok(bytes),
                Pumped::Full(full) => writer.shed(full, &Unshared)?,
                Pumped::Fault(cause) => return Err(cause),
            }
        }
    }

    fn seal(&mut self, run: &Run) -> Event {
        for stream in self.open.clone() {
            let mut left = pipe::pending(run.outputs[stream as usize].as_fd()).unwrap_or(0);
            while left > 0 {
                match self.pump_once(run, stream, left) {
                    Ok(0) => break,
                    Ok(moved) => left = left.saturating_sub(moved),
                    Err(loss) => return Event::CaptureLost(loss),
                }
            }
        }
        Event::OutputClosed
    }
}
