//! The sockets that listen. Where that takes a scan, all who ask at the same time share one.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use crate::job::blocking;
use crate::os::listeners::{self, Listener};

/// Another process's descriptors can be on a file system that hangs.
const LONGEST_SCAN: Duration = Duration::from_secs(2);

/// When the last scan began, and what it found.
static LATEST: Mutex<Option<(Instant, Vec<Listener>)>> = Mutex::const_new(None);

/// As of this call. None, if they cannot be listed.
pub async fn listening() -> Vec<Listener> {
    match listeners::from_kernel() {
        Some(all) => all,
        None => Box::pin(tokio::time::timeout(LONGEST_SCAN, share_scan())).await.unwrap_or_default(),
    }
}

async fn share_scan() -> Vec<Listener> {
    let asked = Instant::now();
    let mut latest = LATEST.lock().await;
    if let Some((_, found)) = latest.as_ref().filter(|(began, _)| *began > asked) {
        return found.clone();
    }
    // The lock goes with the scan, so that one that hangs is not followed by more.
    blocking(move || latest.insert((Instant::now(), listeners::scan().unwrap_or_default())).1.clone()).await
}
