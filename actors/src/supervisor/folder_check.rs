//! Checking that a request's `cwd` exists, without being held up by a file system that does not answer.

use std::path::PathBuf;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::context::Context;
use crate::model::{Error, Result};

const ANSWER_TIME: Duration = Duration::from_secs(1);

/// Refuses a folder that is missing. One that gives no answer in time is accepted: its task then waits in its launch, where
/// it can be seen and stopped.
///
/// Returns the canonical path if it was found in time and differs from `folder`.
pub async fn check_folder(context: &Context, folder: PathBuf) -> Result<Option<PathBuf>> {
    let check = async {
        // Checks of one folder take turns, so a hung one costs one thread however often it is asked for.
        let turn = context.folder_checks.lock(folder.clone()).await;
        let permit = context.folder_check_threads.clone().try_acquire_owned().ok()?;
        let (reply, answer) = oneshot::channel();
        let look = move || {
            let verdict = match folder.metadata() {
                Ok(found) if found.is_dir() => Ok(folder.canonicalize().ok().filter(|canonical| *canonical != folder)),
                Ok(_) => Err(Error::bad_folder(&folder, "it is not a folder")),
                Err(error) => Err(Error::bad_folder(&folder, error)),
            };
            drop((turn, permit));
            let _ = reply.send(verdict);
        };
        // Not the runtime's blocking pool, which other work needs, and which the runtime waits for when it ends.
        std::thread::Builder::new().name("taskward-cwd".into()).spawn(look).ok()?;
        answer.await.ok()
    };
    tokio::time::timeout(ANSWER_TIME, check).await.ok().flatten().unwrap_or(Ok(None))
}
