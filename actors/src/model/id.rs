use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

/// A task's id: 12 random hexadecimal digits.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct TaskId(String);

impl TaskId {
    pub(crate) fn random() -> Self {
        Self(random_token()[..12].to_owned())
    }

    pub(crate) fn stored(id: String) -> Self {
        Self(id)
    }
}

impl Deref for TaskId {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// 32 hexadecimal digits from the system's secure random source.
pub fn random_token() -> String {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).expect("the system has a random source");
    format!("{:032x}", u128::from_ne_bytes(bytes))
}

/// Whether this has the form of a whole id, and not that of a prefix or of most names.
pub fn is_task_id(reference: &str) -> bool {
    reference.len() == 12 && reference.bytes().all(|byte| byte.is_ascii_hexdigit())
}
