//! What a fleet gains and costs, with a `nats-server` of its own on loopback.

use anyhow::{Result, ensure};
use serde_json::json;

use crate::measure::{Figure, millis, paired_medians, scaled};
use crate::nats::Nats;

pub fn fleet() -> Result<Vec<Figure>> {
    let (nats, count) = (Nats::start()?, scaled(160));
    let (submitter, _alone) = (nats.node("submitter", &[])?, nats.node("alone", &["one"])?);
    let _four = (0..4).map(|n| nats.node(&format!("worker-{n}"), &["four"])).collect::<Result<Vec<_>>>()?;
    let mut api = submitter.connect()?;

    let sleepers = paired_medians(1, |side| {
        let request = json!({"argv": ["sleep", "0.5"], "pool": (["four", "one"][side])});
        let took = millis(|| {
            let tasks = (0..count).map(|_| api.start(request.clone())).collect::<Result<Vec<_>>>()?;
            tasks.iter().try_for_each(|task| api.await_success(task))
        });
        Ok(took? / 1e3)
    })?;
    let [pooled, local] = paired_medians(scaled(500), |side| {
        let request = json!({"argv": ["true"], "pool": ([Some("one"), None][side]), "wait_secs": 60});
        millis(|| {
            ensure!(api.post("/v1/tasks", request)?["status"] == "succeeded");
            Ok(())
        })
    })?;
    let task = api.start(json!({"command": "yes | head -c 30M", "pool": "one"}))?;
    api.await_success(&task)?;
    let read = millis(|| submitter.cli(&["logs", "--raw", task.trim_start_matches("/v1/tasks/")]))?;
    Ok(vec![
        Figure::against(format!("{count} tasks of sleep 0.5 on four workers, s"), sleepers, "on one", 1.0 / 3.5),
        Figure::plain("a no-op from request to result, through a pool, ms", pooled),
        Figure::plain("the same locally, ms", local),
        Figure::plain("reading a log from its node, MiB/s", 30.0 / (read / 1e3)),
    ])
}
