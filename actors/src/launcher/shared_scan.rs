//! Scans of the process table, each shared by all who asked before it began.
//!
//! A scan takes time in proportion to all processes. With one for each task, stopping many would take quadratic time.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::OnceCell;

use crate::job::{blocking, persist};
use crate::os::process_table::ProcessTable;

#[derive(Default)]
struct Scan {
    needs_task_ids: AtomicBool,
    table: OnceCell<Arc<ProcessTable>>,
}

/// The scan that has not begun yet, and so can still be joined.
static NEXT: Mutex<Option<Arc<Scan>>> = Mutex::new(None);
/// Held during a scan. Those who ask meanwhile gather for the next.
static RUNNING: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

/// A table that was read wholly after this call.
pub async fn process_table() -> Arc<ProcessTable> {
    join_next_scan(false).await
}

/// Like [`process_table`], and it also knows which task's id each process carries.
pub async fn process_table_with_task_ids() -> Arc<ProcessTable> {
    join_next_scan(true).await
}

async fn join_next_scan(needs_task_ids: bool) -> Arc<ProcessTable> {
    let next = || NEXT.lock().unwrap_or_else(PoisonError::into_inner);
    let scan = {
        let mut next = next();
        let scan = next.get_or_insert_default();
        scan.needs_task_ids.fetch_or(needs_task_ids, Ordering::Relaxed);
        scan.clone()
    };
    let run = || async {
        let _running = RUNNING.lock().await;
        next().take_if(|next| Arc::ptr_eq(next, &scan));
        let needs_task_ids = scan.needs_task_ids.load(Ordering::Relaxed);
        Arc::new(persist("read the process table", || blocking(move || read(needs_task_ids))).await)
    };
    // Boxed, as it is large and only one of the callers runs it.
    scan.table.get_or_init(|| Box::pin(run())).await.clone()
}

fn read(needs_task_ids: bool) -> io::Result<ProcessTable> {
    if needs_task_ids { ProcessTable::read_with_task_ids() } else { ProcessTable::read() }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    #[tokio::test]
    async fn a_thousand_callers_share_a_few_scans_and_a_later_one_gets_a_newer_table() {
        let mut tables = join_all((0..1000).map(|_| process_table())).await;
        tables.dedup_by(|a, b| Arc::ptr_eq(a, b));
        assert!(tables.len() < 50, "{} scans", tables.len());

        let mut child = std::process::Command::new("true").spawn().unwrap();
        assert!(process_table().await.get(child.id().cast_signed()).is_some());
        child.wait().unwrap();
    }
}
