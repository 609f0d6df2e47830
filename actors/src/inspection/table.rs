//! A recent reading of the process table, which all who only look at processes share.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use crate::job::blocking;
use crate::os::backend::has_subreaper;
use crate::os::process_table::ProcessTable;

struct Reading {
    table: Arc<ProcessTable>,
    began: Instant,
    took: Duration,
}

/// Callers that come this close together share a reading.
const SAME_MOMENT: Duration = Duration::from_millis(2);
/// After a reading that took longer than this, the next waits twice as long, so that scans never fill a processor.
const SLOW: Duration = Duration::from_millis(50);

static LATEST: Mutex<Option<Reading>> = Mutex::new(None);
static SCANNING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

fn latest_if(is_good: impl FnOnce(&Reading) -> bool) -> Option<Arc<ProcessTable>> {
    let latest = LATEST.lock().unwrap_or_else(PoisonError::into_inner);
    latest.as_ref().filter(|&reading| is_good(reading)).map(|reading| reading.table.clone())
}

/// A table as of this call. On a machine with thousands of processes it may be a little older.
pub async fn current() -> Arc<ProcessTable> {
    let asked = Instant::now();
    let scanning = SCANNING.lock().await;
    let is_recent =
        |Reading { began, took, .. }: &Reading| asked < *began + if *took > SLOW { *took * 3 } else { SAME_MOMENT };
    if let Some(table) = latest_if(is_recent) {
        return table;
    }
    // The scan is kept even if this caller gives up.
    let scan = move || {
        let (_scanning, began) = (scanning, Instant::now());
        let table = if has_subreaper() { ProcessTable::read() } else { ProcessTable::read_with_task_ids() };
        let table = Arc::new(table.unwrap_or_default());
        let reading = Reading { table: table.clone(), began, took: began.elapsed() };
        *LATEST.lock().unwrap_or_else(PoisonError::into_inner) = Some(reading);
        table
    };
    blocking(scan).await
}

/// Like [`current`], but if that takes longer than `limit`, the last table that was read.
pub async fn within(limit: Duration) -> Option<Arc<ProcessTable>> {
    tokio::time::timeout(limit, current()).await.ok().or_else(|| latest_if(|_| true))
}
