//! What one check has found.

use anstyle::{AnsiColor, Style};
use serde::Serialize;

use crate::cli::render::plain;

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Ok,
    /// It is not set up, and need not be.
    Unused,
    /// It works, though not fully.
    Warning,
    Problem,
}

#[derive(Serialize)]
pub struct Finding {
    pub state: State,
    detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    fix: Option<String>,
    /// For a host: whether a task's end starts a turn of its idle agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    wakes: Option<bool>,
}

impl Finding {
    pub fn new(state: State, detail: impl Into<String>) -> Self {
        Self { state, detail: detail.into(), fix: None, wakes: None }
    }

    pub fn fix(self, fix: impl Into<String>) -> Self {
        Self { fix: Some(fix.into()), ..self }
    }

    pub fn wakes(self, wakes: Option<bool>) -> Self {
        Self { wakes, ..self }
    }

    pub fn lines(&self, name: &str) -> String {
        let (word, style) = match self.state {
            State::Ok => ("ok", AnsiColor::Green.on_default()),
            State::Unused => ("unused", Style::new().dimmed()),
            State::Warning => ("warning", AnsiColor::Yellow.on_default()),
            State::Problem => ("problem", AnsiColor::Red.on_default()),
        };
        let fix = self.fix.as_deref().map(|fix| format!("{:24}fix: {}\n", "", plain(fix))).unwrap_or_default();
        format!("{name:15}{style}{word:9}{style:#}{}\n{fix}", plain(&self.detail))
    }
}
