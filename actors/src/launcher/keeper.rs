//! The keeper launcher: making a task's keeper, and finding it again after a crash.

use std::io;
use std::os::unix::net::UnixListener;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::fork_server::ForkServer;
use super::handshake::{Answer, Handshake};
use super::interface::{LaunchRequests, Launched, Launcher, Reporter};
use super::keeper_handle::{ConnectedKeeper, with_keeper_state};
use super::link::{KeeperLink, wake};
use super::{orphan_sweep, tmux};
use crate::folder::Folder;
use crate::job::{backoff, persist};
use crate::keeper::files::KeeperFiles;
use crate::keeper::protocol::{KeeperState, LaunchSpec, Order};
use crate::life::process::Facts;
use crate::model::{Cause, Launch, Pane, ProcessIdentity, Record, Signal, TaskId};
use crate::os;
use crate::os::descriptors::Pressure;

/// How long the fork server gets to produce a keeper before it is replaced, on each try.
const FORK_TIMEOUTS: [Duration; 3] = [Duration::from_secs(2), Duration::from_secs(4), Duration::from_secs(8)];
/// How long any other keeper gets to claim its launch.
const CLAIM_TIMEOUT: Duration = Duration::from_secs(16);
/// The longest pause between two looks at a task that waits for a free descriptor.
const LONGEST_ADOPTION_PAUSE: Duration = Duration::from_secs(2);

// Each handshake has descriptors in transit, which the system limits. And thousands at once would delay all callers.
static LAUNCHES: Semaphore = Semaphore::const_new(16);
static ADOPTIONS: Semaphore = Semaphore::const_new(8);

/// Where new keepers come from.
pub enum KeeperSource {
    ForkServer(Arc<ForkServer>),
    Pane,
}

pub struct Keepers {
    folder: Folder,
    source: KeeperSource,
    can_splice: bool,
}

/// What there is of a task's keeper.
enum Found {
    Keeper(KeeperLink, Box<KeeperState>),
    ExitRecord(KeeperState),
    /// It had begun to launch the command, and is gone.
    Mark(Option<KeeperState>),
    /// The command has not been launched, and will not be.
    Nothing,
}

impl Keepers {
    pub fn new(folder: &Folder, source: KeeperSource) -> Self {
        // If that cannot be found out, the keepers write the logs, which is safe everywhere.
        Self { folder: folder.clone(), source, can_splice: os::pipe::can_splice_into(&folder.logs()).unwrap_or(false) }
    }

    /// Tries again with a new fork server if this one is dead or stuck.
    async fn fork_keeper(&self, server: &ForkServer, launch: &Launch, stop: &CancellationToken) -> io::Result<Found> {
        let files = KeeperFiles::of(&self.folder, &launch.task);
        for claim_timeout in FORK_TIMEOUTS {
            let Some(turn) = stop.run_until_cancelled(LAUNCHES.acquire()).await else { break };
            let socket = server.socket().await?;
            let send = async {
                let mut link = socket.fork().await?;
                let listener = files.listen()?;
                crate::crash::point("bound");
                self.send_spec(&mut link, launch, listener, None).await.map(|()| link)
            };
            let found = match stop.run_until_cancelled(timeout(claim_timeout, send)).await {
                Some(Ok(Ok(link))) => {
                    let handshake =
                        Handshake { task: &launch.task, files: &files, stop, claim_timeout, turn: turn.ok() };
                    finish_launch(handshake, link).await?
                }
                Some(Ok(Err(error))) if !is_closed(&error) => return Err(error),
                // No keeper has got a whole launch spec.
                _ => Found::Nothing,
            };
            if !matches!(found, Found::Nothing) || stop.is_cancelled() {
                return Ok(found);
            }
            server.discard(&socket).await;
        }
        Ok(Found::Nothing)
    }

