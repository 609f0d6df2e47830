//! The direct launcher: the command is the host's own child, in a session of its own.

use std::io;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;

use super::interface::{LaunchRequests, Launched, Launcher, Reporter};
use super::orphan_sweep::{self, ScannedTree};
use super::own_thread::on_own_thread;
use super::shared_scan;
use crate::command::{self, Spawned};
use crate::input::InputServer;
use crate::life::process::Facts;
use crate::model::{Cause, Launch, ProcessIdentity, Record, TaskId};
use crate::os;

/// A launch that is to stop and has not returned after this long may be hung.
const HUNG_AFTER: Duration = Duration::from_millis(100);

pub struct Direct;

#[async_trait]
impl Launcher for Direct {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        os::descriptors::check_room_for_task()?;
        let (task, stop) = (launch.task.clone(), reporter.requests.stop.clone());
        let cancelled = Arc::new(AtomicBool::new(stop.is_cancelled()));
        let seen_by_child = cancelled.clone();
        // The tree is made on the spawning thread, so that the child is killed if nobody waits for it any more.
        let spawn = move || {
            let Spawned { child, outputs, input } = command::spawn(&launch, &seen_by_child)?;
            Ok((ScannedTree::of_child(&launch.task, &launch.config, child)?, outputs, input))
        };
        let spawned = on_own_thread(spawn, |(tree, ..)| tree.abandon());
        let hung = async {
            stop.cancelled().await;
            cancelled.store(true, Ordering::SeqCst);
            Box::pin(wait_until_hung(&task)).await
        };
        let (tree, outputs, mut server) = tokio::select! {
            biased;
            spawned = spawned => spawned?,
            child = hung => {
                orphan_sweep::kill_all(&task, &child).await;
                return Ok(Launched::over(Facts::default()));
            }
        };
        let input = server.as_mut().map(InputServer::connect).transpose()?;
        let stdin_pipe = server.as_ref().and_then(InputServer::open_pipe);
        let reporter = match server {
            Some(server) => serve_input(server, reporter)?,
            None => reporter,
        };
        let identity = ProcessIdentity { command: tree.leader(), ..ProcessIdentity::default() };
        Ok(Launched {
            pid: identity.command.map(|command| command.pid.cast_unsigned()),
            outputs: outputs.into_iter().map(Into::into).collect(),
            input,
            stdin_pipe,
            identity,
            process: Some(Box::new(tree.watch_in_background(reporter))),
            ..Launched::with_facts(Facts::default())
        })
    }

    fn wires_streams(&self) -> bool {
        true
    }

    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        if !orphan_sweep::is_of_this_boot(record) {
            return Some(orphan_sweep::rebooted());
        }
        Some(orphan_sweep::sweep(
            &record.task.id,
            &record.config,
            record.identity.clone(),
            Cause::supervisor_lost(),
            reporter,
        ))
    }
}

/// Returns the task's child once that is seen not to have reached its `exec`.
async fn wait_until_hung(task: &TaskId) -> ProcessIdentity {
    loop {
        tokio::time::sleep(HUNG_AFTER).await;
        if let Some(child) = shared_scan::process_table().await.named(&os::exec::name_before_exec(task)).first() {
            return ProcessIdentity { command: Some(child.id), ..ProcessIdentity::default() };
        }
    }
}

/// Runs the input server in the background. Returns a reporter whose events pass through it.
fn serve_input(mut server: InputServer, reporter: Reporter) -> io::Result<Reporter> {
    let poller = os::watch::for_reading(server.as_fd().try_clone_to_owned()?)?;
    let (inner, mut events) = Reporter::channel(LaunchRequests::default());
    tokio::spawn(async move {
        let mut is_watched = true;
        while is_watched || server.has_terminal() {
            let event = tokio::select! {
                event = events.recv(), if is_watched => {
                    is_watched = event.is_some();
                    event.map(|event| *event)
                }
                ready = poller.readable() => {
                    let Ok(mut ready) = ready else { return };
                    ready.clear_ready();
                    None
                }
            };
            if !is_watched {
                server.end_input();
            }
            server.step(event).into_iter().for_each(|event| reporter.send(event));
        }
    });
    Ok(inner)
}
