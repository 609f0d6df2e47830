//! Reading what a task's processes do, off the actors' threads and at a bounded cost for all tasks together.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_all;
use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, sleep_until, timeout};

use crate::job::{blocking, persist};
use crate::model::ProcessId;
use crate::os::activity::{Activity, InputSource, Sessions};
use crate::os::descriptors::Pressure;
use crate::os::{process, watch};

/// After a scan comes a pause this many times as long, so that scans take a small share of one processor.
const PAUSE_PER_SCAN: u32 = 50;
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// A read of `/proc` can hang with the process that it is about. After this it no longer holds up other tasks.
const TURN: Duration = Duration::from_secs(1);
/// Each takes a descriptor.
const MOST_WATCHED_EXITS: usize = 4;

struct Scan {
    began: Instant,
    next_allowed: Instant,
    sessions: Arc<Sessions>,
}

static LAST_SCAN: Mutex<Option<Scan>> = Mutex::const_new(None);
static TURNS: Semaphore = Semaphore::const_new(2);

/// The processes in the command's session, from a scan that began after this call. All who wait for one share it.
pub async fn members(command: ProcessId) -> Vec<i32> {
    let asked = Instant::now();
    let mut last = LAST_SCAN.lock().await;
    if let Some(scan) = &*last {
        if scan.began > asked {
            return scan.sessions.members(command.pid);
        }
        sleep_until(scan.next_allowed.min(asked + LONGEST_PAUSE)).await;
    }
    let began = Instant::now();
    let sessions = Arc::new(persist("list the sessions", || blocking(Sessions::read)).await);
    let next_allowed = Instant::now() + LONGEST_PAUSE.min(began.elapsed() * PAUSE_PER_SCAN);
    last.insert(Scan { began, next_allowed, sessions }).sessions.members(command.pid)
}

/// `None` if no descriptors can be spared for it.
pub async fn sample(command: ProcessId, members: Vec<i32>, source: InputSource) -> Option<Activity> {
    let turn = TURNS.acquire().await;
    let read = move || (Pressure::now() < Pressure::Critical).then(|| Activity::read(command, &members, source));
    let mut read = std::pin::pin!(blocking(read));
    if let Ok(activity) = timeout(TURN, &mut read).await {
        return activity;
    }
    drop(turn);
    read.await
}

/// Returns once one of these processes has exited. Never, if there is none or descriptors are scarce.
pub async fn any_exit(processes: &[ProcessId]) {
    let mut handles = Vec::new();
    for &id in processes.iter().take(MOST_WATCHED_EXITS) {
        match process::open(id) {
            Ok(None) => return,
            Ok(Some(handle)) if Pressure::at(&handle) == Pressure::Low => handles.extend(watch::for_reading(handle)),
            _ => {}
        }
    }
    if handles.is_empty() {
        std::future::pending::<()>().await;
    }
    let _ = select_all(handles.iter().map(|handle| Box::pin(handle.readable()))).await;
}
