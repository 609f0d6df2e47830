//! The variables that a host must be asked to pass to the server, whose environment every task gets.
//!
//! No token or key is among them: a host withholds those on purpose, and only the user may decide otherwise.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use anyhow::{Context, Result};
use taskward_actors::os::spawn::own_program;
use taskward_actors::shared::TASK_ID_VARIABLE;

use crate::conversation::MODEL_CALL_VARIABLE;

/// These lead the server to the same home and session as the hooks.
const OWN: &[&str] =
    &["TASKWARD_HOME", "TASKWARD_SESSION", "XDG_STATE_HOME", "XDG_CONFIG_HOME", TASK_ID_VARIABLE, MODEL_CALL_VARIABLE];

/// Gemini CLI passes on all but what looks like a secret: by its name, or by a password in a URL.
#[rustfmt::skip]
pub const WITHHELD_BY_GEMINI: &[&str] = &[
    "SSH_AUTH_SOCK", "XAUTHORITY", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS",
    "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "http_proxy", "https_proxy", "all_proxy",
];

#[rustfmt::skip]
const OTHERS: &[&str] = &[
    "NO_PROXY", "no_proxy", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE",
    "GIT_SSH", "GIT_SSH_COMMAND", "GNUPGHOME", "KRB5CCNAME",
    "DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME", "XDG_DATA_HOME",
    "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_ROOT", "NVM_DIR", "CARGO_HOME", "RUSTUP_HOME", "GOPATH", "GOROOT", "JAVA_HOME",
    "DOCKER_HOST", "KUBECONFIG", "AWS_PROFILE", "AWS_REGION",
];

/// Codex passes on little but `HOME`, `PATH` and the variables that are named for it.
pub fn withheld_by_codex() -> impl Iterator<Item = &'static str> {
    [OWN, WITHHELD_BY_GEMINI, OTHERS].into_iter().flatten().copied()
}

/// Gemini CLI passes a variable that it lacks as an empty one, and an empty `SSL_CERT_FILE` trusts no certificate. If
/// there is such a variable, this process starts again without it.
pub fn remove_empty_variables() -> Result<()> {
    let is_empty = |name: &&&str| env::var_os(name).is_some_and(|value| value.is_empty());
    let empty: Vec<_> = WITHHELD_BY_GEMINI.iter().filter(is_empty).collect();
    if empty.is_empty() || env::var_os("GEMINI_CLI").is_none() {
        return Ok(());
    }
    let mut command = Command::new(own_program()?);
    for name in empty {
        command.env_remove(name);
    }
    Err(command.arg0("taskward").args(env::args_os().skip(1)).exec()).context("cannot start the MCP server again")
}
