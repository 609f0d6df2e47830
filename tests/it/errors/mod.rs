//! What a result and its notice say of why a task failed.

mod notice;
mod pipelines;
mod terminal;
mod tools;

use serde_json::{Value, json};

use crate::support::Home;

const MOST_NOTICE_CHARS: usize = 5000;

/// A task that has ended.
struct Ended {
    result: Value,
    notice: String,
}

impl Ended {
    #[track_caller]
    fn of(home: &Home, flags: &[&str], line: &str) -> Self {
        Self::wait(home, &home.start_with(flags, line))
    }

    #[track_caller]
    fn wait(home: &Home, task: &str) -> Self {
        let (result, notice) = (home.http().result(task), home.run(&["inbox"]).ok());
        assert!(notice.contains(task) && notice.chars().count() <= MOST_NOTICE_CHARS, "{notice}");
        Self { result, notice }
    }

    /// As the notice has it, escaped.
    #[track_caller]
    fn element(&self, tag: &str) -> &str {
        let found = self.notice.split_once(&format!("<{tag}>")).and_then(|(_, rest)| rest.split_once('<'));
        found.unwrap_or_else(|| panic!("no <{tag}> in {}", self.notice)).0
    }

    fn errors(&self) -> Value {
        self.result.get("errors").cloned().unwrap_or(json!([]))
    }
}
