//! What the janitor remembers between messages.

use std::collections::HashMap;
use std::sync::Arc;

use ractor::ActorRef;

use super::message::{JanitorReport, Message};
use super::steady_clock::SteadyClock;
use crate::context::Context;
use crate::job::{Job, Sender};
use crate::log::Ledger;
use crate::metrics::Level;
use crate::model::TaskId;

pub struct Setup {
    pub context: Arc<Context>,
    pub ledger: Ledger,
    pub reports: Sender<JanitorReport>,
}

/// How much of a final task is removed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Removal {
    /// Its logs. Its record, notice and the end of its output stay.
    Logs,
    Everything,
}

pub enum Retention {
    /// Nothing is stored that could expire.
    Idle,
    Sleeping {
        _timer: Job,
    },
    /// `has_missed_one` is set if a task ends meanwhile, which the sweep may not see.
    Sweeping {
        has_missed_one: bool,
    },
}

pub struct Janitor {
    pub myself: ActorRef<Message>,
    pub context: Arc<Context>,
    pub ledger: Ledger,
    pub reports: Sender<JanitorReport>,
    pub clock: SteadyClock,
    pub retention: Retention,
    /// The tasks whose logs could not be removed, and what was to be done with each.
    pub unremovable: HashMap<TaskId, Removal>,
    pub unremovable_gauge: Level,
    pub retry_timer: Option<Job>,
}

impl Janitor {
    pub fn new(myself: ActorRef<Message>, Setup { context, ledger, reports }: Setup) -> Self {
        Self {
            myself,
            ledger,
            reports,
            clock: SteadyClock::new(),
            retention: Retention::Idle,
            unremovable: HashMap::new(),
            unremovable_gauge: Level::new(context.metrics.unremovable.clone()),
            retry_timer: None,
            context,
        }
    }
}
