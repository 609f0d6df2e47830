//! What a keeper does in the task actor's place: the same life, and the same log writer.

use std::collections::VecDeque;
use std::io::PipeReader;
use std::os::fd::AsFd;
use std::path::PathBuf;
use std::time::Instant;

use super::tree::Tree;
use crate::life::{Effect, Event, Facts, Life, Phase};
use crate::log::{LogWriter, Pumped, Unshared};
use crate::model::Terms;
use crate::os::pipe;

/// What the stand-in acts on.
pub struct Run {
    pub tree: Tree,
    /// `None` if the command could not be spawned.
    pub output: Option<PipeReader>,
    pub log: PathBuf,
    pub terms: Terms,
}

pub struct StandIn {
    life: Life,
    /// `None` once output is being discarded.
    writer: Option<LogWriter>,
    output_closed: bool,
    pub timer: Option<Instant>,
}

impl StandIn {
    pub fn begin(run: &mut Run, facts: Facts) -> Self {
        let life = Life::new(run.terms.grace, run.terms.leftovers);
        let mut stand_in = Self { life, writer: None, output_closed: run.output.is_none(), timer: None };
        let mut events = vec![Event::Launched(facts)];
        match LogWriter::open(&run.log, run.terms.task_bytes) {
            _ if stand_in.output_closed => events.push(Event::OutputClosed),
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

    pub fn reads_output(&self) -> bool {
        !self.output_closed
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
    pub fn pump(&mut self, run: &mut Run, hung_up: bool) {
        match self.pump_once(run, u64::MAX) {
            Ok(0) if hung_up => {
                self.output_closed = true;
                self.on(run, Event::OutputClosed);
            }
            Ok(_) => {}
            Err(loss) => self.on(run, *loss),
        }
    }

    fn pump_once(&mut self, run: &Run, most: u64) -> Result<u64, Box<Event>> {
        let Some(output) = &run.output else { return Ok(0) };
        let Some(writer) = &mut self.writer else { return Ok(pipe::discard(output.as_fd()).unwrap_or(0) as u64) };
        match writer.pump(output.as_fd(), most, &Unshared) {
            Pumped::Moved(bytes) => Ok(bytes),
            Pumped::Full(full) => Err(Box::new(Event::CaptureLost(full.cause()))),
            Pumped::Fault(cause) => Err(Box::new(Event::CaptureLost(cause))),
        }
    }

    fn seal(&mut self, run: &Run) -> Event {
        let mut left = run.output.as_ref().and_then(|output| pipe::pending(output.as_fd()).ok()).unwrap_or(0);
        loop {
            match self.pump_once(run, left) {
                Ok(moved) if moved == 0 || moved >= left => return Event::OutputClosed,
                Ok(moved) => left -= moved,
                Err(loss) => return *loss,
            }
        }
    }
}
