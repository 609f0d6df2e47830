//! `cause` says why a task ended, and `blocked_by` why it does not run.

use taskward_actors::api::*;

use crate::fake::*;

async fn cause_after_stop(stage: &Stage, mut puppet: Puppet) -> Option<CauseKind> {
    assert_eq!(puppet.told().await, Told::Terminate);
    stage.end(puppet, 0).await.task.cause
}

#[tokio::test(start_paused = true)]
async fn each_way_to_end_has_its_cause() {
    let stage = Stage::new().await;
    for code in [0, 3] {
        assert_eq!(stage.complete(job(), "", code).await.task.cause, Some(CauseKind::Exit));
    }
    assert_eq!(stage.start(named("refuse")).await.unwrap().task.cause, Some(CauseKind::LaunchFailed));
    let skipped = stage.start(job().with(|r| r.after = vec!["refuse".into()])).await.unwrap().task;
    assert_eq!(skipped.cause, Some(CauseKind::Dependency));

    let slow = stage.run(job().with(|r| r.timeout_secs = Some(5))).await;
    assert_eq!(stage.task(&slow.id).await.unwrap().cause, None);
    advance(5).await;
    assert_eq!(cause_after_stop(&stage, slow).await, Some(CauseKind::Timeout));

    let mut loud = stage.run(job().with(|r| r.task_bytes = Some(Size(1)))).await;
    loud.write("too much");
    assert_eq!(cause_after_stop(&stage, loud).await, Some(CauseKind::OutputLimit));

    let attached = stage.start_attached(job()).await.unwrap();
    let abandoned = stage.puppet(&attached.started().task.id).await;
    drop(attached);
    assert_eq!(cause_after_stop(&stage, abandoned).await, Some(CauseKind::CallerGone));

    let puppet = stage.run(job()).await;
    let (_, cause) = tokio::join!(stage.stop_tasks(Scope::All, None), cause_after_stop(&stage, puppet));
    assert_eq!(cause, Some(CauseKind::Stop));
    let puppet = stage.run(job()).await;
    let (_, cause) = tokio::join!(stage.close_session("default"), cause_after_stop(&stage, puppet));
    assert_eq!(cause, Some(CauseKind::SessionClosed));
    let puppet = stage.run(job()).await;
    let (_, cause) = tokio::join!(stage.set_admission(false), cause_after_stop(&stage, puppet));
    assert_eq!(cause, Some(CauseKind::AdmissionOff));
}

#[tokio::test(start_paused = true)]
async fn a_start_a_status_and_a_list_say_what_a_task_waits_for_until_it_runs() {
    let stage = Stage::with(|limits| limits.session_slots = 1).await;
    let holder = stage.run(job()).await;
    let queued = stage.start(job().with(|r| r.queue = true)).await.unwrap().task;
    let blocked = queued.blocked_by.clone().unwrap();
    assert_eq!((blocked.kind, blocked.name.as_deref()), (BlockedKind::SessionSlot, Some("default")));
    assert_eq!(blocked.tasks, std::slice::from_ref(&holder.id));
    assert_eq!(stage.task(&queued.id).await.unwrap().blocked_by, queued.blocked_by);
    assert_eq!(stage.list(ListQuery::default()).await.unwrap().tasks[0].blocked_by, queued.blocked_by);

    stage.end(holder, 0).await;
    assert_eq!(stage.task(&queued.id).await.unwrap().blocked_by, None);
}

#[tokio::test(start_paused = true)]
async fn a_rerun_that_repeats_its_key_starts_nothing() {
    let stage = Stage::new().await;
    let first = stage.complete(job(), "", 0).await.task.id;
    let again = stage.rerun_with_key(&first, "key").await.unwrap().task.id;
    assert_ne!(again, first);
    assert_eq!(stage.rerun_with_key(&first, "key").await.unwrap().task.id, again);
    assert_eq!(stage.list(ListQuery::default()).await.unwrap().total, 2);
}
