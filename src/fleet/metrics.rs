//! The metrics of a daemon that is part of a fleet.

use std::sync::Arc;
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, counter, gauge, histogram};
use taskward::{Status, Task};
use taskward_actors::register;

use crate::meter::Meter;

pub struct Metrics {
    pub connected: Gauge,
    pub drained: Gauge,
    pub submitted: Counter,
    pub set_aside: Counter,
    pub started: Counter,
    pub refused: Counter,
    pub skipped: Counter,
    pub returned: Counter,
    queue_wait: Histogram,
    queued: Gauge,
    running: Gauge,
    unreachable: Gauge,
    meter: Arc<Meter>,
}

impl Metrics {
    #[rustfmt::skip]
    pub fn register(meter: Arc<Meter>) -> Self {
        let requests = |outcome: &'static str| {
            register!(counter, describe_counter, "fleet_requests_total", "Requests that this node pulled from a pool.", "outcome" => outcome)
        };
        let tasks = |state: &'static str| {
            register!(gauge, describe_gauge, "fleet_tasks", "Unfinished tasks that this node has submitted.", "state" => state)
        };
        Self {
            connected: register!(gauge, describe_gauge, "fleet_connected", "1 while this node is connected to NATS and has joined the fleet."),
            drained: register!(gauge, describe_gauge, "fleet_drained", "1 while this node is drained."),
            submitted: register!(counter, describe_counter, "fleet_submitted_total", "Requests that this node has put in a pool's queue."),
            set_aside: register!(counter, describe_counter, "fleet_set_aside_total", "Messages that were malformed or too large."),
            started: requests("started"),
            refused: requests("refused"),
            skipped: requests("skipped"),
            returned: requests("returned"),
            queue_wait: register!(histogram, describe_histogram, "fleet_queue_wait_seconds", "Time from a request's reaching its queue to its start on this node."),
            queued: tasks("queued"),
            running: tasks("running"),
            unreachable: tasks("unreachable"),
            meter,
        }
    }

    pub fn record_wait(&self, wait: Duration) {
        self.meter.expect_samples();
        self.queue_wait.record(wait);
    }

    pub fn count_tasks<'a>(&self, tasks: impl Iterator<Item = &'a Task> + Clone) {
        let count = |is: fn(&Task) -> bool| tasks.clone().filter(|task| is(task)).count() as f64;
        self.queued.set(count(|task| !task.unreachable && task.status == Status::Queued));
        self.running.set(count(|task| !task.unreachable && task.status == Status::Running));
        self.unreachable.set(count(|task| task.unreachable));
    }
}
