//! The messages that nodes exchange, and their subjects.
//!
//! Every message is a JSON object with a `version`. Within one version a message only gains fields that a reader may
//! ignore. A subject ends with its sender's name, so that NATS permissions can keep a node from posing as another.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use taskward::{Bytes, Request, Size, Task};
use taskward_actors::pool::{Call, NodeReport, check_name};

pub const VERSION: u64 = 1;
/// The size limit of a request or a stored message. It leaves room below the 1 MiB that NATS allows by default.
pub const MAX_MESSAGE: Size = Size(512 * 1024);

/// A pool's requests.
pub fn run_subject(pool: &str, from: &str) -> String {
    format!("taskward.pool.{pool}.run.{from}")
}

/// Answered by any one of a pool's workers.
pub fn ping_subject(pool: &str, from: &str) -> String {
    format!("taskward.pool.{pool}.ping.{from}")
}

/// [`NodeMessage`]s, which JetStream keeps until their node has handled them.
pub fn message_subject(to: &str, from: &str) -> String {
    format!("taskward.node.{to}.mail.{from}")
}

/// Each [`Query`]. They are not stored, so only a node that is up answers.
pub fn query_subject(to: &str, from: &str) -> String {
    format!("taskward.node.{to}.ask.{from}")
}

pub fn aside_subject(from: &str) -> String {
    format!("taskward.aside.{from}")
}

pub fn sender(subject: &str) -> &str {
    subject.rsplit('.').next().unwrap_or_default()
}

/// Identifies a task across the fleet: its submitter, and its id on the submitter.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub submitter: String,
    pub task: String,
}

const SUBMITTER_LABEL: &str = "fleet.submitter";
const TASK_LABEL: &str = "fleet.task";

impl Origin {
    /// Both parts become parts of subjects, so they are checked.
    pub fn new(submitter: &str, task: &str) -> taskward::Result<Self> {
        check_name("submitter", submitter).and(check_name("task", task))?;
        Ok(Self { submitter: submitter.into(), task: task.into() })
    }

    /// The labels of the task that a worker makes for it.
    pub fn labels(&self) -> [(String, String); 2] {
        [(SUBMITTER_LABEL.into(), self.submitter.clone()), (TASK_LABEL.into(), self.task.clone())]
    }

    pub fn from_labels(task: &Task) -> Option<Self> {
        Self::new(task.labels.get(SUBMITTER_LABEL)?, task.labels.get(TASK_LABEL)?).ok()
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.submitter, self.task)
    }
}

/// A request in a pool's queue. `task` has the same form in every version, so that any worker can say why it cannot run one.
#[derive(Serialize, Deserialize)]
pub struct Submission {
    pub task: String,
    #[serde(default)]
    pub request: Value,
}

/// Who may run a request.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Claim {
    /// The token distinguishes two claims that the same node has made.
    Taken { node: String, token: String },
    /// The submitter has taken the request back, so nobody may run it.
    Withdrawn {},
    /// Written by another version, or deleted by hand. It still keeps every other node from running the request.
    #[serde(skip)]
    Unreadable,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeMessage {
    /// To a submitter, about one of its tasks.
    Report { task: String, node: String, report: NodeReport },
    /// To a worker, about one of the sender's tasks.
    Stop { task: String },
    /// The receiver's entry in the directory has changed.
    Refresh {},
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Query {
    /// Answered with a `Node`.
    Load {},
    /// Like [`NodeMessage::Refresh`], and then like `Load`.
    Refresh {},
    /// Answered with a [`NodeReport`] for each of these tasks of the sender's, in order.
    Sync { tasks: Vec<String> },
    /// Answered with an [`Answer`](taskward_actors::pool::Answer).
    Call { task: String, call: Call },
}

#[derive(Serialize)]
struct Versioned<'a, T> {
    version: u64,
    #[serde(flatten)]
    message: &'a T,
}

pub fn encode(message: &impl Serialize) -> Bytes {
    serde_json::to_vec(&Versioned { version: VERSION, message }).expect("a message is an object with text keys").into()
}

/// The message, or why it cannot be read.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    let mut fields: serde_json::Map<String, Value> =
        serde_json::from_slice(bytes).map_err(|error| format!("it is not a JSON object: {error}"))?;
    match fields.remove("version").and_then(|version| version.as_u64()) {
        Some(VERSION) => serde_path_to_error::deserialize(Value::Object(fields)).map_err(|error| error.to_string()),
        Some(other) => Err(format!("it has protocol version {other}, and this node speaks {VERSION}")),
        None => Err("it has no version".into()),
    }
}

/// Like [`decode`], for a message from a queue.
pub fn decode_bounded<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match bytes.len() as u64 {
        length if length > MAX_MESSAGE.0 => Err(format!("it has {}, past the limit of {MAX_MESSAGE}", Size(length))),
        _ => decode(bytes),
    }
}

/// A request without the fields that only its submitter acts on.
pub fn for_node(request: Request) -> Request {
    request.with(|request| {
        (request.pool, request.session, request.idempotency_key, request.labels, request.after) = Default::default();
        (request.wait_secs, request.survive, request.notify, request.wake, request.queue) = Default::default();
        (request.until_input, request.reuse) = (false, false);
    })
}

/// A task without the long texts that its submitter has already.
pub fn without_texts(mut task: Task) -> Task {
    (task.command, task.masked_command, task.name, task.description) = Default::default();
    task.labels.clear();
    task
}

#[cfg(test)]
mod tests {
    use taskward::{Status, Stream, View};

    use super::*;

    #[test]
    fn version_one_keeps_its_form_and_ignores_new_fields() {
        let report = NodeReport::Dropped { status: Status::Lost, reason: "why".into() };
        let ask = |call| encode(&Query::Call { task: "a".into(), call });
        let all = [
            encode(&NodeMessage::Stop { task: "a".into() }),
            encode(&NodeMessage::Report { task: "a".into(), node: "n".into(), report }),
            ask(Call::Read { stream: Stream::Stderr, offset: 7, follow: true }),
            ask(Call::Output(View::offset(7).max_bytes(9))),
        ];
        let expected = [
            r#"{"version":1,"stop":{"task":"a"}}"#,
            r#"{"version":1,"report":{"task":"a","node":"n","report":{"dropped":{"status":"lost","reason":"why"}}}}"#,
            r#"{"version":1,"call":{"task":"a","call":{"read":{"stream":"stderr","offset":7,"follow":true}}}}"#,
            r#"{"version":1,"call":{"task":"a","call":{"output":{"part":{"from":{"offset":7}},"stream":"stdout","max_bytes":9}}}}"#,
        ];
        assert_eq!(all, expected);
        let newer = decode(br#"{"version":1,"stop":{"task":"a","gently":true}}"#);
        assert!(matches!(newer, Ok(NodeMessage::Stop { task }) if task == "a"));
    }
}
