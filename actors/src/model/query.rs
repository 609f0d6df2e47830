use serde::{Deserialize, Serialize};

use super::{Status, Task};

/// Which tasks to list.
///
/// With neither `limit` nor `before`, a list has the 20 latest tasks and every older one that is still running.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ListQuery {
    /// Only this session's tasks.
    pub session: Option<String>,
    /// Only tasks with this status.
    pub status: Option<Status>,
    /// Only tasks with this label: `KEY=VALUE`, or `KEY` for any value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// At most this many, up to 1,000.
    #[cfg_attr(feature = "schema", schemars(range(min = 1, max = 1000)))]
    pub limit: Option<u32>,
    /// Only tasks older than the one with this id: the last of the page before.
    pub before: Option<String>,
    /// Only tasks that have not ended, or whose notice is still in the inbox. A parent's notice covers its children.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub untold: bool,
}

/// A page of tasks.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TaskList {
    /// The tasks, newest first.
    pub tasks: Vec<Task>,
    /// How many match the query, on every page.
    pub total: u64,
    /// How many of those are not on this page.
    pub omitted: u64,
    /// How many tasks are running, in the session if the query names one.
    pub running: u64,
}

/// Which ended tasks to remove. The default is all of them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CleanFilter {
    /// Only this session's tasks.
    pub session: Option<String>,
    /// Only tasks with this status.
    pub status: Option<Status>,
    /// Only tasks that ended at least this long ago.
    pub older_than_secs: Option<u64>,
}
