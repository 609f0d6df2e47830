use std::collections::HashSet;
use std::env::{self, VarError};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use taskward::Task;
use taskward_actors::model::{DEFAULT_SESSION, check_session_name};

use super::output;
use crate::client::Client;
use crate::home::Home;

/// Whom a verb acts for, and how they want their answer.
pub struct Caller {
    pub client: Client,
    pub session: String,
    pub json: bool,
}

impl Caller {
    pub fn new(session: Option<String>, json: bool) -> Result<Self> {
        let session = session.map_or_else(session_of_environment, Ok)?;
        check_session_name(&session)?;
        Ok(Self { client: Client::new(Home::locate()?), session, json })
    }

    /// The session to filter by.
    pub fn scope(&self, all_sessions: bool) -> Option<String> {
        (!all_sessions).then(|| self.session.clone())
    }

    pub fn find(&self, reference: &str) -> Result<Task> {
        Ok(self.client.find(reference, &self.session)?)
    }

    /// Each task once, in the order given. Finding all before acting on any lets a typo change nothing.
    pub fn find_all(&self, references: &[String]) -> Result<Vec<Task>> {
        let mut tasks = references.iter().map(|reference| self.find(reference)).collect::<Result<Vec<_>>>()?;
        let mut seen = HashSet::new();
        tasks.retain(|task| seen.insert(task.id.clone()));
        Ok(tasks)
    }

    /// Prints `data` as JSON, or else the lines that `text` makes of it.
    pub fn show<T: Serialize>(&self, data: &T, text: impl FnOnce(&T) -> String) -> Result<()> {
        let written = if self.json {
            output::bytes(format!("{}\n", serde_json::to_string(data)?).as_bytes())
        } else {
            output::lines(&text(data))
        };
        written.context("cannot write the output")
    }
}

fn session_of_environment() -> Result<String> {
    for name in ["TASKWARD_SESSION", "CLAUDE_CODE_SESSION_ID"] {
        match env::var(name) {
            Ok(session) if !session.is_empty() => {
                check_session_name(&session).context(name)?;
                return Ok(session);
            }
            Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8; change it, or pass --session"),
            _ => {}
        }
    }
    Ok(DEFAULT_SESSION.to_owned())
}
