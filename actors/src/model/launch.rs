use std::collections::BTreeMap;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::{OsText, Pty, Record, Request, SoftLimit, Stdin, TaskConfig, TaskId, pipe_status};

/// Tells a task its id.
pub const TASK_ID_VARIABLE: &str = "TASKWARD_TASK_ID";
/// Tells a task its session.
pub const TASK_SESSION_VARIABLE: &str = "TASKWARD_TASK_SESSION";

/// All that a task inherits from the supervisor's environment, with the `LC_*` variables.
const INHERITED: [&str; 9] = ["PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG", "LANGUAGE", "TZ", "TMPDIR"];
/// So that output is logged when it is written, and nothing waits for a key.
const UNATTENDED: [(&str, &str); 3] = [("PYTHONUNBUFFERED", "1"), ("PAGER", "cat"), ("GIT_PAGER", "cat")];

static SHELL: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&path).filter(|folder| folder.is_absolute()).chain(["/bin".into()]);
    folders.map(|folder| folder.join("bash")).find(|bash| bash.is_file()).unwrap_or_else(|| "/bin/sh".into())
});

/// What a [`Launcher`](crate::api::Launcher) is to run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Launch {
    /// The task's id.
    pub task: TaskId,
    /// The task's name.
    pub name: String,
    /// The program and its arguments. A shell line has become a call of the shell.
    pub argv: Vec<OsText>,
    /// The folder to run in.
    pub cwd: OsText,
    /// The whole environment.
    pub env: BTreeMap<String, OsText>,
    /// The file mode mask, if the request named one.
    pub umask: Option<u32>,
    #[serde(default)]
    pub(crate) nice: Option<i32>,
    #[serde(default)]
    pub(crate) soft_limits: BTreeMap<SoftLimit, Option<u64>>,
    pub(crate) stdin: Option<Stdin>,
    pub(crate) pty: Option<Pty>,
    #[serde(rename = "terms")]
    pub(crate) config: TaskConfig,
    pub(crate) timeout_secs: u64,
    pub(crate) handed_back: bool,
}

impl std::fmt::Debug for Launch {
    /// Leaves out the environment, which is never shown.
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Launch").field("task", &self.task).field("argv", &self.argv).finish_non_exhaustive()
    }
}

impl Launch {
    pub(crate) fn new(record: &Record, request: Request, base: &BTreeMap<String, OsText>, keepers: &Path) -> Self {
        let (cwd, mut env) = (OsText::from(request.folder()), request.env);
        let terminal = request.pty.map(|_| ("TERM", "xterm-256color"));
        let fixed = UNATTENDED.into_iter().chain(terminal).map(|(name, value)| (name, OsStr::new(value)));
        let inherited = base.iter().map(|(name, value)| (name.as_str(), value.as_os_str()));
        for (name, value) in fixed.chain(inherited).chain([("PWD", cwd.as_os_str())]) {
            if !env.contains_key(name) {
                env.insert(name.into(), value.into());
            }
        }
        env.insert(TASK_ID_VARIABLE.into(), (&*record.task.id).into());
        env.insert(TASK_SESSION_VARIABLE.into(), (&*record.task.session).into());
        let argv = match request.command {
            Some(line) => {
                // Only bash has `PIPESTATUS`.
                let line = match pipe_status::file_of(&record.task, keepers).filter(|_| SHELL.ends_with("bash")) {
                    Some(file) => pipe_status::recording(line, &file),
                    None => line,
                };
                vec![SHELL.as_os_str().into(), "-c".into(), "--".into(), line]
            }
            None => request.argv.unwrap_or_default(),
        };
        Self {
            task: record.task.id.clone(),
            name: record.task.name.clone(),
            argv,
            cwd,
            env,
            umask: request.umask,
            nice: request.nice,
            soft_limits: request.soft_limits,
            stdin: request.stdin,
            pty: request.pty,
            config: record.config,
            timeout_secs: record.task.timeout_secs,
            handed_back: record.handed_back,
        }
    }
}

/// The part of the supervisor's environment that is fit for any child.
pub fn base_environment() -> BTreeMap<String, OsText> {
    env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into())))
        .filter(|(name, _)| INHERITED.contains(&name.as_str()) || name.starts_with("LC_"))
        .collect()
}
