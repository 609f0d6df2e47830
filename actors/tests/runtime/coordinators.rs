//! Tasks that are the host's own code.

use taskward_actors::api::*;

use crate::fake::{Stage, Told, advance, files_in, job, named};

/// Does what its request's command says.
pub struct Scripted;

#[async_trait]
impl Coordinator for Scripted {
    async fn run(&self, task: &Coordination) -> Conclusion {
        let script = task.request().command.as_ref().unwrap().as_os_str().to_str().unwrap();
        for (key, step) in script.split(' ').enumerate() {
            let done = match step.split_once(':').unwrap() {
                ("start", name) => task.start(&key.to_string(), child(task, name)).await.map(drop),
                ("run", name) => match task.start(&key.to_string(), child(task, name)).await {
                    Ok(child) => task.wait(&child.id).await.map(drop),
                    Err(error) => Err(error),
                },
                ("after", id) => run_after(task, id).await,
                ("hang", _) => std::future::pending().await,
                ("write", bytes) => task.write("file", vec![b'x'; bytes.parse().unwrap()]).await,
                ("name", name) => task.write(name, "").await,
                ("show", line) => task.show_progress(line).await,
                _ => panic!("the script broke"),
            };
            if let Err(error) = done {
                return Conclusion::failed(error.message, "so far");
            }
        }
        Conclusion::succeeded("done")
    }
}

/// Runs a child that can outlive the supervisor, and is queued until the task `id` has succeeded.
async fn run_after(task: &Coordination, id: &str) -> Result<()> {
    let child = task.start("after", script("show:x").with(|request| request.after = vec![id.into()])).await?;
    task.show_progress(&child.id).await?;
    task.wait(&child.id).await.map(drop)
}

fn child(task: &Coordination, name: &str) -> Request {
    named(name).with(|request| request.env = task.request().env.clone())
}

pub fn script(steps: &str) -> Request {
    Request::shell(steps).with(|request| request.launcher = Some("scripted".into()))
}

async fn stage(limits: impl FnOnce(&mut Limits)) -> Stage {
    Stage::of(Supervisor::builder().limits(limits).coordinator("scripted", Scripted)).await
}

#[tokio::test(start_paused = true)]
async fn one_that_waits_for_a_task_needs_no_slot_to_begin_and_none_can_restart() {
    let stage = stage(|limits| limits.slots = 1).await;
    let first = stage.run(job()).await;
    let next = stage.start(job().with(|r| r.queue = true)).await.unwrap().task.id;
    let waiting = stage.start(script("show:x").with(|r| r.after = vec![first.id.to_string()])).await.unwrap().task;
    assert_eq!(waiting.status, Status::Queued);
    stage.end(first, 0).await;
    assert_eq!(stage.wait(&waiting.id).await.unwrap().task.status, Status::Succeeded);
    assert_eq!(stage.status(&next).await, Status::Running);

    let refusal = stage.start(script("show:x").with(|r| r.restart = Some(Restart::default()))).await.unwrap_err();
    assert!(refusal.message.starts_with("restart: "), "{refusal}");
}

