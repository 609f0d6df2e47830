//! The direct launcher: the command is the host's own child, in a session of its own.

use std::io;

use async_trait::async_trait;

use super::strays::{self, Tree};
use super::{Launched, Launcher, Reporter, UNWATCHED};
use crate::job::blocking;
use crate::model::{Launch, Record, Trace};
use crate::os;

pub struct Direct;

#[async_trait]
impl Launcher for Direct {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        // The tree is made on the spawning thread, so that it kills the child if nobody waits for it any more.
        let spawn = move || {
            os::spawn::task(&launch).and_then(|(child, output)| Ok((Tree::of_child(&launch.task, child)?, output)))
        };
        let (tree, output) = blocking(spawn).await?;
        let trace = Trace { command: tree.leader(), ..Trace::default() };
        let pid = trace.command.map(|command| command.pid.cast_unsigned());
        Ok(Launched { trace, ..Launched::new(pid, output, strays::hold(tree, reporter)) })
    }

    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        if !strays::is_of_this_boot(record) {
            return Some(strays::rebooted());
        }
        Some(strays::sweep(&record.task.id, record.trace.clone(), UNWATCHED, reporter))
    }
}
