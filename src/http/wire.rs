//! The bodies and replies that are not the runtime's own types. The daemon and its clients share them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taskward::{DeliveryStatus, DeliveryTrial, Error, Event, OsText, Session, Signal, Task};

use crate::port::Port;

/// Raised in each release that adds a route, a field or a value to requests. By it a client knows an older daemon.
pub const API_LEVEL: u32 = 2;

/// The header of an event stream that holds the `seq` it starts after.
pub const SEQ_HEADER: &str = "taskward-seq";

/// The header of a raw log that holds the offset of its first byte.
pub const OFFSET_HEADER: &str = "taskward-offset";

/// The header with which a caller asks for tasks without their present usage and ports (RFC 7240).
pub const PREFER_MINIMAL: (&str, &str) = ("prefer", "return=minimal");

/// How to wait for a task.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WaitBody {
    /// When this runs out, the task is returned as it is. 0 returns it now. Default: no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub timeout_secs: Option<f64>,
    /// Whether returning the result takes the task's notice out of the inbox. Default: true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consume: Option<bool>,
    /// Return as soon as a line of the task's output, past or future, matches this regular expression.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    /// The byte of the log at which the search for `pattern` begins. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub offset: Option<u64>,
    /// The same for a separate stderr. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stderr_offset: Option<u64>,
    /// Return as soon as this TCP port accepts a connection on loopback, or with `any` the first that the task opens.
    /// A listener that is another task's, or was there before the task, does not count. With a `pattern`, both must hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<Port>,
    /// The port must also answer a GET of this path with 2xx or 3xx. With no `port`, it implies `any`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub http: Option<String>,
    /// Also return as soon as the task waits for input, at a prompt that no earlier wait has consumed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub until_input: bool,
}

/// How much of a task's output a session has been shown.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ShownBody {
    /// The session.
    pub session: String,
    /// It has seen the log up to this byte. Default: 0, which changes nothing.
    #[serde(default)]
    pub offset: u64,
    /// The same for a separate stderr.
    #[serde(default)]
    pub stderr_offset: u64,
    /// True if it knows of any prompt at the end of that output, and so needs no notice of it.
    #[serde(default)]
    pub with_prompt: bool,
}

/// How to stop tasks.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct StopBody {
    /// Consumes the notices of the stopped tasks that belong to this session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub consume_for: Option<String>,
}

/// How to start a task again.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RerunBody {
    /// If the task's session has used this key before, returns that task and starts nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub idempotency_key: Option<String>,
}

/// A change to an unfinished task.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExtendBody {
    /// Its new timeout, counted from its start.
    #[schemars(range(min = 1))]
    pub timeout_secs: u64,
}

/// A signal to send.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SignalBody {
    /// A name such as `INT`.
    pub signal: Signal,
}

/// Input for a running task.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct InputBody {
    /// Passed on exactly: no newline is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<OsText>,
    /// Ends the input after `text`. On a terminal, it types the EOF character.
    pub close: bool,
}

/// How to shut down.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ShutdownBody {
    /// Also stops the tasks that would survive.
    pub stop_tasks: bool,
}

/// Whether starts are accepted.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Admission {
    /// False stops every task and refuses starts, across restarts.
    pub open: bool,
}

/// The claim whose notices have been written out.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AckBody {
    /// The `claim` that came with them.
    pub claim: String,
}

/// Which deliveries to test.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct TestBody {
    /// Only this one. Default: all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// An object with no fields.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Empty {}

/// The tasks that a call stopped.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Stopped {
    /// All of them have ended.
    pub tasks: Vec<Task>,
}

/// The sessions that have tasks or limits of their own.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct SessionList {
    /// In order of name.
    pub sessions: Vec<Session>,
}

/// What a clean did.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Cleaned {
    /// How many tasks it removed.
    pub removed: u64,
}

/// What an acknowledgement did.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Acknowledged {
    /// How many notices it took out of the inbox.
    pub acknowledged: u64,
}

/// What came of reporting a turn.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Notified {
    /// Null for a successful turn with no model call, which is not reported.
    pub event: Option<Event>,
}

/// The health of the deliveries.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct DeliveryList {
    /// One entry for each.
    pub deliveries: Vec<DeliveryStatus>,
}

/// What came of testing deliveries.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct TrialList {
    /// One entry for each that was tried.
    pub deliveries: Vec<DeliveryTrial>,
}

/// How to open the web console.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ConsoleBody {
    /// Its port on 127.0.0.1. Default: the one that is open, else a free one.
    #[schemars(range(min = 1))]
    pub port: Option<u16>,
    /// Makes a link that only the daemon's own user can use, for one that others may see.
    pub same_user: bool,
}

/// A link to the web console.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ConsoleLink {
    /// It signs in once, within 5 minutes.
    pub url: String,
}

/// A daemon that is serving.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Health {
    /// Always `ok`.
    pub status: String,
    /// The daemon's version.
    pub version: String,
    /// Higher in each release that accepts more. The first release leaves it out, and counts as 1.
    #[serde(default = "first_api_level")]
    pub api_level: u32,
}

fn first_api_level() -> u32 {
    1
}

/// The body of every reply with a status of 400 or more.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ErrorBody {
    /// What went wrong.
    pub error: Error,
}
