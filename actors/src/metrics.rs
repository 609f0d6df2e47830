//! Handles to the host's `metrics` recorder. They are made once, on the thread that builds the supervisor.

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};

use crate::model::{CauseKind, ErrorCode, Status};

const REFUSALS: [(ErrorCode, &str); 9] = [
    (ErrorCode::InvalidRequest, "invalid_request"),
    (ErrorCode::Conflict, "conflict"),
    (ErrorCode::TooLarge, "too_large"),
    (ErrorCode::SlotsFull, "slots_full"),
    (ErrorCode::QueueFull, "queue_full"),
    (ErrorCode::BudgetExhausted, "budget_exhausted"),
    (ErrorCode::Closed, "closed"),
    (ErrorCode::Unreachable, "unreachable"),
    (ErrorCode::Storage, "storage"),
];

/// Describes a metric and returns its handle.
#[doc(hidden)]
#[macro_export]
macro_rules! register {
    ($make:ident, $describe:ident, $name:literal, $help:literal $(, $label:literal => $value:expr)*) => {{
        metrics::$describe!(concat!("taskward_", $name), $help);
        $make!(concat!("taskward_", $name) $(, $label => $value)*)
    }};
}

/// A gauge that one supervisor adds its share to, so that two in one process sum up.
pub struct Level {
    gauge: Gauge,
    share: f64,
}

impl Level {
    pub fn new(gauge: Gauge) -> Self {
        Self { gauge, share: 0.0 }
    }

    pub fn set(&mut self, share: u64) {
        self.gauge.increment(share as f64 - self.share);
        self.share = share as f64;
    }
}

impl Drop for Level {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// What became of a task that an earlier supervisor left unfinished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Recovered {
    Adopted,
    Finished,
    Requeued,
    Cancelled,
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ActorKind {
    Registry,
    Task,
    Janitor,
    Delivery,
}

pub struct Metrics {
    pub started: Counter,
    pub task_restarts: Counter,
    pub running: Gauge,
    pub queued: Gauge,
    pub waiting: Gauge,
    pub waiting_for_locks: Gauge,
    pub lock_wait: Histogram,
    pub over_limit: Labelled<CauseKind>,
    pub slots_limit: Gauge,
    pub duration: Histogram,
    pub start_latency: Histogram,
    pub output_bytes: Counter,
    pub evicted: Counter,
    pub unremovable: Gauge,
    pub budget: BudgetMetrics,
    pub delivery_latency: Histogram,
    pub finished: Labelled<Status>,
    pub rejected: Labelled<ErrorCode>,
    pub recovered: Labelled<Recovered>,
    pub restarts: Labelled<ActorKind>,
}

/// One counter for each value of a label.
pub struct Labelled<K>(Vec<(K, Counter)>);

impl<K: PartialEq> Labelled<K> {
    fn new<L>(labels: impl IntoIterator<Item = (K, L)>, register: impl Fn(L) -> Counter) -> Self {
        Self(labels.into_iter().map(|(key, label)| (key, register(label))).collect())
    }

