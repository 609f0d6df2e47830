//! What a coordinator can do for its task.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tokio_util::sync::CancellationToken;

use crate::folder::{private_file, remove_file};
use crate::job::Reply;
use crate::job::blocking;
use crate::model::{Error, ErrorCode, Request, Result, Task, TaskFolder, TaskId};
use crate::registry::Scope;
use crate::supervisor::Supervisor;
use crate::task::Message;

/// A [`Coordinator`](super::Coordinator)'s hold on its task.
pub struct Coordination {
    pub(super) supervisor: Supervisor,
    pub(super) id: TaskId,
    pub(super) request: Request,
    pub(super) folder: PathBuf,
    pub(super) survive: bool,
    pub(super) stopping: CancellationToken,
    pub(super) writing: tokio::sync::Mutex<()>,
}

impl Coordination {
    /// The task's id.
    pub fn id(&self) -> &TaskId {
        &self.id
    }

    /// The request that started the task.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// The task's private folder. It counts against the session's budget, and goes when the task's log does.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// For reading the children's output. This handle does not keep the supervisor alive.
    pub fn supervisor(&self) -> &Supervisor {
        &self.supervisor
    }

    /// Starts a child, or returns the one that was started under this `key` before, by any supervisor.
    ///
    /// It is in the task's session, queues for a slot, and sends no notice. Its timeout defaults to the task's.
    /// A task that is being stopped starts no new child.
    pub async fn start(&self, key: &str, mut request: Request) -> Result<Task> {
        let (session, key) = (self.request.session_name().to_owned(), format!("{}/{key}", self.id));
        (request.session, request.idempotency_key) = (Some(session.clone()), Some(key.clone()));
        if let Some(earlier) = self.supervisor.context().store.read(move |db| db.task_by_key(&session, &key)).await? {
            return Ok(earlier);
        }
        if self.stopping.is_cancelled() {
            return Err(Error::parent_is_stopping(&self.id));
        }
        // Left open, it survives if its launcher can.
        (request.parent, request.survive) = (Some(self.id.clone()), (!self.survive).then_some(false));
        if request.nice.is_none() && request.soft_limits.is_empty() {
            (request.nice, request.soft_limits) = (self.request.nice, self.request.soft_limits.clone());
        }
        (request.queue, request.notify, request.wait_secs) = (true, Some(false), None);
        Ok(self.unless_closed(self.supervisor.start(request).await).await?.task)
    }

    /// Returns a child once it is final. When the task is stopped, so are its children.
    pub async fn wait(&self, child: &str) -> Result<Task> {
        Ok(self.unless_closed(self.supervisor.wait(child).await).await?.task)
    }

    /// Stops every child, and returns once all are final.
    pub async fn stop_children(&self) -> Result<()> {
        self.unless_closed(self.supervisor.stop_tasks(Scope::Children(self.id.clone()), None).await).await.map(drop)
    }

    /// Whether the task is being stopped. That is so before any child ends because of it.
    pub async fn is_stopping(&self) -> bool {
        self.stopping.is_cancelled() || self.supervisor.task(&self.id).await.is_ok_and(|task| task.stopping)
    }

    /// Sets the task's `progress` to this line, and raises `task.progressed` if that is a change.
    pub async fn show_progress(&self, line: &str) -> Result<()> {
        self.ask_actor(|reply| Message::Progress(line.to_owned(), reply)).await
    }

    /// A file of the task's folder, if it is there.
    pub async fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let path = self.path_of(name)?;
        blocking(move || match std::fs::read(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            read => read.map(Some).map_err(|error| Error::storage(format_args!("read {}", path.display()), error)),
        })
        .await
    }

    /// Makes or replaces a file in the task's folder, wholly or not at all, if the budget has room for it.
    pub async fn write(&self, name: &str, content: impl Into<Vec<u8>>) -> Result<()> {
        let (path, content, _alone) = (self.path_of(name)?, content.into(), self.writing.lock().await);
        let (before, after) = (path.metadata().map_or(0, |file| file.len()), content.len() as u64);
        self.account(before, after).await?;
        let (unfinished, target) = (self.folder.join(TaskFolder::UNFINISHED), path.clone());
        let written = blocking(move || {
            let written = private_file().truncate(true).open(&unfinished).and_then(|mut file| file.write_all(&content));
            written.and_then(|()| std::fs::rename(&unfinished, target)).inspect_err(|_| drop(remove_file(&unfinished)))
        });
        let Err(error) = written.await else { return Ok(()) };
        let _ = self.account(after, before).await;
        Err(Error::storage(format_args!("write {}", path.display()), error))
    }

    async fn account(&self, before: u64, after: u64) -> Result<()> {
        self.unless_closed(self.ask_actor(|reply| Message::ResizeFile { before, after, reply }).await).await
    }

    async fn ask_actor(&self, message: impl FnOnce(Reply<()>) -> Message) -> Result<()> {
        self.supervisor.ask_task(&self.id, message).await?.ok_or_else(|| Error::unknown_task(&self.id))
    }

    fn path_of(&self, name: &str) -> Result<PathBuf> {
        if name.is_empty() || name.starts_with('.') || name.contains('/') {
            return Err(Error::invalid(format!("{name:?} cannot name a file; it must not begin with . or hold a /")));
        }
        Ok(self.folder.join(name))
    }

    /// A supervisor that closes either stops the task or drops its coordinator. Neither is a failure of the work.
    async fn unless_closed<T>(&self, result: Result<T>) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.code == ErrorCode::Closed) {
            self.stopping.cancelled().await;
        }
        result
    }
}
