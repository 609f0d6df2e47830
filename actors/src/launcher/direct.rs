//! The direct launcher: the command is the host's own child, in a session of its own.

use std::io;
use std::os::fd::AsFd;

use async_trait::async_trait;

use super::command::{self, Spawned};
use super::strays::{self, Tree};
use super::{Launched, Launcher, Reporter};
use crate::console::Console;
use crate::job::blocking;
use crate::model::{Cause, Launch, ProcessIdentity, Record};
use crate::os;

pub struct Direct;

#[async_trait]
impl Launcher for Direct {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        // The tree is made on the spawning thread, so that it kills the child if nobody waits for it any more.
        let spawn = move || {
            let Spawned { child, outputs, console } = command::spawn(&launch)?;
            io::Result::Ok((Tree::of_child(&launch.task, child)?, outputs, console))
        };
        let (tree, outputs, mut console) = blocking(spawn).await?;
        let line = console.as_mut().map(Console::connect).transpose()?;
        let reporter = match console {
            Some(console) => attend(console, reporter)?,
            None => reporter,
        };
        let identity = ProcessIdentity { command: tree.leader(), ..ProcessIdentity::default() };
        let pid = identity.command.map(|command| command.pid.cast_unsigned());
        let process = Box::new(strays::hold(tree, reporter));
        Ok(Launched { pid, outputs, line, identity, process: Some(process), ..Launched::known(Default::default()) })
    }

    fn wires_streams(&self) -> bool {
        true
    }

    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        if !strays::is_of_this_boot(record) {
            return Some(strays::rebooted());
        }
        Some(strays::sweep(&record.task.id, record.identity.clone(), Cause::supervisor_lost(), reporter))
    }
}

/// Works the console in the background. Returns a reporter whose news passes through it.
fn attend(mut console: Console, reporter: Reporter) -> io::Result<Reporter> {
    let alarm = os::watch::for_reading(console.as_fd().try_clone_to_owned()?)?;
    let (inner, mut news) = Reporter::channel();
    tokio::spawn(async move {
        let mut is_watched = true;
        while is_watched || console.has_screen() {
            let event = tokio::select! {
                event = news.recv(), if is_watched => {
                    is_watched = event.is_some();
                    event.map(|event| *event)
                }
                ready = alarm.readable() => {
                    let Ok(mut ready) = ready else { return };
                    ready.clear_ready();
                    None
                }
            };
            if !is_watched {
                console.let_go();
            }
            console.step(event).into_iter().for_each(|event| reporter.send(event));
        }
    });
    Ok(inner)
}
