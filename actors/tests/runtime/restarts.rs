use std::time::Duration;

use taskward_actors::api::*;

use crate::fake::*;

fn restarting(on: RestartOn, max: u32) -> Request {
    let mut restart = Restart::on(on);
    (restart.max, restart.backoff_secs) = (max, 100.0);
    job().with(|request| request.restart = Some(restart))
}

async fn next_restart(events: &mut Subscription) -> Event {
    loop {
        let event = events.next().await.unwrap();
        assert_ne!(event.kind, EventKind::TaskFinished, "{event:?}");
        if event.kind == EventKind::TaskRestarting {
            return event;
        }
    }
}

/// Fails the attempt, and returns the task once its backoff has begun.
async fn fail(stage: &Stage, puppet: Puppet) -> Task {
    let (mut events, id) = (stage.subscribe().await.unwrap(), puppet.id.clone());
    puppet.exit(1);
    next_restart(&mut events).await;
    stage.task(&id).await.unwrap()
}

fn pause(task: &Task) -> u64 {
    task.restart_at.unwrap().since(task.previous_attempt.as_ref().unwrap().ended_at).as_secs()
}

async fn outwait(stage: &Stage, task: &Task) -> Puppet {
    advance(pause(task)).await;
    stage.puppet(&task.id).await
}

#[tokio::test(start_paused = true)]
async fn a_task_is_restarted_after_growing_pauses_and_stays_one_task_with_one_log_and_one_notice() {
    let stage = Stage::new().await;
    let mut events = stage.subscribe().await.unwrap();
    let mut puppet = stage.run(restarting(RestartOn::Failure, 3)).await;
    let first = stage.task(&puppet.id).await.unwrap();
    for (attempt, secs) in [(1, 100), (2, 200), (3, 400)] {
        puppet.write(format!("{attempt}\n"));
        let task = fail(&stage, puppet).await;
        assert_eq!((task.status, task.stopping, task.attempt, pause(&task)), (Status::Running, false, attempt, secs));
        assert_eq!((task.pid, task.deadline, task.exit_code), (None, None, None));
        assert_eq!(task.previous_attempt.unwrap().exit_code, Some(1));
        advance(secs - 30).await;
        assert_eq!(stage.task(&task.id).await.unwrap().attempt, attempt);
        advance(30).await;
        puppet = stage.puppet(&task.id).await;
    }
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices, []);
    let Outcome { task, output, .. } = stage.end(puppet, 7).await;
    assert_eq!((task.status, task.exit_code, task.attempt, &*output), (Status::Failed, Some(7), 4, "1\n2\n3\n"));
    assert_eq!((task.started_at, task.restart_at), (first.started_at, None));

    use EventKind::{TaskFinished, TaskRestarting, TaskStarted};
    for kind in [TaskStarted, TaskRestarting, TaskRestarting, TaskRestarting, TaskFinished] {
        let event = events.next().await.unwrap();
        assert_eq!((event.kind, event.is_error()), (kind, kind != TaskStarted));
    }
    let inbox = stage.inbox("default").peek().await.unwrap();
    assert!(inbox.notices.len() == 1 && inbox.text.contains("<attempt>4 of 4</attempt>"), "{}", inbox.text);
    assert_eq!(stage.session("default").await.unwrap().log_bytes, 6);
}

#[tokio::test(start_paused = true)]
async fn success_ends_a_task_unless_it_always_restarts_and_a_full_log_ends_any() {
    let stage = Stage::new().await;
    assert_eq!(stage.complete(restarting(RestartOn::Failure, 3), "", 0).await.task.status, Status::Succeeded);
    assert_eq!(stage.complete(restarting(RestartOn::Always, 0), "", 1).await.task.attempt, 1);
    let cramped = || restarting(RestartOn::Always, 3).with(|r| r.task_bytes = Some(Size(3)));

    let (mut events, mut puppet) = (stage.subscribe().await.unwrap(), stage.run(cramped()).await);
    puppet.write("ab");
    puppet.exit(0);
    let event = next_restart(&mut events).await;
    assert_eq!((event.is_error(), event.output.as_deref()), (false, Some("ab")));
    let mut puppet = outwait(&stage, &event.task.unwrap()).await;
    puppet.write("cd");
    let Outcome { task, output, .. } = stage.end(puppet, 0).await;
    assert_eq!((task.status, task.attempt, &*output), (Status::OutputLimit, 2, "abc"));

    let mut puppet = stage.run(cramped()).await;
    std::fs::remove_file(stage.task(&puppet.id).await.unwrap().log_path).unwrap();
    puppet.write("a");
    let task = stage.end(puppet, 1).await.task;
    assert_eq!((task.status, task.attempt), (Status::Failed, 1));
}

#[tokio::test(start_paused = true)]
async fn the_timeout_is_each_attempts_and_an_extension_counts_from_the_attempts_start() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(restarting(RestartOn::Failure, 1).with(|r| r.timeout_secs = Some(50))).await;
    advance(50).await;
    assert_eq!(puppet.told().await, Told::Terminate);
    let task = fail(&stage, puppet).await;
    assert_eq!(task.previous_attempt.as_ref().unwrap().status, Status::TimedOut);
    assert_eq!(stage.extend(&task.id, 60).await.unwrap().deadline, None);

    let mut puppet = outwait(&stage, &task).await;
    let deadline = stage.task(&task.id).await.unwrap().deadline.unwrap();
    advance(55).await;
    let extended = stage.extend(&task.id, 70).await.unwrap();
    assert_eq!(extended.deadline.unwrap().since(deadline), Duration::from_secs(10));
    advance(15).await;
    assert_eq!(puppet.told().await, Told::Terminate);
    assert_eq!(stage.end(puppet, 1).await.task.status, Status::TimedOut);
}

