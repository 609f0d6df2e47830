use std::fs;
use std::time::Duration;

use taskward_actors::api::*;

use crate::fake::*;

/// Writes until the task is stopped for it.
async fn overflow(stage: &Stage, request: Request, bytes: usize) -> Task {
    let mut puppet = stage.run(request).await;
    puppet.write(vec![b'x'; bytes]);
    assert_eq!(puppet.told().await, Told::Terminate);
    let task = stage.end(puppet, 0).await.task;
    assert_eq!((task.status, task.capture_complete), (Status::OutputLimit, false));
    assert_eq!(fs::metadata(&task.log_path).unwrap().len(), task.bytes);
    task
}

#[tokio::test(start_paused = true)]
async fn output_of_exactly_the_limit_is_whole_and_one_byte_more_is_cut_even_after_the_exit() {
    let stage = Stage::with(|limits| limits.task_bytes = Size(1000)).await;
    let task = stage.complete(job(), [b'x'; 1000], 0).await.task;
    assert_eq!((task.status, task.bytes, task.capture_complete), (Status::Succeeded, 1000, true));
    let task = stage.complete(job(), [b'x'; 1001], 0).await.task;
    assert_eq!((task.status, task.bytes, task.exit_code), (Status::OutputLimit, 1000, Some(0)));
}

#[tokio::test(start_paused = true)]
async fn a_full_session_evicts_its_own_oldest_log_which_keeps_its_record_and_notice() {
    let stage = Stage::with(|limits| limits.session_bytes = Size(1000)).await;
    let elsewhere = stage.complete(job_in("other"), [b'o'; 400], 0).await.task;
    let oldest = stage.complete(job(), [b'a'; 400], 0).await.task;
    let newer = stage.complete(job(), [b'b'; 400], 0).await.task;
    assert_eq!(stage.complete(job(), [b'c'; 400], 0).await.task.status, Status::Succeeded);

    assert_eq!([&elsewhere, &oldest, &newer].map(|task| task.log_path.exists()), [true, false, true]);
    assert_eq!(stage.session("default").await.unwrap().log_bytes, 800);
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 3);
    let result = stage.wait(&oldest.id).await.unwrap();
    assert_eq!((result.task.log_evicted, result.task.bytes, result.output), (true, 400, "a".repeat(400)));
    let view = stage.output(&oldest.id, View::tail()).await.unwrap();
    assert!(view.text.contains("evicted") && view.first_offset == 400, "{view:?}");
}

