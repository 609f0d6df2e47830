//! What becomes of a coordinator and its children when their caller or their supervisor goes.

use std::path::Path;

use taskward_actors::api::*;

use crate::coordinators::{Scripted, script, started};
use crate::fake::{Stage, Told};

async fn stage_in(folder: &Path) -> Stage {
    Stage::of(Supervisor::builder().folder(folder).coordinator("scripted", Scripted)).await
}

/// A parent with its caller attached, its queued child, and the task that the child waits for.
async fn family(stage: &Stage) -> (Attached, [TaskId; 3]) {
    let awaited = stage.start(script("hang:")).await.unwrap().task.id;
    let mut events = stage.subscribe().await.unwrap();
    let caller = stage.start_attached(script(&format!("after:{awaited}"))).await.unwrap();
    loop {
        if let Some(Task { id: parent, progress: Some(child), .. }) = events.next().await.unwrap().task {
            return (caller, [parent, stage.task(&child).await.unwrap().id, awaited]);
        }
    }
}

/// Leaves the store as a crash would have, at a moment that `change` describes.
async fn crashed(folder: &Path, change: impl FnOnce(&[TaskId; 3]) -> String) -> [TaskId; 3] {
    let stage = stage_in(folder).await;
    let (_caller, ids) = family(&stage).await;
    stage.shutdown().await;
    rusqlite::Connection::open(folder.join("store.db")).unwrap().execute_batch(&change(&ids)).unwrap();
    ids
}

fn still_attached(parent: &TaskId) -> String {
    format!("UPDATE tasks SET record = json_set(record, '$.handed_back', json('false')) WHERE id = '{parent}';")
}

#[tokio::test(start_paused = true)]
async fn a_child_that_cannot_survive_runs_under_a_parent_that_can() {
    let folder = tempfile::tempdir().unwrap();
    let stage = stage_in(folder.path()).await;
    let mut events = stage.subscribe().await.unwrap();
    let parent = stage.start(script("run:a")).await.unwrap().task.id;
    tokio::select! {
        child = started(&mut events, "a") => stage.puppet(&child.id).await.exit(0),
        ended = stage.wait(&parent) => panic!("{:?}", ended.unwrap().task.reason),
    }
    assert_eq!(stage.wait(&parent).await.unwrap().task.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_start_does_not_run_a_coordinator_again_that_its_caller_left() {
    let stage = Stage::of(Supervisor::builder().coordinator("scripted", Scripted)).await;
    let mut events = stage.subscribe().await.unwrap();
    let request = || script("run:a").with(|r| r.idempotency_key = Some("once".into()));
    let caller = stage.start_attached(request()).await.unwrap();
    let parent = caller.started().task.id.clone();
    let mut child = stage.puppet(&started(&mut events, "a").await.id).await;
    drop(caller);
    assert_eq!(child.told().await, Told::Terminate);
    child.exit(0);
    assert_eq!(stage.wait(&parent).await.unwrap().task.status, Status::Cancelled);
    assert_eq!(stage.start(request()).await.unwrap().task.id, parent);
}

#[tokio::test(start_paused = true)]
async fn a_shutdown_that_ends_a_parent_ends_its_children_first() {
    let folder = tempfile::tempdir().unwrap();
    let stage = stage_in(folder.path()).await;
    let (caller, [_, child, _]) = family(&stage).await;
    drop(caller);
    stage.shutdown().await;
    let store = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    let status = store.query_row("SELECT status FROM tasks WHERE id = ?", [&*child], |row| row.get::<_, String>(0));
    assert_eq!(status.unwrap(), "cancelled");
}

#[tokio::test(start_paused = true)]
async fn after_a_crash_no_child_starts_whose_parent_has_ended_or_is_to_end() {
    let fates: [fn(&TaskId) -> String; 2] = [still_attached, |id| format!("DELETE FROM tasks WHERE id = '{id}';")];
    for fate in fates {
        let folder = tempfile::tempdir().unwrap();
        let change =
            |[parent, _, awaited]: &[TaskId; 3]| format!("{} DELETE FROM tasks WHERE id = '{awaited}';", fate(parent));
        let [_, child, _] = crashed(folder.path(), change).await;
        let child = stage_in(folder.path()).await.wait(&child).await.unwrap().task;
        assert_eq!((child.status, child.started_at), (Status::Cancelled, None));
    }
}

#[tokio::test(start_paused = true)]
async fn a_parent_that_a_crash_has_cancelled_is_not_revived_by_a_shutdown() {
    let folder = tempfile::tempdir().unwrap();
    let [parent, ..] = crashed(folder.path(), |[parent, ..]| still_attached(parent)).await;
    stage_in(folder.path()).await.shutdown().await;
    assert_eq!(stage_in(folder.path()).await.status(&parent).await, Status::Cancelled);
}