    pub fn count(&self, key: K) {
        self.0.iter().filter(|(known, _)| *known == key).for_each(|(_, counter)| counter.increment(1));
    }
}

impl Metrics {
    #[rustfmt::skip]
    pub fn register() -> Self {
        use Recovered::{Adopted, Cancelled, Finished, Lost, Requeued};
        let recoveries = [(Adopted, "adopted"), (Finished, "finished"), (Requeued, "requeued"), (Cancelled, "cancelled"), (Lost, "lost")];
        let actors = [(ActorKind::Registry, "registry"), (ActorKind::Task, "task"), (ActorKind::Janitor, "janitor"), (ActorKind::Delivery, "delivery")];
        register!(gauge, describe_gauge, "build_info", "Always 1, with the version as a label.", "version" => env!("CARGO_PKG_VERSION")).set(1);
        Self {
            started: register!(counter, describe_counter, "tasks_started_total", "Tasks that were given a slot."),
            task_restarts: register!(counter, describe_counter, "task_restarts_total", "Attempts that ended in a backoff, and not in a result."),
            running: register!(gauge, describe_gauge, "tasks_running", "Tasks that hold a slot."),
            queued: register!(gauge, describe_gauge, "tasks_queued", "Tasks that wait for a slot."),
            waiting: register!(gauge, describe_gauge, "tasks_waiting", "Tasks that wait for other tasks."),
            waiting_for_locks: register!(gauge, describe_gauge, "tasks_waiting_for_locks", "Tasks that wait for a lock."),
            lock_wait: register!(histogram, describe_histogram, "lock_wait_seconds", "Time from the acceptance of a task that names a lock to its start."),
            over_limit: Labelled::new([(CauseKind::MemoryLimit, "memory"), (CauseKind::ProcessLimit, "processes")], |limit| {
                register!(counter, describe_counter, "tasks_over_limit_total", "Tasks that ended past their limit of memory or processes.", "limit" => limit)
            }),
            slots_limit: register!(gauge, describe_gauge, "slots_limit", "How many tasks may run at once."),
            duration: register!(histogram, describe_histogram, "task_duration_seconds", "Time from a task's start to its end."),
            start_latency: register!(histogram, describe_histogram, "task_start_latency_seconds", "Time from a task's getting a slot to its command running."),
            output_bytes: register!(counter, describe_counter, "output_bytes_total", "Bytes of output logged."),
            evicted: register!(counter, describe_counter, "logs_evicted_total", "Logs removed to make room."),
            unremovable: register!(gauge, describe_gauge, "logs_unremovable", "Logs that could not be removed, and are tried again later."),
            budget: BudgetMetrics::register(),
            delivery_latency: register!(histogram, describe_histogram, "delivery_latency_seconds", "Time from an event to a destination's accepting it."),
            finished: Labelled::new(Status::FINAL.map(|status| (status, status.to_string())), |status| {
                register!(counter, describe_counter, "tasks_finished_total", "Tasks that have ended.", "status" => status)
            }),
            rejected: Labelled::new(REFUSALS, |reason| {
                register!(counter, describe_counter, "tasks_rejected_total", "Starts that were refused.", "reason" => reason)
            }),
            recovered: Labelled::new(recoveries, |outcome| {
                register!(counter, describe_counter, "tasks_recovered_total", "Unfinished tasks found at start-up.", "outcome" => outcome)
            }),
            restarts: Labelled::new(actors, |actor| {
                register!(counter, describe_counter, "actor_restarts_total", "Actors that failed and were replaced.", "actor" => actor)
            }),
        }
    }
}

pub struct BudgetMetrics {
    pub log_bytes: Gauge,
    pub log_bytes_limit: Gauge,
    pub session_max_ratio: Gauge,
}

impl BudgetMetrics {
    #[rustfmt::skip]
    pub fn register() -> Self {
        Self {
            log_bytes: register!(gauge, describe_gauge, "log_bytes", "Bytes of logs on disk."),
            log_bytes_limit: register!(gauge, describe_gauge, "log_bytes_limit", "How many bytes of logs may be on disk."),
            session_max_ratio: register!(gauge, describe_gauge, "session_budget_max_ratio", "The share of its byte budget that the fullest session uses."),
        }
    }
}

/// One destination's figures.
#[derive(Clone)]
pub struct DeliveryMetrics {
    pub delivered: Counter,
    pub failed: Counter,
    pub given_up: Counter,
    pub backlog: Gauge,
}

impl DeliveryMetrics {
    #[rustfmt::skip]
    pub fn register(name: &str) -> Self {
        let attempts = |outcome: &'static str| {
            register!(counter, describe_counter, "deliveries_total", "Attempts to deliver an event.", "delivery" => name.to_owned(), "outcome" => outcome)
        };
        Self {
            delivered: attempts("delivered"),
            failed: attempts("failed"),
            given_up: attempts("given_up"),
            backlog: register!(gauge, describe_gauge, "delivery_backlog", "Events that a destination has yet to accept.", "delivery" => name.to_owned()),
        }
    }
}