    /// Also returns hints for the caller.
    async fn open_pane(&self, launch: &Launch, stop: &CancellationToken) -> io::Result<(Found, Vec<String>)> {
        os::descriptors::check_room_for_task()?;
        let files = KeeperFiles::of(&self.folder, &launch.task);
        let send = async {
            let listener = files.listen()?;
            crate::crash::point("bound");
            let (socket, pane, hints) = tmux::open_pane(launch, &files.socket, &listener.0).await?;
            let mut link = KeeperLink::new(socket)?;
            self.send_spec(&mut link, launch, listener, pane).await.map(|()| (link, hints))
        };
        let Some(sent) = stop.run_until_cancelled(send).await else { return Ok((Found::Nothing, vec![])) };
        let (link, hints) = sent?;
        let handshake = Handshake { task: &launch.task, files: &files, stop, claim_timeout: CLAIM_TIMEOUT, turn: None };
        let found = finish_launch(handshake, link).await?;
        // Only now, so that a keeper that never gets this far leaves no dead pane.
        if let Found::Keeper(_, state) = &found
            && let Some(pane) = &state.identity.pane
        {
            tmux::keep_readable(pane, &launch.task).await;
        }
        Ok((found, hints))
    }

    /// The socket is bound before this, so that a later supervisor finds the keeper from the moment it can launch.
    async fn send_spec(
        &self,
        link: &mut KeeperLink,
        launch: &Launch,
        (listener, socket_inode): (UnixListener, u64),
        pane: Option<Pane>,
    ) -> io::Result<()> {
        crate::crash::point("forked");
        let (folder, mirror) = (self.folder.root().into(), matches!(self.source, KeeperSource::Pane));
        let portable = os::backend::is_portable();
        let spec = LaunchSpec { launch: launch.clone(), folder, pane, mirror, socket_inode, portable };
        match link.send_spec(&spec, listener).await {
            // A fork server that could not fork has closed the link, after a report that says why.
            Err(error) if is_closed(&error) => Ok(()),
            sent => sent,
        }
    }
}

fn is_closed(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset)
}

async fn finish_launch(handshake: Handshake<'_>, mut link: KeeperLink) -> io::Result<Found> {
    crate::crash::point("spec-sent");
    let Handshake { task, files, stop, .. } = handshake;
    match handshake.wait(&mut link).await {
        Ok(Answer::Hello(state)) => Ok(Found::Keeper(link, state)),
        Ok(Answer::Refused(why)) => Err(io::Error::other(why)),
        Ok(Answer::Revoked | Answer::Killed) => Ok(Found::Nothing),
        Ok(Answer::Closed) | Err(_) => {
            drop(link);
            Ok(Box::pin(persist("reach a keeper", || find(task, files, stop))).await)
        }
    }
}

