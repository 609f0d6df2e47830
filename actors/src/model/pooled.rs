//! A task that runs on another node, as its submitter keeps it.

use serde::{Deserialize, Serialize};

use super::{Error, Result, Task};

const MAX_NAME_BYTES: usize = 64;

/// How far the exchange with its node has got. A stored format.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Relay {
    /// Whether its request is known to have reached the queue.
    pub sent: bool,
    /// The `seq`, on its node, of the last event that was told here.
    pub last_event: u64,
}

impl Relay {
    pub fn is_unused(&self) -> bool {
        *self == Self::default()
    }
}

/// Checks the name of a pool or a node, which becomes one word of a subject.
pub fn check_name(field: &str, name: &str) -> Result<()> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_');
    if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.bytes().all(is_plain) {
        return Err(Error::invalid(format!(
            "{field}: a name has 1 to {MAX_NAME_BYTES} ASCII letters, digits, - and _"
        )));
    }
    Ok(())
}

impl Task {
    /// Whether it is unfinished, and in a pool's hands.
    pub(crate) fn is_on_pool(&self) -> bool {
        self.pool.is_some() && !self.status.is_final()
    }

    /// The node's copy of this task, with the submitter's own id, names and labels.
    pub(crate) fn merged(self, theirs: Self) -> Self {
        let Self {
            id,
            session,
            name,
            description,
            command,
            masked_command,
            reused_by,
            created_at,
            labels,
            pool,
            node,
            after,
            ..
        } = self;
        Self {
            id,
            session,
            name,
            description,
            command,
            masked_command,
            reused_by,
            created_at,
            labels,
            pool,
            node,
            after,
            // These are read when they are asked for, and never kept.
            ports: vec![],
            usage: theirs.usage.filter(|usage| usage.processes.is_none()).or(self.usage),
            blocked_by: None,
            stopping: false,
            unreachable: false,
            ..theirs
        }
    }

    /// Like [`Task::merged`], except that it neither ends the task nor takes it back to the queue.
    pub(crate) fn running_as(self, theirs: Self) -> Self {
        if theirs.status.is_final() || theirs.status < self.status { self } else { self.merged(theirs) }
    }
}
