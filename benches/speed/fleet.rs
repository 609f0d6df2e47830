//! What a fleet gains and costs, with a `nats-server` of its own on loopback.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use backon::{BlockingRetryable, ConstantBuilder};
use serde_json::json;

use crate::daemon::Daemon;
use crate::measure::{Figure, duel, millis};

struct Nats(Child);

impl Drop for Nats {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// A daemon that has joined the fleet.
fn node(port: u16, name: &str, pools: &[&str]) -> Result<Daemon> {
    let fleet = format!("[fleet]\nservers = ['nats://127.0.0.1:{port}']\nnode = {name:?}\npools = {pools:?}");
    let node = Daemon::start(&format!("slots = 4\n{fleet}"))?;
    let pauses = ConstantBuilder::new().with_delay(Duration::from_millis(100)).with_max_times(300);
    (|| node.cli(&["fleet", "nodes"])).retry(pauses).sleep(thread::sleep).call().map(|()| node)
}

pub fn fleet() -> Result<Vec<Figure>> {
    let (port, folder) = (TcpListener::bind("127.0.0.1:0")?.local_addr()?.port(), tempfile::tempdir()?);
    let mut nats = Command::new("nats-server");
    nats.args(["-js", "-a", "127.0.0.1", "-p", &port.to_string(), "-sd"]).arg(folder.path()).stderr(Stdio::null());
    let _nats = Nats(nats.spawn().context("install nats-server")?);
    let (submitter, _alone) = (node(port, "submitter", &[])?, node(port, "alone", &["one"])?);
    let _four = (0..4).map(|n| node(port, &format!("worker-{n}"), &["four"])).collect::<Result<Vec<_>>>()?;
    let mut api = submitter.connect()?;

    let sleepers = duel(1, |rival| {
        let request = json!({"argv": ["sleep", "0.5"], "pool": (["four", "one"][rival])});
        let took = millis(|| {
            let tasks = (0..160).map(|_| api.start(request.clone())).collect::<Result<Vec<_>>>()?;
            tasks.iter().try_for_each(|task| api.await_success(task))
        });
        Ok(took? / 1e3)
    })?;
    let [pooled, local] = duel(500, |rival| {
        let request = json!({"argv": ["true"], "pool": ([Some("one"), None][rival]), "wait_secs": 60});
        millis(|| {
            ensure!(api.post("/v1/tasks", request)?["status"] == "succeeded");
            Ok(())
        })
    })?;
    let task = api.start(json!({"command": "yes | head -c 30M", "pool": "one"}))?;
    api.await_success(&task)?;
    let read = millis(|| submitter.cli(&["logs", "--raw", task.trim_start_matches("/v1/tasks/")]))?;
    Ok(vec![
        Figure::against("160 tasks of sleep 0.5 on four workers, s", sleepers, "on one", 1.0 / 3.5),
        Figure::plain("a no-op from request to result, through a pool, ms", pooled),
        Figure::plain("the same locally, ms", local),
        Figure::plain("reading a log from its node, MiB/s", 30.0 / (read / 1e3)),
    ])
}
