//! Making a long history quickly, by copying the rows of one real task in the store.

use anyhow::{Result, ensure};
use rusqlite::Connection;
use serde_json::json;

use crate::daemon::Daemon;
use crate::http::id_of;

/// A daemon whose session `default` has `count` finished tasks, each with its request, events and unread notice.
pub fn daemon_with(count: usize) -> Result<Daemon> {
    let daemon = Daemon::start("")?;
    // The command line sends its environment, which is most of a real record.
    daemon.cli(&["run", "--", "true"])?;
    let original = daemon.connect()?.get_json("/v1/tasks")?["tasks"][0].take();
    daemon.connect()?.post(&format!("/v1/tasks/{}/wait", id_of(&original)?), json!({"consume": false}))?;
    daemon.cli(&["shutdown"])?;

    let store = Connection::open(daemon.store_path())?;
    let events: u64 = store.query_row("SELECT max(seq) FROM events", [], |row| row.get(0))?;
    store.execute_batch(&format!(
        "PRAGMA synchronous = OFF; BEGIN;
         CREATE TEMP TABLE copies AS WITH RECURSIVE numbers(n) AS
             (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n + 1 < {count}) SELECT n FROM numbers"
    ))?;
    let tables: [(&str, &[(&str, u64)]); 4] = [
        ("tasks", &[("seq", 1)]),
        ("requests", &[("task", 1)]),
        ("events", &[("seq", events), ("task", 1)]),
        ("inbox", &[("event", events)]),
    ];
    for (table, keys) in tables {
        copy_rows(&store, table, keys, id_of(&original)?)?;
    }
    store.execute_batch("COMMIT")?;
    drop(store);

    daemon.cli(&["admission"])?;
    let total = daemon.connect()?.get_json("/v1/tasks?untold=true&limit=1")?["total"].take();
    ensure!(total == count, "the store has {total} tasks with unread notices, not {count}");
    Ok(daemon)
}

/// Each copy gets a new id wherever the old one appears, and each of the `keys` grows by its step.
fn copy_rows(store: &Connection, table: &str, keys: &[(&str, u64)], id: &str) -> Result<()> {
    let mut columns = store.prepare("SELECT name, type FROM pragma_table_info(?)")?;
    let values = columns.query_map([table], |row| {
        let (name, kind): (String, String) = (row.get(0)?, row.get(1)?);
        Ok(match keys.iter().find(|(key, _)| *key == name) {
            Some((_, step)) => format!("{name} + n * {step}"),
            None if name == "idempotency_key" => format!("{name} || n"),
            // Multiplying scatters the ids over their index, as random ones are.
            None if kind == "TEXT" => format!("replace({name}, '{id}', printf('%012x', n * 25214903917 % (1 << 48)))"),
            None => name,
        })
    })?;
    let values = values.collect::<Result<Vec<_>, _>>()?.join(", ");
    Ok(store.execute_batch(&format!(
        "CREATE TEMP TABLE original AS SELECT * FROM {table};
         INSERT INTO {table} SELECT {values} FROM copies CROSS JOIN original;
         DROP TABLE original"
    ))?)
}
