use taskward_actors::api::*;

use crate::fake::*;

#[tokio::test(start_paused = true)]
async fn a_deadline_asks_then_kills_and_the_slot_is_held_until_the_tree_is_empty() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job().with(|r| (r.timeout_secs, r.grace_secs) = (Some(600), Some(30)))).await;
    advance(599).await;
    assert!(!stage.task(&puppet.id).await.unwrap().stopping);
    advance(2).await;
    assert_eq!(puppet.told().await, Told::Terminate);
    advance(31).await;
    assert_eq!(puppet.told().await, Told::Kill);

    let task = stage.task(&puppet.id).await.unwrap();
    assert_eq!((task.status, task.stopping), (Status::Running, true));
    assert_eq!(stage.session("default").await.unwrap().running, 1);
    let task = stage.end(puppet, 0).await.task;
    assert_eq!((task.status, task.exit_code), (Status::TimedOut, Some(0)));
    assert_eq!(task.reason.unwrap(), "ran past its timeout of 10m");
    assert_eq!(stage.session("default").await.unwrap().running, 0);
}

#[tokio::test(start_paused = true)]
async fn a_new_timeout_counts_from_the_start() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job().with(|r| r.timeout_secs = Some(100))).await;
    advance(90).await;
    let task = stage.extend(&puppet.id, 200).await.unwrap();
    assert_eq!(task.deadline.unwrap().since(task.started_at.unwrap()).as_secs(), 200);
    stage.signal(&puppet.id, Signal::INT).await.unwrap();
    assert_eq!(puppet.told().await, Told::Signal(Signal::INT));
    advance(109).await;
    assert!(!stage.task(&puppet.id).await.unwrap().stopping);
    advance(2).await;
    assert_eq!(puppet.told().await, Told::Terminate);
    assert_eq!(stage.extend(&puppet.id, 300).await.unwrap_err().code, ErrorCode::Conflict);
}

#[tokio::test(start_paused = true)]
async fn a_process_that_cannot_be_killed_is_reported_after_a_bounded_time() {
    let stage = Stage::new().await;
    let puppet = stage.run(job()).await;
    let task = with_time_passing(stage.stop(&puppet.id)).await.unwrap();
    assert_eq!(task.status, Status::Cancelled);
    assert!(task.reason.unwrap().contains("could not be killed"));
}

#[tokio::test(start_paused = true)]
async fn a_launcher_that_says_nothing_of_the_exit_gives_lost() {
    let stage = Stage::new().await;
    let id = stage.run(job()).await.id;
    let task = stage.wait(&id).await.unwrap().task;
    assert_eq!((task.status, task.exit_code), (Status::Lost, None));
}

#[tokio::test(start_paused = true)]
async fn a_launcher_that_refuses_or_panics_fails_the_task_and_frees_its_slot() {
    let stage = Stage::with(|limits| limits.slots = 1).await;
    for (name, why) in [("refuse", "no such container"), ("panic", "the launcher broke")] {
        let id = stage.start(named(name)).await.unwrap().task.id;
        let task = stage.wait(&id).await.unwrap().task;
        assert_eq!(task.status, Status::Failed);
        assert!(task.reason.as_ref().unwrap().contains(why), "{task:?}");
    }
    assert_eq!(stage.complete(job(), "", 0).await.task.status, Status::Succeeded);
}

#[tokio::test(start_paused = true)]
async fn a_task_actor_that_panics_kills_its_process_and_gives_its_slot_to_the_next() {
    let stage = Stage::with(|limits| limits.slots = 1).await;
    let mut events = stage.subscribe().await.unwrap();
    let mut puppet = stage.run(job()).await;
    let next = stage.start(job().with(|r| r.queue = true)).await.unwrap().task.id;
    stage.signal(&puppet.id, Signal::CONT).await.unwrap();

    assert_eq!(puppet.told().await, Told::Kill);
    let task = events.next_completion().await.unwrap().task;
    assert_eq!((&task.id, task.status), (&puppet.id, Status::Failed));
    assert!(task.reason.unwrap().contains("the test asked for a panic"));
    stage.puppet(&next).await.exit(0);
    assert_eq!(events.next_completion().await.unwrap().task.id, next);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_attached_start_cancels_its_task_and_a_handed_back_one_goes_on() {
    let stage = Stage::new().await;
    let attached = stage.start_attached(job()).await.unwrap();
    let mut puppet = stage.puppet(&attached.started().task.id).await;
    drop(attached);
    assert_eq!(puppet.told().await, Told::Terminate);
    assert_eq!(stage.end(puppet, 0).await.task.status, Status::Cancelled);
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices, []);

    let started = with_time_passing(stage.start(job().with(|r| r.wait_secs = Some(1)))).await.unwrap();
    assert_eq!(started.task.status, Status::Running);
    assert_eq!(stage.end(stage.puppet(&started.task.id).await, 0).await.task.status, Status::Succeeded);
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_lease_stops_its_own_session_unless_it_is_renewed() {
    let stage = Stage::new().await;
    let mut lease = SessionChange::default();
    lease.lease_secs = Some(Some(60));
    stage.change_session("leased", lease).await.unwrap();
    let (mut leased, other) = (stage.run(job_in("leased")).await, stage.run(job()).await);
    advance(50).await;
    stage.change_session("leased", SessionChange::default()).await.unwrap();
    advance(50).await;
    assert!(!stage.task(&leased.id).await.unwrap().stopping);
    advance(11).await;
    assert_eq!(leased.told().await, Told::Terminate);
    assert_eq!(stage.end(leased, 0).await.task.reason.unwrap(), "its session's lease lapsed");
    assert!(!stage.task(&other.id).await.unwrap().stopping);
}

#[tokio::test(start_paused = true)]
async fn a_stop_that_came_before_its_actors_panic_stays_the_cause() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job()).await;
    let id = puppet.id.clone();
    let (stopped, ()) = tokio::join!(stage.stop(&id), async {
        assert_eq!(puppet.told().await, Told::Terminate);
        stage.signal(&id, Signal::CONT).await.unwrap();
    });
    assert_eq!((stopped.unwrap().status, puppet.told().await), (Status::Cancelled, Told::Kill));
}

#[tokio::test]
async fn what_a_hosts_launcher_cannot_do_is_refused_by_name() {
    let stage = Stage::new().await;
    let cases = [
        ("stdin:", job().with(|r| r.stdin = Some(Stdin::text("x")))),
        ("pty:", job().with(|r| r.pty = Some(Pty::default()))),
        ("stderr:", job().with(|r| r.stderr = Some(Stderr::Separate))),
    ];
    for (field, request) in cases {
        let refusal = stage.start(request).await.unwrap_err();
        assert!(refusal.message.starts_with(field) && refusal.message.contains("launcher cannot"), "{refusal}");
    }
}

#[tokio::test]
async fn a_hosts_launcher_gets_the_idle_timeout_and_keep_tail() {
    let stage = Stage::new().await;
    let mut puppet = stage.run(job().with(|r| (r.idle_timeout_secs, r.service) = (Some(1), true))).await;
    assert_eq!(puppet.told().await, Told::Terminate);
    let task = stage.end(puppet, 0).await.task;
    assert_eq!((task.status, task.overflow), (Status::TimedOut, Overflow::KeepTail));
}
