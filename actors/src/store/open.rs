//! Opening the store, and bringing an older one up to date.

use rusqlite::{Connection, OpenFlags};

use super::sql::Db;
use crate::folder::{Folder, private_file};
use crate::model::{Error, Result};

/// Entry `n` takes a store from version `n` to the next. A released entry never changes.
const MIGRATIONS: [&str; 1] = [include_str!("migrations/001_first.sql")];

/// These can be set only before the first write. A commit writes whole pages, and ours change a few bytes in each, so
/// the pages are small. With `auto_vacuum` the file shrinks when rows are removed.
const NEW_STORE: &str = "PRAGMA page_size = 2048; PRAGMA auto_vacuum = FULL;";

/// With `synchronous = NORMAL` a commit survives any crash of the program. A power cut can take the last few back.
const SETTINGS: &str = "PRAGMA cache_size = -1024; PRAGMA journal_size_limit = 8000000;
    PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 8000;";

/// Which task waits for which. The records say the same, so this is rebuilt at each start and is no part of the format.
const DEPENDENCIES: &str =
    "CREATE TEMP TABLE dependencies (awaited TEXT, task TEXT, PRIMARY KEY (awaited, task)) WITHOUT ROWID";

pub fn for_reading(folder: &Folder) -> Result<Db> {
    let open = || {
        let connection =
            Connection::open_with_flags(folder.store(), OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE)?;
        // The query opens the side files now, while descriptors are to be had.
        connection.execute_batch(
            "PRAGMA query_only = ON; PRAGMA cache_size = -256; PRAGMA temp_store = MEMORY; SELECT 1 FROM admission_off",
        )?;
        connection.set_prepared_statement_cache_capacity(64);
        rusqlite::Result::<Db>::Ok(Db::new(connection, folder.clone()))
    };
    open().map_err(|error| Error::storage(format_args!("open the store {}", folder.store().display()), error))
}

pub fn for_writing(folder: &Folder) -> Result<Db> {
    let path = folder.store();
    let refuse = |why: &dyn std::fmt::Display| {
        let advice = "It was left as it is. Use a program that can read it, or move it away to start with no history";
        Error::storage(format_args!("open the store {}", path.display()), format_args!("{why}. {advice}"))
    };
    // SQLite gives its side files the mode of this one.
    private_file().open(&path).map_err(|error| refuse(&error))?;
    let connection = Connection::open(&path).map_err(|error| refuse(&error))?;
    let version: usize =
        connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(|e| refuse(&e))?;
    let Some(pending) = MIGRATIONS.get(version..) else {
        let known = MIGRATIONS.len();
        return Err(refuse(&format_args!(
            "it has format {version}, from a newer Taskward, and this one knows {known}"
        )));
    };
    migrate(&connection, pending).map_err(|error| refuse(&error))?;
    connection.set_prepared_statement_cache_capacity(128);
    Ok(Db::new(connection, folder.clone()))
}

fn migrate(connection: &Connection, pending: &[&str]) -> rusqlite::Result<()> {
    if pending.len() == MIGRATIONS.len() {
        connection.execute_batch(NEW_STORE)?;
    }
    connection.execute_batch(SETTINGS)?;
    connection.execute_batch(DEPENDENCIES)?;
    if pending.is_empty() {
        return Ok(());
    }
    let transaction = connection.unchecked_transaction()?;
    pending.iter().try_for_each(|migration| transaction.execute_batch(migration))?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len())?;
    transaction.commit()
}
