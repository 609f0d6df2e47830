use std::fs;
use std::path::Path;

use taskward_actors::api::*;

use crate::fake::*;

async fn stage_in(folder: &Path) -> Stage {
    Stage::of(Supervisor::builder().folder(folder)).await
}

#[tokio::test(start_paused = true)]
async fn results_notices_limits_and_budgets_outlive_the_supervisor_and_a_move_of_its_folder() {
    let scratch = tempfile::tempdir().unwrap();
    let (before, after) = (scratch.path().join("before"), scratch.path().join("after"));
    let stage = stage_in(&before).await;
    let mut change = SessionChange::default();
    change.slots = Some(Some(3));
    stage.change_session("default", change).await.unwrap();
    let mut result = stage.complete(job(), "kept\n", 3).await;
    stage.shutdown().await;

    fs::rename(before, &after).unwrap();
    let stage = stage_in(&after).await;
    let session = stage.session("default").await.unwrap();
    assert_eq!((session.slots, session.log_bytes), (3, 5));
    assert_eq!(stage.inbox("default").peek().await.unwrap().notices.len(), 1);
    result.task.log_path = after.join("logs").join(format!("{}.log", result.task.id));
    assert_eq!(stage.wait(&result.task.id).await.unwrap(), result);
    assert_eq!(stage.output(&result.task.id, View::tail()).await.unwrap().text, "kept\n");
}

#[tokio::test]
async fn a_store_that_is_newer_or_unreadable_is_reported_and_left_as_it_is() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store.db");
    stage_in(folder.path()).await.shutdown().await;
    rusqlite::Connection::open(&store).unwrap().pragma_update(None, "user_version", 99).unwrap();

    for (contents, why) in [(fs::read(&store).unwrap(), "newer Taskward"), (vec![b'?'; 8192], "not a database")] {
        fs::write(&store, &contents).unwrap();
        let error = Supervisor::builder().folder(folder.path()).build().await.unwrap_err();
        assert!(error.code == ErrorCode::Storage && error.message.contains(why), "{error}");
        assert!(fs::read(&store).unwrap() == contents);
    }
}

#[tokio::test(start_paused = true)]
async fn while_the_store_refuses_writes_stops_work_no_result_is_shown_and_nothing_is_lost() {
    let folder = tempfile::tempdir().unwrap();
    let stage = Stage::of(Supervisor::builder().folder(folder.path()).limits(|limits| limits.slots = 1)).await;
    let mut puppet = stage.run(job()).await;
    let (id, queued) = (puppet.id.clone(), stage.start(job().with(|r| r.queue = true)).await.unwrap().task.id);
    let store = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    let refuse =
        |on| format!("CREATE TRIGGER no_{on} BEFORE {on} ON tasks BEGIN SELECT RAISE(ABORT, 'disk full'); END;");
    store.execute_batch(&(refuse("insert") + &refuse("update"))).unwrap();

    assert_eq!(stage.start(job().with(|r| r.queue = true)).await.unwrap_err().code, ErrorCode::Storage);
    let (stopped, ()) = tokio::join!(stage.stop(&id), async {
        assert_eq!(puppet.told().await, Told::Terminate);
        puppet.exit(0);
    });
    assert!(stopped.unwrap_err().message.contains("has ended, but stays unfinished"));
    assert_eq!(stage.status(&id).await, Status::Running);
    store.execute_batch("DROP TRIGGER no_insert; DROP TRIGGER no_update").unwrap();
    with_time_passing(stage.puppet(&queued)).await.exit(0);
    assert_eq!(stage.status(&id).await, Status::Cancelled);
    assert_eq!(files_in(folder.path().join("logs")), 2);
}