pub async fn started(events: &mut Subscription, name: &str) -> Task {
    loop {
        let event = events.next().await.unwrap();
        if let Some(task) = event.task.filter(|task| event.kind == EventKind::TaskStarted && task.name == name) {
            return task;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_leaves_the_only_slot_to_its_children_and_is_told_of_alone() {
    let stage = stage(|limits| limits.session_slots = 1).await;
    let mut events = stage.subscribe().await.unwrap();
    let parent = stage.start(script("run:a run:b")).await.unwrap().task;
    for name in ["a", "b"] {
        let child = started(&mut events, name).await;
        assert_eq!(child.parent.as_ref(), Some(&parent.id));
        assert_eq!(stage.session("default").await.unwrap().running, 1);
        let mut untold = ListQuery::default();
        untold.untold = true;
        assert_eq!(stage.list(untold).await.unwrap().total, 1);
        stage.puppet(&child.id).await.exit(0);
    }
    let mut wait = Wait::default();
    wait.consume = false;
    let result = stage.wait_with(&parent.id, wait).await.unwrap();
    assert_eq!((result.task.status, result.task.exit_code, &*result.output), (Status::Succeeded, Some(0), "done"));
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_stopped_parent_starts_no_more_and_is_final_only_after_its_child() {
    let stage = stage(|_| ()).await;
    let mut events = stage.subscribe().await.unwrap();
    let parent = stage.start(script("run:a run:b")).await.unwrap().task.id;
    let mut child = stage.puppet(&started(&mut events, "a").await.id).await;
    let (stopped, ()) = tokio::join!(stage.stop(&parent), async {
        assert_eq!(child.told().await, Told::Terminate);
        advance(3).await;
        assert_eq!(child.told().await, Told::Kill);
        assert_eq!(stage.status(&parent).await, Status::Running);
        child.exit(0);
    });
    assert_eq!(stopped.unwrap().reason.as_deref(), Some("stopped on request"));
    let all = stage.list(ListQuery::default()).await.unwrap().tasks;
    assert_eq!(all.iter().map(|task| task.status).collect::<Vec<_>>(), [Status::Cancelled; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_that_panics_fails_and_its_children_are_stopped() {
    let stage = stage(|_| ()).await;
    let mut events = stage.subscribe().await.unwrap();
    let parent = stage.start(script("start:a panic:")).await.unwrap().task.id;
    let mut child = stage.puppet(&started(&mut events, "a").await.id).await;
    assert_eq!(child.told().await, Told::Terminate);
    child.exit(0);
    let task = stage.wait(&parent).await.unwrap().task;
    assert_eq!((task.status, task.exit_code), (Status::Failed, Some(1)));
    assert_eq!(task.reason.as_deref(), Some("its coordinator panicked: the script broke"));
}

#[tokio::test(start_paused = true)]
async fn children_follow_their_parents_timeout() {
    let stage = stage(|_| ()).await;
    let mut events = stage.subscribe().await.unwrap();
    let parent = stage.start(script("run:a").with(|r| r.timeout_secs = Some(7))).await.unwrap().task.id;
    let child = started(&mut events, "a").await;
    assert_eq!(child.timeout_secs, 7);
    stage.extend(&parent, 9000).await.unwrap();
    assert_eq!(stage.task(&child.id).await.unwrap().timeout_secs, 9000);
    assert_eq!(stage.signal(&parent, Signal::TERM).await.unwrap_err().code, ErrorCode::Conflict);
}

#[tokio::test(start_paused = true)]
async fn children_share_the_slot_of_the_task_that_asked_for_them() {
    let stage = stage(|limits| limits.session_slots = 1).await;
    let mut events = stage.subscribe().await.unwrap();
    let caller = stage.run(job()).await;
    let request = script("run:a").with(|r| drop(r.env.insert("TASKWARD_TASK_ID".into(), (&*caller.id).into())));
    let parent = stage.start(request).await.unwrap().task.id;
    stage.puppet(&started(&mut events, "a").await.id).await.exit(0);
    assert_eq!(stage.wait(&parent).await.unwrap().task.status, Status::Succeeded);
    assert_eq!(stage.start(job()).await.unwrap_err().code, ErrorCode::SlotsFull);
}

#[tokio::test(start_paused = true)]
async fn tasks_that_take_no_slot_are_bounded_too() {
    let stage = stage(|limits| (limits.slots, limits.queue) = (2, 1)).await;
    for _ in 0..2 {
        stage.start(script("run:a")).await.unwrap();
    }
    assert_eq!(stage.start(script("run:a")).await.unwrap_err().code, ErrorCode::QueueFull);
}

#[tokio::test(start_paused = true)]
async fn a_folder_counts_against_the_budget_and_is_evicted_and_removed_with_the_log() {
    let stage = stage(|limits| limits.session_bytes = Size(1000)).await;
    let end = async |steps| stage.wait(&stage.start(script(steps)).await.unwrap().task.id).await.unwrap().task;
    let used = async || stage.session("default").await.unwrap().log_bytes;
    let first = end("write:900 write:600").await.folder.unwrap();
    assert_eq!((first.bytes, files_in(&first.path), used().await), (600, 1, 600 + 4));

    let second = end("write:700").await;
    assert_eq!((first.path.exists(), used().await), (false, 700 + 4));
    stage.remove(&second.id).await.unwrap();
    assert_eq!((second.folder.unwrap().path.exists(), used().await), (false, 0));

    let third = end("write:1001").await;
    assert!(third.reason.unwrap().contains("(session_bytes)"));
    assert_eq!((files_in(third.folder.unwrap().path), used().await), (0, "so far".len() as u64));
    assert!(end("name:../out").await.reason.unwrap().contains("cannot name a file"));
}

#[tokio::test(start_paused = true)]
async fn each_change_of_progress_is_one_event_and_the_result_keeps_the_last() {
    let stage = stage(|_| ()).await;
    let mut events = stage.subscribe().await.unwrap();
    // Often, as the first progress races the start.
    for _ in 0..30 {
        stage.start(script("show:one show:one show:two")).await.unwrap();
        let mut seen = vec![];
        while seen.len() < 4 {
            let event = events.next().await.unwrap();
            seen.push(format!("{} {}", event.kind, event.task.unwrap().progress.unwrap_or_default()));
        }
        assert_eq!(seen, ["task.started ", "task.progressed one", "task.progressed two", "task.finished two"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_coordinator_is_refused_what_only_a_process_can_have() {
    let stage = stage(|_| ()).await;
    let requests = [
        ("pty", script("show:a").with(|r| r.pty = Some(Pty::default()))),
        ("stderr", script("show:a").with(|r| r.stderr = Some(Stderr::Separate))),
        ("stdin.keep_open", script("show:a").with(|r| r.stdin = Some(Stdin::open()))),
    ];
    for (field, request) in requests {
        assert!(stage.start(request).await.unwrap_err().message.starts_with(&format!("{field}: ")));
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_newest_thousand_lines_of_progress_stay_in_the_store() {
    let stage = stage(|_| {}).await;
    let steps: Vec<String> = (0..1010).map(|step| format!("show:{step}")).collect();
    let id = stage.start(script(&steps.join(" "))).await.unwrap().task.id;
    stage.wait(&id).await.unwrap();
    let mut events = stage.subscribe_after(Some(0), None).await.unwrap();
    assert_eq!(events.next().await.unwrap().kind, EventKind::TaskStarted);
    assert_eq!(events.next().await.unwrap().task.unwrap().progress.unwrap(), "10");
}
