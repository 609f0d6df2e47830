use taskward_actors::api::*;

use crate::fake::*;

fn after(awaited: &[&str]) -> Request {
    job().with(|request| request.after = awaited.iter().map(|&task| task.to_owned()).collect())
}

async fn waiting(stage: &Stage, request: Request) -> TaskId {
    let task = stage.start(request).await.unwrap().task;
    assert_eq!((task.status, task.started_at), (Status::Queued, None));
    task.id
}

#[tokio::test(start_paused = true)]
async fn a_task_starts_once_all_that_it_names_have_succeeded_in_whatever_session() {
    let stage = Stage::new().await;
    let done = stage.complete(named("build"), "", 0).await.task.id;
    let (build, other) = (stage.run(named("build")).await, stage.run(job_in("other")).await);
    let ids = [build.id.clone(), other.id.clone(), done.clone()];
    let id = waiting(&stage, after(&["build", &other.id[..10], &done, &build.id])).await;
    let task = stage.task(&id).await.unwrap();
    assert_eq!((&task.after[..], &task.waiting_for[..]), (&ids[..], &ids[..2]));

    stage.end(build, 0).await;
    stage.clean(CleanFilter::default()).await.unwrap();
    let task = stage.task(&id).await.unwrap();
    assert_eq!((task.status, &task.waiting_for[..]), (Status::Queued, &ids[1..2]));
    advance(1000).await;
    stage.end(other, 0).await;
    let task = stage.end(stage.puppet(&id).await, 0).await.task;
    assert_eq!((task.status, &task.after[..], task.waiting_for), (Status::Succeeded, &ids[..], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_waiting_task_holds_no_slot_and_blocks_no_queue_and_counts_against_its_limit() {
    let stage = Stage::with(|limits| (limits.session_slots, limits.queue) = (1, 2)).await;
    let first = stage.run(job_in("other")).await;
    let dependant = waiting(&stage, after(&[&first.id])).await;
    let passing = stage.run(job()).await;
    let later = waiting(&stage, job().with(|r| r.queue = true)).await;
    assert_eq!(stage.start(after(&[&first.id])).await.unwrap_err().code, ErrorCode::QueueFull);
    let session = stage.session("default").await.unwrap();
    assert_eq!((session.running, session.queued), (1, 2));

    stage.end(first, 0).await;
    assert_eq!(stage.status(&dependant).await, Status::Queued);
    stage.end(passing, 0).await;
    assert_eq!((stage.status(&dependant).await, stage.status(&later).await), (Status::Running, Status::Queued));
}

#[tokio::test(start_paused = true)]
async fn a_failure_skips_a_long_chain_and_each_link_names_its_own_cause_and_the_first() {
    let stage = Stage::new().await;
    let (build, unrelated) = (stage.run(named("x was skipped, because y")).await, stage.run(job()).await);
    let mut ids = vec![build.id.clone()];
    for _ in 0..500 {
        ids.push(waiting(&stage, after(&[&unrelated.id, ids.last().unwrap()])).await);
    }
    stage.end(build, 2).await;
    let first = format!("task {} (x was skipped, because y) ended as failed: exited with code 2", ids[0]);
    for (link, id) in ids.iter().enumerate().skip(1) {
        let task = stage.task(id).await.unwrap();
        let reason =
            if link == 1 { first.clone() } else { format!("task {} was skipped, because {first}", ids[link - 1]) };
        assert_eq!((task.status, task.reason, task.started_at), (Status::Skipped, Some(reason), None));
        assert_eq!(task.waiting_for, []);
    }
    let inbox = stage.inbox("default").peek().await.unwrap();
    assert_eq!(inbox.notices.len() as u64 + inbox.folded, 501);
    assert_eq!(stage.session("default").await.unwrap().queued, 0);
}

#[tokio::test(start_paused = true)]
async fn a_task_that_has_failed_already_skips_at_once_and_an_attached_caller_gets_no_notice() {
    let stage = Stage::new().await;
    let (failed, running) = (stage.complete(job_in("other"), "", 1).await.task.id, stage.run(job()).await);
    let attached = stage.start(after(&[&running.id, &failed]).with(|r| r.wait_secs = Some(60))).await.unwrap();
    assert_eq!(attached.task.status, Status::Skipped);
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices, []);
    assert_eq!(stage.start(after(&[&failed])).await.unwrap().task.status, Status::Skipped);
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn an_unknown_task_or_too_many_are_refused_and_leave_nothing() {
    let stage = Stage::new().await;
    let elsewhere = stage.run(named("build").with(|r| r.session = Some("other".into()))).await;
    let refusals = [
        (after(&[&elsewhere.id, "build"]), ErrorCode::UnknownTask),
        (after(&["itself"]).with(|r| r.name = Some("itself".into())), ErrorCode::UnknownTask),
        (after(&[""]), ErrorCode::UnknownTask),
        (after(&[&*elsewhere.id; 1001]), ErrorCode::InvalidRequest),
    ];
    for (request, code) in refusals {
        let refusal = stage.start(request).await.unwrap_err();
        assert!(refusal.code == code && refusal.message.starts_with("after: "), "{refusal}");
    }
    assert_eq!((stage.list(ListQuery::default()).await.unwrap().total, stage.sessions().await.unwrap().len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_stop_cancels_the_tasks_that_it_names_and_skips_those_behind_them() {
    let stage = Stage::new().await;
    let head = stage.run(job_in("other")).await;
    let first = waiting(&stage, after(&[&head.id])).await;
    let second = waiting(&stage, after(&[&first])).await;
    let outside = waiting(&stage, after(&[&second]).with(|r| r.session = Some("third".into()))).await;
    let closed = stage.close_session("default").await.unwrap();
    assert_eq!(closed.iter().map(|task| task.status).collect::<Vec<_>>(), [Status::Cancelled; 2]);
    let task = stage.task(&outside).await.unwrap();
    assert_eq!(task.status, Status::Skipped);
    assert!(task.reason.unwrap().ends_with("ended as cancelled: its session was closed"));
    stage.end(head, 0).await;
    assert_eq!(stage.list(ListQuery::default()).await.unwrap().running, 0);
}

#[tokio::test(start_paused = true)]
async fn an_attached_caller_that_leaves_takes_its_waiting_task_with_it() {
    let stage = Stage::new().await;
    let head = stage.run(job()).await;
    let attached = stage.start_attached(after(&[&head.id])).await.unwrap();
    let id = attached.started().task.id.clone();
    drop(attached);
    stage.end(head, 0).await;
    assert_eq!(stage.status(&id).await, Status::Cancelled);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_waits_for_the_newest_of_a_name_and_passes_over_only_what_has_succeeded_and_gone() {
    let stage = Stage::new().await;
    let failed = stage.complete(named("build"), "", 1).await.task.id;
    let skipped = stage.start(after(&["build"])).await.unwrap().task.id;
    let build = stage.puppet(&stage.rerun(&failed).await.unwrap().task.id).await;
    let again = stage.rerun(&skipped).await.unwrap().task;
    assert_eq!(again.waiting_for, std::slice::from_ref(&build.id));

    let built = stage.end(build, 0).await.task.id;
    stage.end(stage.puppet(&again.id).await, 0).await;
    stage.remove(&failed).await.unwrap();
    stage.remove(&built).await.unwrap();
    assert_eq!(stage.rerun(&again.id).await.unwrap().task.status, Status::Running);
    assert_eq!(stage.rerun(&skipped).await.unwrap_err().code, ErrorCode::UnknownTask);
}
