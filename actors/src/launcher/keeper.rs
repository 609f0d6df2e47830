//! The keeper launcher: making a task's keeper, and finding it again after a crash.

use std::sync::Arc;
use std::{fs, io};

use async_trait::async_trait;

use super::link::{Link, described, wake};
use super::nursery::{Nursery, Spare};
use super::strays::{self, Tree};
use super::{Launched, Launcher, Reporter, tmux};
use crate::folder::Folder;
use crate::job::{self, persist};
use crate::keeper::files::Files;
use crate::keeper::protocol::{Charter, Report, State};
use crate::model::{Cause, Launch, ProcessIdentity, Record, TaskId};
use crate::os;

/// Where new keepers come from.
pub enum Place {
    Nursery(Arc<Nursery>),
    Pane,
}

pub struct Keepers {
    folder: Folder,
    place: Place,
}

/// What there is of a task's keeper.
enum Found {
    Keeper(Link, State),
    ExitRecord(State),
    /// It had begun to launch the command, and is gone.
    Mark(Option<State>),
    Nothing,
}

impl Found {
    /// `None` if the command was never launched.
    fn take_up(self, task: TaskId, recorded: ProcessIdentity, reporter: Reporter) -> Option<Launched> {
        match self {
            Self::Keeper(link, state) => Some(link.into_launched(task, state, reporter)),
            Self::ExitRecord(state) => Some(described(Launched::over(state.facts.clone()), state)),
            Self::Mark(state) => {
                Some(strays::sweep(&task, state.map_or(recorded, |s| s.identity), Cause::keeper_lost(), reporter))
            }
            Self::Nothing => None,
        }
    }
}

impl Keepers {
    pub fn new(folder: &Folder, place: Place) -> Self {
        Self { folder: folder.clone(), place }
    }

    /// The socket has its name before the charter is sent, so that a later supervisor finds the keeper from then on.
    async fn new_keeper(&self, launch: Launch, files: &Files) -> io::Result<(Link, Vec<String>)> {
        let (mut link, listener, spare_mark, pane, hints) = match &self.place {
            Place::Nursery(nursery) => {
                let Spare { socket, files: spare_files } = nursery.new_keeper().await?;
                let spare_files = spare_files.filter(|spare| fs::hard_link(&spare.socket, &files.socket).is_ok());
                let listener = spare_files.is_none().then(|| files.listen()).transpose()?;
                crate::crash::point("bound");
                let spare_mark = spare_files.as_ref().map(|spare| spare.mark.clone().into());
                (Link::from_nursery(socket, nursery, files, spare_files), listener, spare_mark, None, vec![])
            }
            Place::Pane => {
                let listener = files.listen()?;
                crate::crash::point("bound");
                let (socket, pane, hints) = tmux::open_pane(&launch, &files.socket, &listener).await?;
                (Link::new(socket)?, Some(listener), None, pane, hints)
            }
        };
        crate::crash::point("forked");
        let charter =
            Charter { spare_mark, ..Charter::new(launch, &self.folder, pane, matches!(self.place, Place::Pane)) };
        match link.send_charter(&charter, listener).await {
            // A keeper that could not be forked has closed the link, and has left word of why.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok((link, hints)),
        }
    }

    /// The keeper writes its exit record before it stops listening, so the order here misses nothing.
    async fn find(files: &Files) -> io::Result<Found> {
        match os::socket::connect(&files.socket) {
            Ok(socket) => {
                let mut link = Link::new(socket)?;
                if let Some(Report::Hello(state)) = link.greeting(files).await? {
                    return Ok(Found::Keeper(link, *state));
                }
            }
            Err(error) if os::socket::nobody_listens(&error) => {}
            Err(error) => return Err(error),
        }
        Ok(match (files.read_exit_record()?, files.read_mark()?) {
            (Some(Some(state)), _) => Found::ExitRecord(state),
            (Some(None), _) => Found::Mark(None),
            (None, Some(mark)) => Found::Mark(mark),
            (None, None) => Found::Nothing,
        })
    }
}

#[async_trait]
impl Launcher for Keepers {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        let (task, files) = (launch.task.clone(), Files::of(&self.folder, &launch.task));
        let (mut link, hints) = self.new_keeper(launch, &files).await?;
        crate::crash::point("chartered");
        let found = match link.greeting(&files).await {
            Ok(Some(Report::Hello(state))) => {
                // Only now, so that a keeper that never gets this far leaves no dead pane.
                if let Some(pane) = &state.identity.pane {
                    tmux::keep_readable(pane, &task).await;
                }
                Found::Keeper(link, *state)
            }
            Ok(Some(Report::Refused(why))) => return Err(io::Error::other(why)),
            // The command may have been launched all the same.
            _ => {
                drop(link);
                persist("reach a keeper", || Self::find(&files)).await
            }
        };
        let launched = found.take_up(task, ProcessIdentity::default(), reporter);
        Ok(Launched { hints, ..launched.ok_or_else(|| io::Error::other("its keeper ended before launching it"))? })
    }

    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        let files = Files::of(&self.folder, &record.task.id);
        let found = match persist("reach a keeper", || Self::find(&files)).await {
            // A power cut can lose a mark, so only within one boot is its absence proof of anything.
            Found::Nothing | Found::Mark(_) if !strays::is_of_this_boot(record) => return Some(strays::rebooted()),
            Found::Nothing if record.task.pid.is_some() => Found::Mark(None),
            found => found,
        };
        found.take_up(record.task.id.clone(), record.identity.clone(), reporter)
    }

    fn wires_streams(&self) -> bool {
        true
    }

    fn outlives_supervisor(&self) -> bool {
        true
    }
}

/// Leaves nothing of the keeper of an attempt whose result is stored. A crash may have come before its release.
pub async fn dismiss_keeper(folder: &Folder, task: &TaskId) {
    let files = Files::of(folder, task);
    if let Found::Keeper(link, state) = persist("reach a keeper", || Keepers::find(&files)).await {
        let launched = link.into_launched(task.clone(), state, Reporter::channel().0);
        launched.process.into_iter().for_each(|mut keeper| keeper.release());
    }
    files.remove();
}

/// Kills what can be proved the task's, for a task that must end though its keeper has not said that it is gone.
pub async fn kill_without_keeper(folder: &Folder, record: &Record) {
    if !strays::is_of_this_boot(record) {
        return;
    }
    let identity = Files::of(folder, &record.task.id).identity().unwrap_or_else(|| record.identity.clone());
    let tree = Tree::unwatched(&record.task.id, identity.command);
    job::blocking(move || drop(tree)).await;
    wake(identity.keeper);
}
