//! The work that grows with history, and the things that get in its way.

use std::fs;

use taskward_actors::api::*;

use crate::fake::*;

/// More than two of the janitor's batches.
const MANY: u64 = 300;

/// Returns a final task whose log is a folder, which cannot be removed as a file.
async fn with_unremovable_log(stage: &Stage, request: Request, bytes: usize) -> Task {
    let task = stage.complete(request, vec![b'x'; bytes], 0).await.task;
    fs::remove_file(&task.log_path).unwrap();
    fs::create_dir(&task.log_path).unwrap();
    task
}

#[tokio::test(start_paused = true)]
async fn a_close_passes_over_a_log_that_it_cannot_remove_and_removes_it_once_it_can() {
    let stage = Stage::new().await;
    let stuck = with_unremovable_log(&stage, job(), 10).await;
    let mut last = stuck.clone();
    for _ in 0..MANY {
        last = stage.complete(job(), "output", 0).await.task;
    }
    stage.close_session("default").await.unwrap();
    assert_eq!(files_in(stuck.log_path.parent().unwrap()), 1);
    assert!(stage.task(&last.id).await.unwrap().log_evicted);
    assert_eq!(stage.session("default").await.unwrap().log_bytes, 10);
    assert_eq!(stage.complete(job(), "", 0).await.task.status, Status::Succeeded);

    fs::remove_dir(&stuck.log_path).unwrap();
    with_time_passing(async { while !stage.task(&stuck.id).await.unwrap().log_evicted {} }).await;
    assert_eq!(stage.session("default").await.unwrap().log_bytes, 0);
}

#[tokio::test(start_paused = true)]
async fn eviction_and_clean_go_on_past_a_log_that_cannot_be_removed_and_a_removal_of_it_says_why() {
    let stage = Stage::with(|limits| limits.session_bytes = Size(1000)).await;
    let stuck = with_unremovable_log(&stage, job(), 400).await;
    let next = stage.complete(job(), [b'x'; 400], 0).await.task;
    assert_eq!(stage.complete(job(), [b'x'; 400], 0).await.task.status, Status::Succeeded);
    assert!(!next.log_path.exists());

    assert_eq!(stage.clean(CleanFilter::default()).await.unwrap(), 2);
    let refusal = stage.remove(&stuck.id).await.unwrap_err();
    assert!(refusal.message.contains(stuck.log_path.to_str().unwrap()), "{refusal}");
}

#[tokio::test(start_paused = true)]
async fn clean_gives_the_space_back_also_in_a_store_that_was_made_without_auto_vacuum() {
    for is_like_first_release in [false, true] {
        let folder = tempfile::tempdir().unwrap();
        let (store, open) = (folder.path().join("store.db"), || Stage::of(Supervisor::builder().folder(folder.path())));
        let stage = open().await;
        for _ in 0..MANY {
            stage.complete(job().with(|r| drop(r.env.insert("LARGE".into(), "x".repeat(5000).into()))), "", 0).await;
        }
        stage.shutdown().await;
        if is_like_first_release {
            rusqlite::Connection::open(&store).unwrap().execute_batch("PRAGMA auto_vacuum = NONE; VACUUM").unwrap();
        }
        let full = fs::metadata(&store).unwrap().len();

        let stage = open().await;
        assert_eq!(stage.clean(CleanFilter::default()).await.unwrap(), MANY);
        with_time_passing(async {
            while fs::metadata(&store).unwrap().len() > full / 10 {
                tokio::task::yield_now().await;
            }
        })
        .await;
    }
}

#[tokio::test(start_paused = true)]
async fn reads_go_on_while_a_start_waits_for_another_programs_lock_on_the_store() {
    let folder = tempfile::tempdir().unwrap();
    let stage = Stage::of(Supervisor::builder().folder(folder.path())).await;
    let (ended, running) = (stage.complete(job(), "done\n", 0).await.task.id, stage.run(job()).await);
    let other_program = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    other_program.execute_batch("BEGIN IMMEDIATE").unwrap();

    let mut start = std::pin::pin!(stage.start(job()));
    let reads = async {
        while stage.session("default").await.unwrap().running < 2 {}
        assert_eq!(stage.status(&running.id).await, Status::Running);
        assert_eq!(stage.output(&ended, View::tail()).await.unwrap().text, "done\n");
        assert_eq!(stage.list(ListQuery::default()).await.unwrap().total, 2);
        assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 1);
    };
    tokio::select! {
        () = reads => other_program.execute_batch("COMMIT").unwrap(),
        started = &mut start => panic!("the reads waited until the start had given up: {started:?}"),
    }
    assert_eq!(start.await.unwrap().task.status, Status::Running);
}