#[tokio::test(start_paused = true)]
async fn a_list_has_the_latest_twenty_and_every_running_task_and_pages_without_gaps() {
    let stage = Stage::new().await;
    let running = stage.run(job()).await;
    let mut ids = vec![running.id.clone()];
    for number in 0..30 {
        ids.push(stage.complete(job(), "", number % 2).await.task.id);
    }
    ids.reverse();
    let ids_of = |list: &TaskList| list.tasks.iter().map(|task| task.id.clone()).collect::<Vec<_>>();
    let list = stage.list(ListQuery::default()).await.unwrap();
    assert_eq!((list.total, list.omitted, list.running), (31, 10, 1));
    assert_eq!(ids_of(&list), [&ids[..20], &ids[30..]].concat());

    let (mut query, mut paged) = (ListQuery::default(), Vec::new());
    query.limit = Some(7);
    while paged.len() < 31 {
        paged.extend(ids_of(&stage.list(query.clone()).await.unwrap()));
        query.before = paged.last().map(ToString::to_string);
    }
    assert_eq!(paged, ids);
    (query.before, query.status) = (None, Some(Status::Failed));
    assert_eq!(stage.list(query).await.unwrap().total, 15);
}

#[tokio::test(start_paused = true)]
async fn a_task_is_found_by_id_by_unique_prefix_and_by_its_newest_name_in_its_session() {
    let stage = Stage::new().await;
    let mut ids = Vec::new();
    for _ in 0..17 {
        ids.push(stage.complete(named("build"), "", 0).await.task.id);
    }
    assert_eq!(stage.find("build", "default").await.unwrap().id, ids[16]);
    assert_eq!(stage.find(&ids[3][..10], "other").await.unwrap().id, ids[3]);
    for unknown in ["build", "", "%"] {
        assert_eq!(stage.find(unknown, "other").await.unwrap_err().code, ErrorCode::UnknownTask);
    }
    // Seventeen ids cannot all begin with a different digit.
    let shared = ids.iter().map(|id| &id[..1]).find(|digit| ids.iter().filter(|id| id.starts_with(digit)).count() > 1);
    assert!(stage.task(shared.unwrap()).await.unwrap_err().message.contains("several"));
}

#[tokio::test]
async fn a_busy_supervisor_moves_its_commits_into_the_stores_own_file_as_it_goes() {
    let folder = tempfile::tempdir().unwrap();
    let stage = stage_in(folder.path()).await;
    let size = || fs::metadata(folder.path().join("store.db")).unwrap().len();
    let empty = size();
    for _ in 0..100 {
        stage.complete(job(), "", 0).await;
    }
    let grown = async {
        while size() < empty + 100 * 1024 {
            tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), grown).await.expect("a checkpoint");
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_makes_no_store_in_place_of_one_that_was_moved_away() {
    let folder = tempfile::tempdir().unwrap();
    let (stage, store) = (stage_in(folder.path()).await, folder.path().join("store.db"));
    fs::rename(&store, folder.path().join("moved.db")).unwrap();
    for _ in 0..100 {
        stage.complete(job(), "", 0).await;
    }
    stage.shutdown().await;
    assert!(!store.exists());
}

#[tokio::test(start_paused = true)]
async fn a_launch_that_the_store_refused_is_told_once_it_takes_writes_again() {
    let folder = tempfile::tempdir().unwrap();
    let stage = stage_in(folder.path()).await;
    let mut events = stage.subscribe().await.unwrap();
    let store = rusqlite::Connection::open(folder.path().join("store.db")).unwrap();
    store
        .execute_batch("CREATE TRIGGER refuse BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END")
        .unwrap();
    let puppet = stage.run(job()).await;
    stage.extend(&puppet.id, 77).await.unwrap();
    store.execute_batch("DROP TRIGGER refuse").unwrap();

    assert_eq!(with_time_passing(events.next()).await.unwrap().kind, EventKind::TaskStarted);
    let timeout = store.query_row("SELECT record ->> '$.task.timeout_secs' FROM tasks", [], |row| row.get(0));
    assert_eq!(timeout, Ok(77));
    stage.end(puppet, 0).await;
    assert_eq!(events.next().await.unwrap().kind, EventKind::TaskFinished);
}
