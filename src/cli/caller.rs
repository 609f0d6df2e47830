use std::collections::HashSet;
use std::env::{self, VarError};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use taskward::Task;
use taskward_actors::shared::{DEFAULT_SESSION, check_session_name};

use super::output;
use crate::client::Client;
use crate::conversation;
use crate::home::Home;

/// Whom a verb acts for, and how they want their answer.
pub struct Caller {
    pub client: Client,
    pub session: String,
    pub json: bool,
}

impl Caller {
    pub fn new(session: Option<String>, json: bool) -> Result<Self> {
        let home = Home::locate()?;
        let session = named_session(session)?.or_else(|| Some(conversation::current(&home)?.session));
        let session = session.unwrap_or_else(|| DEFAULT_SESSION.to_owned());
        Ok(Self { client: Client::new(home).for_session(&session), session, json })
    }

    /// The session to filter by.
    pub fn scope(&self, all_sessions: bool) -> Option<String> {
        (!all_sessions).then(|| self.session.clone())
    }

    /// For reading or waiting: a name means the newest task that has it.
    pub fn find(&self, reference: &str) -> Result<Task> {
        Ok(self.client.find(reference, &self.session).inspect(mention_older_task)?)
    }

    /// For acting on a task: a name means the newest that has not ended, if any.
    pub fn find_unfinished(&self, reference: &str) -> Result<Task> {
        Ok(self.client.find_unfinished(reference, &self.session)?)
    }

    /// Each task once, in the order given. Finding all before acting on any lets a typo change nothing.
    pub fn find_all(&self, references: &[String], find: fn(&Self, &str) -> Result<Task>) -> Result<Vec<Task>> {
        let mut tasks = references.iter().map(|reference| find(self, reference)).collect::<Result<Vec<_>>>()?;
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

pub fn mention_older_task(task: &Task) {
    task.older_task_hint().into_iter().for_each(output::hint);
}

/// The session that the user has named: with `--session`, else in the environment.
pub fn named_session(flag: Option<String>) -> Result<Option<String>> {
    let (source, session) = match (flag, env::var("TASKWARD_SESSION")) {
        (Some(session), _) => ("--session", session),
        (None, Ok(session)) if !session.is_empty() => ("TASKWARD_SESSION", session),
        (None, Err(VarError::NotUnicode(_))) => bail!("TASKWARD_SESSION is not UTF-8; change it, or pass --session"),
        (None, _) => return Ok(None),
    };
    check_session_name(&session).context(source)?;
    Ok(Some(session))
}
