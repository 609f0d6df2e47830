//! The connection, and how our types go into and come out of it.

use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Result, Row, ToSql};
use serde::Serialize;
use serde::de::{DeserializeOwned, IntoDeserializer};

use crate::folder::Folder;
use crate::model::{Status, TaskId, Timestamp};

pub struct Db {
    connection: Connection,
    pub(super) folder: Folder,
}

impl Db {
    pub(super) fn new(connection: Connection, folder: Folder) -> Self {
        Self { connection, folder }
    }

    pub(super) fn connection(&self) -> &Connection {
        &self.connection
    }

    /// Not rusqlite's own transaction, which parses its statements again each time.
    pub(super) fn begin(&self, statement: &str) -> Result<RollbackGuard<'_>> {
        self.connection.prepare_cached(statement)?.execute([])?;
        Ok(RollbackGuard(&self.connection))
    }

    pub(super) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnOnce(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        self.connection.prepare_cached(sql)?.query_row(params, read).optional()
    }

    pub(super) fn all<T>(&self, sql: &str, params: impl Params, read: impl FnMut(&Row) -> Result<T>) -> Result<Vec<T>> {
        self.connection.prepare_cached(sql)?.query_map(params, read)?.collect()
    }

    /// The first column of the first row, if there is one and it is not null.
    pub(super) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        Ok(self.one(sql, params, |row| row.get(0))?.flatten())
    }
}

/// Rolls its transaction back, unless it was committed.
pub struct RollbackGuard<'a>(&'a Connection);

impl RollbackGuard<'_> {
    pub fn commit(self) -> Result<()> {
        self.0.prepare_cached("COMMIT")?.execute([]).map(drop)
    }
}

impl Drop for RollbackGuard<'_> {
    fn drop(&mut self) {
        if !self.0.is_autocommit() {
            let _ = self.0.execute_batch("ROLLBACK");
        }
    }
}

/// The conditions of a query. Leaving an unused one out, in place of `?1 IS NULL OR …`, lets SQLite use an index.
#[derive(Default)]
pub struct Filter<'a> {
    conditions: String,
    values: Vec<&'a dyn ToSql>,
}

impl<'a> Filter<'a> {
    pub fn and(mut self, condition: &str) -> Self {
        self.conditions = format!("{} AND {condition}", self.conditions);
        self
    }

    /// Adds a condition with one `?`, if there is a value for it.
    pub fn and_some(mut self, condition: &str, value: Option<&'a impl ToSql>) -> Self {
        let Some(value) = value else { return self };
        self.values.push(value);
        self.and(condition)
    }

    /// Adds a condition with one `?` for each value.
    pub fn and_with<const N: usize>(mut self, condition: &str, values: [&'a dyn ToSql; N]) -> Self {
        self.values.extend(values);
        self.and(condition)
    }

    pub fn sql(&self) -> String {
        format!("WHERE TRUE{}", self.conditions)
    }

    pub fn values(&self) -> &[&'a dyn ToSql] {
        &self.values
    }
}

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, column: Assign) -> Result<()> {
        serde_json::to_string(&self.0)?.to_sql(column)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(FromSqlError::other)
    }
}

pub fn json<T: DeserializeOwned>(row: &Row, column: usize) -> Result<T> {
    Ok(row.get::<_, Json<T>>(column)?.0)
}

impl ToSql for TaskId {
    fn to_sql(&self, column: Assign) -> Result<()> {
        (**self).to_sql(column)
    }
}

impl FromSql for TaskId {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        String::column_result(value).map(Self::stored)
    }
}

impl ToSql for Status {
    fn to_sql(&self, column: Assign) -> Result<()> {
        self.to_string().to_sql(column)
    }
}

impl FromSql for Status {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        let parsed: Result<Self, serde::de::value::Error> =
            serde::Deserialize::deserialize(value.as_str()?.into_deserializer());
        parsed.map_err(FromSqlError::other)
    }
}

impl ToSql for Timestamp {
    fn to_sql(&self, column: Assign) -> Result<()> {
        self.as_millis().to_sql(column)
    }
}

impl FromSql for Timestamp {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        u64::column_result(value).map(Self::from_millis)
    }
}
