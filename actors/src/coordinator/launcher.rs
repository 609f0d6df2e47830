//! A coordinator as a launcher: to the task actor, its future is the process.

use std::io;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures_util::FutureExt;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::{SetOnce, oneshot};
use tokio_util::sync::CancellationToken;

use super::{Conclusion, Coordination, Coordinator};
use crate::folder::create_private_folder;
use crate::job::{self, Job};
use crate::keeper::protocol::Order;
use crate::launcher::{Launched, Launcher, Process, Reporter};
use crate::life::process::{Event, Exit, Facts};
use crate::model::{Cause, CauseKind, Launch, Record, Signal, TaskId};
use crate::supervisor::WeakSupervisor;

/// Set once the supervisor is built, which may be after it has begun to take up old tasks.
pub type Connection = Arc<SetOnce<WeakSupervisor>>;

pub struct Coordinated {
    pub coordinator: Arc<dyn Coordinator>,
    pub connection: Connection,
}

#[async_trait]
impl Launcher for Coordinated {
    async fn launch(&self, launch: Launch, reporter: Reporter) -> io::Result<Launched> {
        self.begin(launch.task, launch.config.survive, None, reporter).await
    }

    /// Even a task that is to stop runs again, so that its coordinator can put its folder in order.
    async fn recover(&self, record: &Record, reporter: Reporter) -> Option<Launched> {
        let running_for = record.task.duration().unwrap_or_default();
        let orphaned = (!record.outlives_supervisor()).then(|| Cause::orphaned(record.handed_back));
        let overdue = running_for.checked_sub(record.timeout()).map(|late| Cause::timed_out(record.timeout(), late));
        Some(match self.begin(record.task.id.clone(), record.config.survive, orphaned.or(overdue), reporter).await {
            Ok(launched) => Launched { running_for, ..launched },
            Err(error) => Launched::over(Facts::unlaunched(Cause::unspawned(&error))),
        })
    }

    fn wires_streams(&self) -> bool {
        true
    }

    fn outlives_supervisor(&self) -> bool {
        true
    }

    fn coordinates(&self) -> bool {
        true
    }
}

impl Coordinated {
    async fn begin(&self, id: TaskId, survive: bool, stop: Option<Cause>, reporter: Reporter) -> io::Result<Launched> {
        let supervisor = self.connection.wait().await.upgrade().ok_or(io::ErrorKind::NotConnected)?;
        let (context, wanted) = (supervisor.context(), id.clone());
        let request = context.store.read(move |db| db.request(&wanted)).await.map_err(io::Error::other)?;
        let request = request.ok_or_else(|| io::Error::other("its request is not in the store"))?;
        let (folder, logged) =
            (context.folder.files_of(&id), crate::log::tail_file::logged_bytes(&context.folder.log(&id))?);
        create_private_folder(&folder)?;
        let (reader, writer) = io::pipe()?;
        let output = pipe::Sender::from_owned_fd(writer.into())?;

        let stopping = CancellationToken::new();
        stop.as_ref().inspect(|_| stopping.cancel());
        let writing = tokio::sync::Mutex::default();
        let task = Coordination { supervisor, id, request, folder, survive, stopping: stopping.clone(), writing };
        let coordinator = self.coordinator.clone();
        let (gate, opened) = oneshot::channel();
        let work = job::spawn(async move {
            let _ = opened.await;
            let conclusion = conduct(&*coordinator, &task).await;
            // Even if this fails, every process of theirs has been stopped.
            let _ = task.stop_children().await;
            let is_stopped = task.is_stopping().await;
            report(conclusion, is_stopped, logged, output, &reporter).await;
        });
        let facts = Facts { cause: stop, ..Facts::default() };
        Ok(Launched { facts, ..Launched::new(None, reader, Work { stopping, gate: Some(gate), _work: work }) })
    }
}

async fn conduct(coordinator: &dyn Coordinator, task: &Coordination) -> Conclusion {
    let pass_stop_on = async {
        task.stopping.cancelled().await;
        let _ = task.stop_children().await;
        std::future::pending().await
    };
    tokio::select! {
        ran = AssertUnwindSafe(coordinator.run(task)).catch_unwind() => ran.unwrap_or_else(|panic| {
            Conclusion::failed(format!("its coordinator panicked: {}", job::panic_message(&*panic)), "")
        }),
        never = pass_stop_on => never,
    }
}

/// An earlier supervisor may have `logged` the start of the same output.
async fn report(conclusion: Conclusion, is_stopped: bool, logged: u64, mut output: pipe::Sender, reporter: &Reporter) {
    let Conclusion { output: text, failure } = conclusion;
    // The reason first, so that a full log does not take its place.
    failure.as_ref().inspect(|reason| reporter.send(Event::Stop(Cause::new(CauseKind::CoordinatorFailed, *reason))));
    let _ = output.write_all(text.as_bytes().get(logged as usize..).unwrap_or_default()).await;
    drop(output);
    if failure.is_some() || !is_stopped {
        reporter.exited(Exit::Code(failure.map_or(0, |_| 1)));
    }
    reporter.emptied();
}

/// Dropping this drops the coordinator's future.
struct Work {
    stopping: CancellationToken,
    /// Holds the work back, so that no progress and no child comes before the task's `task.started`.
    gate: Option<oneshot::Sender<()>>,
    _work: Job,
}

impl Process for Work {
    fn terminate(&mut self) {
        self.stopping.cancel();
    }

    /// Its children are being killed at this same moment, and it has yet to see them end.
    fn kill(&mut self) {
        self.stopping.cancel();
    }

    /// The registry refuses them.
    fn signal(&mut self, _: Signal) {}

    /// The actor gives its first order once it has reported the launch.
    fn tell(&mut self, _: Order) {
        self.gate.take().map(|gate| gate.send(()));
    }
}
