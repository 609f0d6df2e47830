//! Looking at tasks, and changing them.

use std::os::unix::ffi::OsStrExt;
use std::time::Duration;

use axum::Json;
use schemars::JsonSchema;
use serde::Deserialize;
use taskward::{CleanFilter, ErrorCode, ListQuery, Outcome, Pty, Result, Scope, Task, TaskList, Wait};
use taskward_actors::shared::LogOffsets;

use crate::http::call::{Call, invalid};
use crate::http::wire::{Cleaned, Empty, ExtendBody, InputBody, ShownBody, SignalBody, StopBody, Stopped, WaitBody};
use crate::port::Port;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NameLookup {
    /// Lets `id` be a task's name: the newest of that name in this session.
    session: Option<String>,
}

/// A query that can name the session in which to look for a task's name.
pub trait TaskQuery {
    fn session(&self) -> Option<&str>;
}

impl TaskQuery for NameLookup {
    fn session(&self) -> Option<&str> {
        self.session.as_deref()
    }
}

impl<Q: TaskQuery, B> Call<Q, B> {
    /// The task that the path names.
    pub async fn task(&self) -> Result<Task> {
        match self.query.session() {
            Some(session) => self.app.supervisor.find(&self.path_parameter, session).await,
            None => self.app.supervisor.task(&self.path_parameter).await,
        }
    }

    /// Its id or a prefix. Only a name has to be looked up first.
    pub async fn task_id(&self) -> Result<String> {
        match self.query.session() {
            Some(_) => Ok(self.task().await?.id.to_string()),
            None => Ok(self.path_parameter.clone()),
        }
    }

    /// The same for a call that acts on the task: a name then means the newest of that name that has not ended.
    pub async fn unfinished_task_id(&self) -> Result<String> {
        match self.query.session() {
            Some(session) => {
                Ok(self.app.supervisor.find_unfinished(&self.path_parameter, session).await?.id.to_string())
            }
            None => Ok(self.path_parameter.clone()),
        }
    }
}

pub async fn list(call: Call<ListQuery>) -> Result<Json<TaskList>> {
    let mut list = call.app.supervisor.list(call.query.clone()).await?;
    if !call.prefers_minimal() {
        call.app.supervisor.measure(&mut list.tasks).await;
    }
    Ok(Json(list))
}

pub async fn show(call: Call<NameLookup>) -> Result<Json<Task>> {
    let mut task = call.task().await?;
    if !call.prefers_minimal() {
        call.app.supervisor.measure(std::slice::from_mut(&mut task)).await;
    }
    Ok(Json(task))
}

pub async fn extend(call: Call<NameLookup, ExtendBody>) -> Result<Json<Task>> {
    call.app.supervisor.extend(&call.unfinished_task_id().await?, call.body.timeout_secs).await.map(Json)
}

pub async fn remove(call: Call<NameLookup>) -> Result<Json<Task>> {
    call.app.supervisor.remove(&call.task_id().await?).await.map(Json)
}

pub async fn signal(call: Call<NameLookup, SignalBody>) -> Result<Json<Task>> {
    call.app.supervisor.signal(&call.unfinished_task_id().await?, call.body.signal).await.map(Json)
}

pub async fn input(call: Call<NameLookup, InputBody>) -> Result<Json<Task>> {
    let InputBody { text, close } = &call.body;
    if text.is_none() && !close {
        return Err(invalid("give `text`, `close: true`, or both"));
    }
    let text = text.as_ref().map_or(&[][..], |text| text.as_os_str().as_bytes());
    call.app.supervisor.input(&call.unfinished_task_id().await?, text, *close).await.map(Json)
}

pub async fn resize(call: Call<NameLookup, Pty>) -> Result<Json<Task>> {
    call.app.supervisor.resize(&call.unfinished_task_id().await?, call.body).await.map(Json)
}

pub async fn wait(call: Call<NameLookup, WaitBody>) -> Result<Json<Outcome>> {
    let mut wait = Wait::default();
    wait.consume = call.body.consume.unwrap_or(wait.consume);
    (wait.pattern, wait.http) = (call.body.pattern.clone(), call.body.http.clone());
    wait.session.clone_from(&call.query.session);
    match call.body.port {
        Some(Port::Number(port)) => wait.port = Some(port),
        any => wait.any_port = any.is_some(),
    }
    wait.until_input = call.body.until_input;
    let start = |field: &str, offset: Option<u64>| match (offset, &call.body.pattern) {
        (Some(_), None) => {
            Err(invalid(format!("{field}: says where to search for `pattern`; give that too, or leave this out")))
        }
        _ => Ok(offset.unwrap_or(0)),
    };
    wait.offset = start("offset", call.body.offset)?;
    wait.stderr_offset = start("stderr_offset", call.body.stderr_offset)?;
    if let Some(secs) = call.body.timeout_secs {
        if secs < 0.0 {
            return Err(invalid("timeout_secs: must not be negative; leave it out to wait with no limit"));
        }
        // A timeout that is too long for a `Duration` counts as no limit.
        wait.timeout = Duration::try_from_secs_f64(secs).ok();
    }
    // With no room to wait, the caller still gets a result that is there already.
    let no_room = if wait.timeout == Some(Duration::ZERO) { None } else { call.begin_waiting().err() };
    if no_room.is_some() {
        wait.timeout = Some(Duration::ZERO);
    }
    let named = if wait.session.is_some() { Some(call.task().await?) } else { None };
    let id = named.as_ref().map_or(&*call.path_parameter, |task| &task.id);
    let mut outcome = call.app.supervisor.wait_with(id, wait).await?;
    outcome.task.older_task = named.and_then(|task| task.older_task);
    match no_room {
        Some(error) if !outcome.task.status.is_final() && outcome.ready != Some(true) => Err(error),
        _ => Ok(Json(outcome)),
    }
}

pub async fn note_shown(call: Call<NameLookup, ShownBody>) -> Result<Json<LogOffsets>> {
    let ShownBody { session, offset, stderr_offset, with_prompt } = &call.body;
    let through = LogOffsets { offset: *offset, stderr_offset: *stderr_offset };
    call.app.supervisor.note_shown(&call.task_id().await?, session, through, *with_prompt).await.map(Json)
}

pub async fn stop(call: Call<NameLookup, StopBody>) -> Result<Json<Task>> {
    let scope = Scope::Task(call.app.supervisor.task(&call.unfinished_task_id().await?).await?.id);
    let mut stopped = call.app.supervisor.stop_tasks(scope, call.body.consume_for.as_deref()).await?;
    stopped.pop().map(Json).ok_or_else(|| ErrorCode::UnknownTask.with("the task has just been removed"))
}

pub async fn stop_all(call: Call<Empty, StopBody>) -> Result<Json<Stopped>> {
    let tasks = call.app.supervisor.stop_tasks(Scope::All, call.body.consume_for.as_deref()).await?;
    Ok(Json(Stopped { tasks }))
}

pub async fn clean(call: Call<Empty, CleanFilter>) -> Result<Json<Cleaned>> {
    Ok(Json(Cleaned { removed: call.app.supervisor.clean(call.body).await? }))
}
