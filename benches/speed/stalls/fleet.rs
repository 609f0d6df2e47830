//! NATS loses a part of what it had stored.

use anyhow::Result;
use serde_json::json;

use super::probe::{Probe, hold};
use crate::measure::Figure;
use crate::nats::{Nats, await_joined};

pub fn lost_work_stream() -> Result<Vec<Figure>> {
    let mut nats = Nats::start()?;
    let (submitter, _worker) = (nats.node("submitter", &[])?, nats.node("worker", &["build"])?);
    let (probe, mut api) = (Probe::new(&submitter)?, submitter.connect()?);
    let mut run_pooled = |count| {
        let tasks = (0..count).map(|_| api.start(json!({"argv": ["true"], "pool": "build"})));
        tasks.collect::<Result<Vec<_>>>()?.iter().try_for_each(|task| api.await_success(task))
    };
    run_pooled(5)?;
    // NATS writes its consumers' positions a moment later.
    hold();
    probe.measure("8 pooled tasks after NATS has lost the work stream's messages", || {
        nats.restart_without_messages("TASKWARD_WORK")?;
        await_joined(&submitter)?;
        run_pooled(8)
    })
}
