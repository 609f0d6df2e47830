use taskward_actors::api::*;

use crate::fake::*;

async fn queue(stage: &Stage, session: &str) -> TaskId {
    let task = stage.start(job_in(session).with(|r| (r.queue, r.timeout_secs) = (true, Some(60)))).await.unwrap().task;
    assert_eq!((task.status, task.started_at, task.deadline), (Status::Queued, None, None));
    task.id
}

#[tokio::test(start_paused = true)]
async fn a_full_house_names_its_tasks_and_a_refusal_leaves_nothing() {
    let stage = Stage::with(|limits| (limits.slots, limits.session_slots, limits.queue) = (2, 1, 1)).await;
    let build = stage.run(named("build")).await;
    let refusal = stage.start(job()).await.unwrap_err();
    assert_eq!(refusal.code, ErrorCode::SlotsFull);
    assert!(refusal.message.contains(&format!("{} (build)", build.id)), "{refusal}");

    let other = stage.run(job_in("other")).await;
    let refusal = stage.start(job_in("third")).await.unwrap_err();
    assert!(refusal.message.contains(&*build.id) && refusal.message.contains(&*other.id), "{refusal}");
    queue(&stage, "other").await;
    assert_eq!(stage.start(job_in("third").with(|r| r.queue = true)).await.unwrap_err().code, ErrorCode::QueueFull);

    assert_eq!(stage.list(ListQuery::default()).await.unwrap().total, 3);
    assert_eq!(files_in(stage.task(&build.id).await.unwrap().log_path.parent().unwrap()), 3);
    assert_eq!(stage.sessions().await.unwrap().iter().map(|s| &*s.name).collect::<Vec<_>>(), ["default", "other"]);
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_in_order_within_a_session_and_sessions_take_turns() {
    let stage = Stage::with(|limits| limits.slots = 1).await;
    let mut running = stage.run(job()).await;
    let mut ids = Vec::new();
    for session in ["a", "a", "a", "b", "b", "c"] {
        ids.push(queue(&stage, session).await);
    }
    for next in [0, 3, 5, 1, 4, 2] {
        stage.end(running, 0).await;
        assert_eq!(stage.status(&ids[next]).await, Status::Running, "task {next}");
        assert_eq!(stage.list(ListQuery::default()).await.unwrap().running, 1);
        running = stage.puppet(&ids[next]).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_timeout_runs_from_the_start_and_not_from_the_queueing() {
    let stage = Stage::with(|limits| limits.slots = 1).await;
    let first = stage.run(job()).await;
    let id = queue(&stage, "default").await;
    advance(1000).await;
    stage.end(first, 0).await;
    let second = stage.puppet(&id).await;
    advance(59).await;
    assert_eq!(stage.end(second, 0).await.task.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_queued_task_that_is_stopped_never_starts_and_more_slots_start_the_rest() {
    let stage = Stage::with(|limits| limits.session_slots = 1).await;
    let _first = stage.run(job()).await;
    let (stopped, kept) = (queue(&stage, "default").await, queue(&stage, "default").await);
    let task = stage.stop(&stopped).await.unwrap();
    assert_eq!((task.status, task.started_at, task.pid), (Status::Cancelled, None, None));
    assert_eq!(stage.stop(&stopped).await.unwrap(), task);

    let mut more = SessionChange::default();
    more.slots = Some(Some(3));
    let session = stage.change_session("default", more).await.unwrap();
    assert_eq!((session.running, session.queued), (2, 0));
    assert_eq!(stage.status(&kept).await, Status::Running);
}

#[tokio::test(start_paused = true)]
async fn a_repeated_key_returns_the_first_task_in_its_own_session_only() {
    let stage = Stage::new().await;
    let keyed = |session| job_in(session).with(|r| r.idempotency_key = Some("once".into()));
    let first = stage.run(keyed("a")).await;
    assert_eq!(stage.start(keyed("a")).await.unwrap().task.id, first.id);
    assert_ne!(stage.start(keyed("b")).await.unwrap().task.id, first.id);
    let ended = stage.end(first, 3).await.task;
    assert_eq!(stage.start(keyed("a")).await.unwrap().task, ended);
    assert_ne!(stage.rerun(&ended.id).await.unwrap().task.id, ended.id);
}

#[tokio::test(start_paused = true)]
async fn under_random_starts_stops_and_exits_each_task_ends_once_and_no_limit_is_passed() {
    let stage = Stage::with(|limits| (limits.slots, limits.session_slots) = (4, 2)).await;
    let (mut random, mut events) = (fastrand::Rng::with_seed(7), stage.subscribe().await.unwrap());
    let (mut unfinished, mut expected) = (Vec::new(), Vec::new());
    for step in 0.. {
        if step < 300 && (unfinished.is_empty() || random.bool()) {
            let request = job_in(["a", "b", "c"][random.usize(..3)]).with(|r| r.queue = true);
            unfinished.push(stage.start(request).await.unwrap().task.id);
        } else if unfinished.is_empty() {
            break;
        } else {
            let id = unfinished.swap_remove(random.usize(..unfinished.len()));
            let status = match stage.status(&id).await {
                Status::Queued => stage.stop(&id).await.unwrap().status,
                _ => stage.end(stage.puppet(&id).await, random.i32(0..2)).await.task.status,
            };
            expected.push((id, status));
        }
        let sessions = stage.sessions().await.unwrap();
        let running: u32 = sessions.iter().map(|session| session.running).sum();
        assert_eq!((running + sessions.iter().map(|session| session.queued).sum::<u32>()) as usize, unfinished.len());
        assert!(running <= 4 && sessions.iter().all(|session| session.running <= 2));
        assert!(running == 4 || sessions.iter().all(|session| session.queued == 0 || session.running == 2));
    }
    for (id, status) in expected {
        let task = events.next_completion().await.unwrap().task;
        assert_eq!((task.id, task.status), (id, status));
    }
    stage.shutdown().await;
    assert_eq!(events.next_completion().await, None);
}