#[tokio::test(start_paused = true)]
async fn a_backoff_holds_the_slot_and_its_dependants_and_a_stop_ends_it_for_good() {
    let stage = Stage::with(|limits| limits.slots = 1).await;
    let mut puppet = stage.run(restarting(RestartOn::Always, 3)).await;
    let dependant = stage.start(job().with(|r| r.after = vec![puppet.id.to_string()])).await.unwrap().task.id;
    puppet.write("why\n");
    let id = fail(&stage, puppet).await.id;
    assert_eq!(stage.start(job()).await.unwrap_err().code, ErrorCode::SlotsFull);
    assert_eq!(stage.status(&dependant).await, Status::Queued);
    assert_eq!(stage.signal(&id, Signal::TERM).await.unwrap_err().code, ErrorCode::Conflict);
    assert!(stage.input(&id, "x", false).await.unwrap_err().message.contains("between two attempts"));

    let stopped = stage.stop(&id).await.unwrap();
    assert_eq!((stopped.status, stopped.attempt, stopped.restart_at), (Status::Cancelled, 1, None));
    advance(1000).await;
    let Outcome { task, output, .. } = stage.wait(&id).await.unwrap();
    assert_eq!((task, &*output, stage.status(&dependant).await), (stopped, "why\n", Status::Skipped));
    assert_eq!(stage.complete(job(), "", 0).await.task.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_stop_of_an_attempt_that_is_timing_out_ends_the_task() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(restarting(RestartOn::Failure, 3).with(|r| r.timeout_secs = Some(50))).await;
    let id = puppet.id.clone();
    advance(50).await;
    assert_eq!(puppet.told().await, Told::Terminate);
    let (stopped, ()) = tokio::join!(biased; stage.stop_tasks(Scope::All, None), async {
        stage.task(&id).await.unwrap();
        puppet.exit(1);
    });
    let task = stopped.unwrap().remove(0);
    assert_eq!((task.status, task.attempt, task.exit_code), (Status::Cancelled, 1, Some(1)));
}

#[tokio::test(start_paused = true)]
async fn a_start_that_cannot_launch_is_answered_in_its_backoff_and_a_shutdown_ends_that() {
    let stage = Stage::new().await;
    let task =
        stage.start(restarting(RestartOn::Failure, 3).with(|r| r.name = Some("refuse".into()))).await.unwrap().task;
    assert!(task.previous_attempt.unwrap().reason.unwrap().contains("no such container"));
    let (waited, ()) = tokio::join!(biased; stage.wait(&task.id), stage.shutdown());
    assert_eq!(waited.unwrap().task.status, Status::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_caller_that_leaves_in_a_backoff_cancels_the_task_and_its_retry_runs_nothing_again() {
    let stage = Stage::new().await;
    let request = || restarting(RestartOn::Failure, 3).with(|r| r.idempotency_key = Some("k".into()));
    let attached = stage.start_attached(request()).await.unwrap();
    let id = fail(&stage, stage.puppet(&attached.started().task.id).await).await.id;
    drop(attached);
    assert_eq!(stage.wait(&id).await.unwrap().task.status, Status::Cancelled);
    assert_eq!(stage.start(request()).await.unwrap().task.id, id);
}

#[tokio::test(start_paused = true)]
async fn a_watch_goes_on_through_a_restart() {
    let stage = Stage::new().await;
    let puppet = stage.run(restarting(RestartOn::Failure, 1).with(|r| r.watch = vec!["up".into()])).await;
    let mut puppet = outwait(&stage, &fail(&stage, puppet).await).await;
    let mut events = stage.subscribe().await.unwrap();
    puppet.write("up\n");
    assert_eq!(events.next().await.unwrap().kind, EventKind::TaskMatched);
}

#[tokio::test(start_paused = true)]
async fn a_restart_that_the_store_refuses_is_made_once_it_can_be_stored() {
    let folder = tempfile::tempdir().unwrap();
    let stage = Stage::of(Supervisor::builder().folder(folder.path())).await;
    let mut events = stage.subscribe().await.unwrap();
    let puppet = stage.run(restarting(RestartOn::Failure, 1).with(|r| r.timeout_secs = Some(1_000_000))).await;
    let id = stage.task(&puppet.id).await.unwrap().id;
    let store = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    let refuse = "CREATE TRIGGER full BEFORE UPDATE ON tasks BEGIN SELECT RAISE(ABORT, 'disk full'); END";

    store.execute_batch(refuse).unwrap();
    puppet.exit(1);
    for _ in 0..50 {
        advance(1).await;
        assert_eq!(stage.list(ListQuery::default()).await.unwrap().tasks[0].restart_at, None);
    }
    store.execute_batch("DROP TRIGGER full").unwrap();
    with_time_passing(next_restart(&mut events)).await;

    store.execute_batch(refuse).unwrap();
    for _ in 0..50 {
        advance(10).await;
        assert_eq!(stage.list(ListQuery::default()).await.unwrap().tasks[0].attempt, 1);
    }
    store.execute_batch("DROP TRIGGER full").unwrap();
    let task = stage.end(with_time_passing(stage.puppet(&id)).await, 0).await.task;
    assert_eq!((task.status, task.attempt), (Status::Succeeded, 2));
}

#[tokio::test(start_paused = true)]
async fn a_backoff_out_of_range_is_refused() {
    let stage = Stage::new().await;
    for secs in [-1.0, 86_401.0, f64::NAN, f64::INFINITY] {
        let mut restart = Restart::default();
        restart.backoff_secs = secs;
        let refusal = stage.start(job().with(|r| r.restart = Some(restart))).await.unwrap_err();
        assert!(refusal.message.starts_with("restart.backoff_secs: "), "{refusal}");
    }
}