#[tokio::test(start_paused = true)]
async fn with_eviction_off_only_the_writer_stops_and_new_tasks_are_refused_until_a_clean() {
    let stage = Stage::with(|limits| (limits.session_bytes, limits.evict) = (Size(1000), false)).await;
    let kept = stage.complete(job(), [b'a'; 600], 0).await.task;
    let quiet = stage.run(job()).await;
    let cut = overflow(&stage, job(), 600).await;
    assert_eq!(cut.bytes, 400);
    assert!(cut.reason.unwrap().contains("session_bytes") && kept.log_path.exists());
    assert_eq!(stage.start(job()).await.unwrap_err().code, ErrorCode::BudgetExhausted);
    assert_eq!(stage.end(quiet, 0).await.task.status, Status::Succeeded);

    assert_eq!(stage.clean(CleanFilter::default()).await.unwrap(), 3);
    assert_eq!(files_in(kept.log_path.parent().unwrap()), 0);
    assert_eq!(stage.complete(job(), [b'a'; 1000], 0).await.task.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_full_total_evicts_across_sessions_but_spares_one_that_said_no_and_running_tasks() {
    let stage = Stage::with(|limits| limits.total_bytes = Size(1000)).await;
    let mut keep = SessionChange::default();
    keep.evict = Some(Some(false));
    stage.change_session("spared", keep).await.unwrap();
    let spared = stage.complete(job_in("spared"), [b's'; 300], 0).await.task;
    let evicted = stage.complete(job_in("other"), [b'e'; 300], 0).await.task;
    let mut running = stage.run(job_in("other")).await;
    running.write([b'r'; 300]);
    stage.logged(&running.id, 300).await;

    let cut = overflow(&stage, job(), 900).await;
    assert_eq!(cut.bytes, 400);
    assert!(cut.reason.unwrap().contains("total_bytes"));
    assert_eq!([spared.log_path.exists(), evicted.log_path.exists()], [true, false]);
    assert_eq!(stage.end(running, 0).await.task.bytes, 300);
}

#[tokio::test(flavor = "multi_thread")]
async fn real_writers_that_race_for_a_session_fill_it_to_the_byte() {
    const LIMIT: u64 = 20_000_003;
    let supervisor =
        Supervisor::builder().limits(|l| (l.session_bytes, l.evict) = (Size(LIMIT), false)).build().await.unwrap();
    let folder = tempfile::tempdir().unwrap();
    let go = folder.path().join("go");
    let mut ids = Vec::new();
    for _ in 0..8 {
        let flood = Request::shell(format!("until [ -e '{}' ]; do sleep 0.01; done; exec yes", go.display()));
        ids.push(supervisor.start(flood).await.unwrap().task.id);
    }
    fs::write(go, "").unwrap();
    let mut on_disk = 0;
    for id in ids {
        let task = supervisor.wait(&id).await.unwrap().task;
        assert_eq!((task.status, fs::metadata(&task.log_path).unwrap().len()), (Status::OutputLimit, task.bytes));
        on_disk += task.bytes;
    }
    assert_eq!(on_disk, LIMIT);
    supervisor.shutdown().await;
}

#[tokio::test(start_paused = true)]
async fn a_log_that_vanishes_fails_its_task_whether_or_not_it_writes_again() {
    let stage = Stage::new().await;
    for writes_again in [true, false] {
        let mut puppet = stage.run(job()).await;
        puppet.write("one");
        stage.logged(&puppet.id, 3).await;
        fs::remove_file(stage.task(&puppet.id).await.unwrap().log_path).unwrap();
        if writes_again {
            puppet.write("two");
            assert_eq!(puppet.told().await, Told::Terminate);
        }
        let task = stage.end(puppet, 0).await.task;
        assert_eq!((task.status, task.capture_complete), (Status::Failed, false));
        assert!(task.reason.unwrap().contains("log was removed"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_log_fault_during_a_stop_leaves_the_cause_and_adds_the_lost_capture() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job()).await;
    let id = puppet.id.clone();
    let (stopped, ()) = tokio::join!(stage.stop(&id), async {
        assert_eq!(puppet.told().await, Told::Terminate);
        fs::remove_file(stage.task(&id).await.unwrap().log_path).unwrap();
        puppet.write("last words");
        puppet.exit(0);
    });
    let task = stopped.unwrap();
    assert_eq!((task.status, task.capture_complete), (Status::Cancelled, false));
    assert!(task.reason.unwrap().starts_with("stopped on request; some output was lost"));
}

#[tokio::test(start_paused = true)]
async fn a_log_that_cannot_be_created_refuses_the_start_and_leaves_no_record() {
    let folder = tempfile::tempdir().unwrap();
    let stage = Stage::of(Supervisor::builder().folder(folder.path())).await;
    fs::remove_dir(folder.path().join("logs")).unwrap();
    let refusal = stage.start(job()).await.unwrap_err();
    assert!(refusal.code == ErrorCode::Storage && refusal.message.contains("create the log"), "{refusal}");
    assert_eq!(stage.list(ListQuery::default()).await.unwrap().total, 0);
    assert_eq!(stage.sessions().await.unwrap(), []);
}

#[tokio::test(start_paused = true)]
async fn retention_removes_a_final_task_with_its_log_and_unread_notice_and_no_running_one() {
    let stage = Stage::with(|limits| limits.retention = Duration::ZERO).await;
    let running = stage.run(job().with(|r| r.timeout_secs = Some(1_000_000))).await;
    let task = stage.complete(job_in("brief"), "output", 0).await.task;
    with_time_passing(async { while stage.task(&task.id).await.is_ok() {} }).await;

    assert!(!task.log_path.exists());
    assert_eq!(stage.inbox("brief").peek().await.unwrap().notices, []);
    assert_eq!(stage.sessions().await.unwrap().len(), 1);
    let mut events = stage.subscribe_after(Some(0), Some("brief")).await.unwrap();
    let later = stage.run(job_in("brief")).await;
    assert_eq!(events.next().await.unwrap().task.unwrap().id, later.id);
    assert_eq!(stage.status(&running.id).await, Status::Running);
}

#[tokio::test(start_paused = true)]
async fn a_wait_for_the_task_that_ended_last_shows_what_has_become_of_it_since() {
    let stage = Stage::with(|limits| limits.session_bytes = Size(1000)).await;
    let ended = stage.complete(job(), [b'a'; 1000], 0).await;
    assert_eq!(stage.wait(&ended.task.id).await.unwrap(), ended);
    assert_eq!(stage.inbox("default").peek().await.unwrap(), Notices::default());
    let _evicting = stage.run(job()).await;
    assert!(stage.wait(&ended.task.id).await.unwrap().task.log_evicted);

    let removed = stage.complete(job_in("other"), "", 0).await.task;
    stage.remove(&removed.id).await.unwrap();
    assert_eq!(stage.wait(&removed.id).await.unwrap_err().code, ErrorCode::UnknownTask);
}
