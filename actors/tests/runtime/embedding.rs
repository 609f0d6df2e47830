//! What a host can rely on, with real processes and the direct launcher.

use std::os::fd::OwnedFd;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use taskward_actors::api::*;
use taskward_actors::os::process::open_pid;

/// Starts a command that ignores SIGTERM and has a child. Returns handles on both, once they run.
async fn start_stubborn(supervisor: &Supervisor) -> (Task, [OwnedFd; 2]) {
    let request = Request::shell("trap '' TERM; sleep 600 & echo $!; wait").with(|r| r.grace_secs = Some(0));
    let task = supervisor.start(request).await.unwrap().task;
    let line = supervisor.follow_log(&task.id, 0).await.unwrap().next().await.unwrap().unwrap();
    let child = std::str::from_utf8(&line).unwrap().trim().parse().unwrap();
    let handles = [task.pid.unwrap().cast_signed(), child].map(|pid| open_pid(pid).unwrap());
    (task, handles)
}

fn are_gone(handles: &[OwnedFd], within: PollTimeout) -> bool {
    use std::os::fd::AsFd;
    handles.iter().all(|handle| poll(&mut [PollFd::new(handle.as_fd(), PollFlags::POLLIN)], within) == Ok(1))
}

const HANG: u16 = 60_000;

#[tokio::test]
async fn a_shutdown_stops_the_tasks_removes_a_temporary_folder_and_can_be_repeated() {
    let supervisor = Supervisor::builder().build().await.unwrap();
    let (task, handles) = start_stubborn(&supervisor).await;
    let mut events = supervisor.subscribe().await.unwrap();
    tokio::join!(supervisor.shutdown(), supervisor.shutdown());

    assert!(are_gone(&handles, PollTimeout::ZERO));
    assert!(!task.log_path.parent().unwrap().parent().unwrap().exists());
    assert_eq!(events.next_completion().await.unwrap().task.status, Status::Cancelled);
    supervisor.shutdown().await;
    assert_eq!(supervisor.start(Request::shell("true")).await.unwrap_err().code, ErrorCode::Closed);
    // Actors and timers are the runtime's tasks, and those that were told to end need a turn to do so.
    let all_ended = async {
        while tokio::runtime::Handle::current().metrics().num_alive_tasks() > 0 {
            tokio::task::yield_now().await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_millis(HANG.into()), all_ended).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn dropping_the_last_handle_stops_the_tasks() {
    let supervisor = Supervisor::builder().build().await.unwrap();
    let (task, handles) = start_stubborn(&supervisor).await;
    let (last, mut events) = (supervisor.clone(), supervisor.subscribe().await.unwrap());
    drop(supervisor);
    assert!(!last.task(&task.id).await.unwrap().stopping);
    drop(last);
    assert_eq!(events.next_completion().await.unwrap().task.status, Status::Cancelled);
    assert!(are_gone(&handles, PollTimeout::ZERO));
}

#[test]
fn a_runtime_that_ends_with_no_shutdown_still_leaves_no_process() {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let supervisor = runtime.block_on(Supervisor::builder().build()).unwrap();
    let (_, handles) = runtime.block_on(start_stubborn(&supervisor));
    drop(runtime);
    assert!(are_gone(&handles, HANG.into()));
}

#[tokio::test]
async fn two_supervisors_share_a_process_but_never_a_folder() {
    let folder = tempfile::tempdir().unwrap();
    let build = || Supervisor::builder().folder(folder.path()).build();
    let (first, second) = (build().await.unwrap(), Supervisor::builder().build().await.unwrap());
    assert_eq!(build().await.unwrap_err().code, ErrorCode::Conflict);

    let ((stopped, _), (kept, handles)) = (start_stubborn(&first).await, start_stubborn(&second).await);
    assert_eq!(second.task(&stopped.id).await.unwrap_err().code, ErrorCode::UnknownTask);
    first.shutdown_with(Shutdown::CloseSessions).await;
    assert!(!stopped.log_path.exists() && !are_gone(&handles[..1], PollTimeout::ZERO));
    assert_eq!(second.stop(&kept.id).await.unwrap().signal, Some(Signal::KILL));

    let reopened = build().await.unwrap();
    assert!(reopened.task(&stopped.id).await.unwrap().log_evicted);
    assert_eq!(reopened.inbox("default").peek().await.unwrap().notices, []);
}

#[tokio::test]
async fn without_the_keeper_survive_and_the_keeper_are_refused_by_name() {
    let supervisor = Supervisor::builder().build().await.unwrap();
    let refusal = supervisor.start(Request::shell("true").with(|r| r.survive = Some(true))).await.unwrap_err();
    assert!(refusal.message.starts_with("survive:"), "{refusal}");
    let refusal =
        supervisor.start(Request::shell("true").with(|r| r.launcher = Some("keeper".into()))).await.unwrap_err();
    assert!(refusal.message.contains("use_keeper"), "{refusal}");
    supervisor.shutdown().await;
}