/// The keeper writes its exit record before it stops listening, so the order here misses nothing.
async fn find(task: &TaskId, files: &KeeperFiles, stop: &CancellationToken) -> io::Result<Found> {
    let turn = ADOPTIONS.acquire().await.ok();
    match os::socket::connect(&files.socket) {
        Ok(socket) => {
            let mut link = KeeperLink::new(socket)?;
            match (Handshake { task, files, stop, claim_timeout: CLAIM_TIMEOUT, turn }).wait(&mut link).await? {
                Answer::Hello(state) => return Ok(Found::Keeper(link, state)),
                Answer::Revoked | Answer::Killed => return Ok(Found::Nothing),
                Answer::Refused(_) | Answer::Closed => {}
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

/// The pressure on descriptors at which a task is left with its keeper. One that a caller needs may use the reserve.
fn adoption_limit(requests: &LaunchRequests) -> Pressure {
    if requests.needed.is_cancelled() { Pressure::Critical } else { Pressure::InReserve }
}

/// Returns once the task may be adopted, or its keeper has ended. Until then that keeper logs and keeps the deadline.
async fn wait_for_descriptor(record: &Record, files: &KeeperFiles, requests: &LaunchRequests) {
    for looks in 1.. {
        let pause = sleep(backoff(looks, LONGEST_ADOPTION_PAUSE));
        tokio::select! {
            () = pause => {}
            () = requests.needed.cancelled(), if !requests.needed.is_cancelled() => {}
        }
        if Pressure::now() < adoption_limit(requests)
            || files.has_exit_record()
            || record.identity.keeper.or_else(|| files.identity()?.keeper).is_some_and(os::process::is_gone)
        {
            return;
        }
    }
}

fn from_exit_record(state: KeeperState) -> Launched {
    with_keeper_state(Launched::over(state.facts.clone()), state)
}

#[async_trait]
impl Launcher for Keepers {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        let stop = &reporter.requests.stop;
        let (found, hints) = match &self.source {
            KeeperSource::ForkServer(server) => (self.fork_keeper(server, &launch, stop).await?, vec![]),
            KeeperSource::Pane => Box::pin(self.open_pane(&launch, stop)).await?,
        };
        let launched = match found {
            Found::Keeper(link, state) => {
                ConnectedKeeper::new(link, *state, &launch.config).into_launched(launch.task, reporter, self.can_splice)
            }
            Found::ExitRecord(state) => from_exit_record(state),
            Found::Mark(state) => orphan_sweep::sweep(
                &launch.task,
                &launch.config,
                state.unwrap_or_default().identity,
                Cause::keeper_lost(),
                reporter,
            ),
            Found::Nothing if stop.is_cancelled() => Launched::over(Facts::default()),
            Found::Nothing => return Err(io::Error::other("no keeper came up to launch it")),
        };
        Ok(Launched { hints, ..launched })
    }

    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        let (task, requests) = (&record.task.id, reporter.requests.clone());
        let (files, is_of_this_boot) = (KeeperFiles::of(&self.folder, task), orphan_sweep::is_of_this_boot(record));
        let identity = loop {
            match persist("reach a keeper", || find(task, &files, &requests.stop)).await {
                Found::Keeper(link, state) => {
                    let keeper = ConnectedKeeper::new(link, *state, &record.config);
                    if keeper.pressure() < adoption_limit(&requests) {
                        return Some(keeper.into_launched(task.clone(), reporter, self.can_splice));
                    }
                }
                Found::ExitRecord(mut state) => {
                    if !is_of_this_boot {
                        state.facts.forget_monotonic_times();
                    }
                    return Some(from_exit_record(state));
                }
                // A power cut can lose a mark, so only within one boot is its absence proof of anything.
                Found::Nothing | Found::Mark(_) if !is_of_this_boot => return Some(orphan_sweep::rebooted()),
                Found::Nothing if record.task.pid.is_none() => return None,
                Found::Nothing | Found::Mark(None) => break record.identity.clone(),
                Found::Mark(Some(state)) => break state.identity,
            }
            wait_for_descriptor(record, &files, &requests).await;
        };
        Some(orphan_sweep::sweep(task, &record.config, identity, Cause::keeper_lost(), reporter))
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
    let (files, no_stop) = (KeeperFiles::of(folder, task), CancellationToken::new());
    if let Found::Keeper(link, _) = persist("reach a keeper", || find(task, &files, &no_stop)).await {
        link.order_sender().send(&Order::Release);
    }
    files.remove();
}

/// Kills what can be proved the task's, for a task that must end though nobody has said that its processes are gone.
/// A launch that is still under way never starts its command.
///
/// Returns true if no such process is left.
pub async fn kill_without_keeper(folder: &Folder, record: &Record) -> bool {
    let (task, files) = (&record.task.id, KeeperFiles::of(folder, &record.task.id));
    if !orphan_sweep::is_of_this_boot(record) {
        return true;
    }
    files.revoke_launch();
    let identity = files.identity().unwrap_or_else(|| record.identity.clone());
    let mut all_gone = orphan_sweep::kill_all(task, &identity).await;
    if let ProcessIdentity { command: None, keeper: Some(launching), .. } = identity {
        os::process::signal(launching, &[Signal::KILL]);
        all_gone = orphan_sweep::kill_all(task, &identity).await;
    }
    wake(identity.keeper);
    all_gone
}
