//! What a caller asks, and the task that it becomes.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use anyhow::{Context, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use taskward::{ErrorCode, OsText, Request, Result, Size, Stdin};
use taskward_actors::shared::{present, text};

use crate::config::Models;

/// The `launcher` of a run.
pub const NAME: &str = "fusion";
const MAX_QUESTION: Size = Size(256 << 10);
const VERSION: u32 = 1;
const COMMAND_CHARS: usize = 200;
const NAME_CHARS: usize = 50;
/// The most that a notice can carry.
const NOTICE_CHARS: u32 = 50_000;
const EXAMPLE: &str = r#"[fusion]
candidates = ["llm -m MODEL-1", "llm -m MODEL-2", "llm -m MODEL-3"]
evaluator = "llm -m MODEL-1"
merger = "llm -m MODEL-1""#;

/// A question for several models. The other fields mean what they do in a task's request.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Question {
    /// All that the models are told, up to 256 KiB.
    pub question: String,
    pub session: Option<String>,
    pub name: Option<String>,
    pub description: Option<String>,
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
    /// The folder that the models' commands run in.
    pub cwd: Option<OsText>,
    /// Variables for the models' commands, such as their keys.
    #[serde(default)]
    pub env: BTreeMap<String, OsText>,
    pub umask: Option<u32>,
    /// For the whole run.
    #[serde(default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64", range(min = 1))]
    pub timeout_secs: Option<u64>,
    pub wait_secs: Option<u64>,
    pub notify: Option<bool>,
    pub wake: Option<bool>,
    /// Default: 50,000, which is the most.
    pub notice_chars: Option<u32>,
    pub idempotency_key: Option<String>,
}

/// A run's stdin. It includes the models, so that a later change of the configuration does not affect the run.
#[derive(Serialize, Deserialize)]
pub struct RunInput {
    version: u32,
    pub models: Models,
    #[serde(skip)]
    pub question: String,
}

impl Question {
    /// Refuses a question that is blank or too long.
    pub fn check(&self) -> Result<()> {
        if self.question.trim().is_empty() {
            return Err(ErrorCode::InvalidRequest.with("question: is blank; give something to ask"));
        }
        if self.question.len() as u64 > MAX_QUESTION.0 {
            return Err(ErrorCode::TooLarge.with(format!("question: is past the limit of {MAX_QUESTION}; shorten it")));
        }
        Ok(())
    }

    pub fn into_request(self, models: Option<Models>, config_file: &Path) -> Result<Request> {
        self.check()?;
        let models = models.ok_or_else(|| {
            ErrorCode::Conflict.with(format!(
                "Fusion has no models. Name them in {}, each as a shell line that reads a prompt on stdin and \
                 answers on stdout. No restart is needed. For example:\n\n{EXAMPLE}\n",
                config_file.display()
            ))
        })?;
        let input = serde_json::json!(RunInput { version: VERSION, models, question: String::new() });
        let mut request = Request::argv([NAME, &text::abridged(&self.question, COMMAND_CHARS)]);
        // The question follows the one line of JSON, where it needs no escaping that could push it past a limit.
        request.stdin = Some(Stdin::text(format!("{input}\n{}", self.question)));
        request.launcher = Some(NAME.into());
        request.session = self.session;
        request.name = self.name.or_else(|| Some(format!("{NAME}: {}", text::abridged(&self.question, NAME_CHARS))));
        request.description = self.description;
        request.labels = self.labels;
        request.cwd = self.cwd;
        request.env = self.env;
        request.umask = self.umask;
        request.timeout_secs = self.timeout_secs;
        request.wait_secs = self.wait_secs;
        request.notify = self.notify;
        request.wake = self.wake;
        request.notice_chars = self.notice_chars.or(Some(NOTICE_CHARS));
        request.idempotency_key = self.idempotency_key;
        Ok(request)
    }
}

impl RunInput {
    pub fn from_request(request: &Request) -> anyhow::Result<Self> {
        let read = || {
            let stdin = request.stdin.as_ref()?.text.as_ref()?;
            let (input, question) = str::from_utf8(stdin.as_os_str().as_bytes()).ok()?.split_once('\n')?;
            Some(Self { question: question.to_owned(), ..serde_json::from_str(input).ok()? })
        };
        let input = read().context("this is not a Fusion run; start one with `taskward fusion` or POST /v1/fusions")?;
        ensure!(input.version == VERSION, "the run was started by another version of Taskward; ask again");
        Ok(input)
    }
}
