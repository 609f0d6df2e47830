//! The tools, one in each file. A tool's type is its arguments, whose doc comments the model reads.

mod fusion;
mod input;
mod logs;
mod restart;
mod run;
mod status;
mod stop;
mod wait;
mod wait_for_several;

use std::time::Duration;

use anyhow::{Result, anyhow};
use rmcp::model::{self, JsonObject, ToolAnnotations};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use taskward::Started;
use taskward_actors::shared::{check_range, text};

use super::agent::Agent;
use super::guidance::{self, Kind};
use super::schema;
use super::tool_result::ToolResult;
use crate::client::Deadline;
use crate::conversation::{self, NoticeTiming};
use crate::input_error::invalid_input;
use crate::whole_numbers::drop_zero_fractions;

/// The longest that a call may be asked to block.
const MAX_WAIT_SECS: u64 = 3600;
const OUTPUT_BYTES: u64 = 20_000;

static ALL: &[Entry] = &[
    Entry::of::<run::Run>(),
    Entry::of::<status::Status>(),
    Entry::of::<logs::Logs>(),
    Entry::of::<wait::Wait>(),
    Entry::of::<stop::Stop>(),
    Entry::of::<input::Input>(),
    Entry::of::<fusion::Fusion>(),
    Entry::of::<restart::Restart>(),
];

trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &str;
    const TITLE: &str;
    /// Claude Code cuts it at 2 KB.
    const DESCRIPTION: &str;
    const EFFECT: Effect;

    fn call(self, agent: &Agent) -> Result<ToolResult>;
}

#[derive(PartialEq)]
enum Effect {
    /// No task is changed.
    ReadOnly,
    Stops,
    /// Whatever a command can do.
    Any,
}

pub struct Entry {
    name: &'static str,
    pub describe: fn() -> model::Tool,
    pub call: fn(JsonObject, &Agent) -> Result<ToolResult>,
}

impl Entry {
    const fn of<T: Tool>() -> Self {
        Self { name: T::NAME, describe: describe::<T>, call: call::<T> }
    }
}

/// A model that Fusion calls gets none. It would act in its caller's session, and could start Fusion again.
pub fn offered() -> &'static [Entry] {
    if conversation::is_model_call() { &[] } else { ALL }
}

pub fn named(name: &str) -> Result<&'static Entry, String> {
    offered().iter().find(|tool| tool.name == name).ok_or_else(|| {
        let names: Vec<_> = offered().iter().map(|tool| tool.name).collect();
        format!("unknown tool {:?}; use one of {}", text::abridged(name, text::MAX_NAME_CHARS), names.join(", "))
    })
}

fn describe<T: Tool>() -> model::Tool {
    let annotations = ToolAnnotations::new()
        .read_only(T::EFFECT == Effect::ReadOnly)
        .destructive(T::EFFECT != Effect::ReadOnly)
        .idempotent(T::EFFECT != Effect::Any)
        .open_world(T::EFFECT == Effect::Any);
    model::Tool::new(T::NAME, T::DESCRIPTION, schema::of::<T>())
        .with_title(T::TITLE)
        .with_raw_output_schema(schema::of::<ToolResult>())
        .with_annotations(annotations)
}

fn call<T: Tool>(arguments: JsonObject, agent: &Agent) -> Result<ToolResult> {
    let refuse =
        |error| anyhow!("{}. Nothing was done; correct the arguments and call {} again", invalid_input(error), T::NAME);
    let mut arguments = Value::Object(arguments);
    drop_zero_fractions(&mut arguments);
    serde_path_to_error::deserialize::<_, T>(arguments).map_err(refuse)?.call(agent)
}

/// `request` says how the agent will learn of the end, and what kind of task it is, where the caller knows that.
fn report_start(agent: &Agent, started: Started, request: Option<(NoticeTiming, Kind)>) -> Result<ToolResult> {
    let Started { task, reused, hints, output, output_cut, errors, .. } = started;
    if request.is_some() && !reused {
        agent.note_started(&task.id);
    }
    let report = match output {
        // It could not be spawned, or was very quick.
        None if task.status.is_final() => {
            let mut result = agent.take_result(&task)?;
            result.hints.splice(..0, hints);
            ToolResult::of_outcome(result)
        }
        _ => {
            output.as_ref().inspect(|_| agent.note_all_shown(&task));
            ToolResult { output, output_cut, ..ToolResult::of(&task) }.explained(errors, hints)
        }
    };
    let next = || match request {
        Some((timing, kind)) => guidance::for_start(&task, timing, kind),
        None => guidance::RESTARTED.to_owned(),
    };
    let report =
        ToolResult { guidance: report.guidance.or_else(|| Some(next())), reused: reused.then_some(true), ..report };
    Ok(report.advised(reused.then_some(guidance::REUSED)))
}

fn deadline(field: &str, secs: u64) -> Result<Deadline> {
    Ok(Deadline::after(Some(Duration::from_secs(check_range(field, secs, 0, MAX_WAIT_SECS)?))))
}
