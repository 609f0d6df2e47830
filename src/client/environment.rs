use std::env;
use std::path::{self, PathBuf};

use anyhow::{Context, Result};
use taskward::Request;
use taskward_actors::os::spawn::own_umask;

/// Gives a request this process's environment and umask, and its folder unless `cwd` names another.
///
/// A request to a pool leaves this machine, so it gets no environment.
///
/// Returns a hint for each variable that cannot be passed on.
pub fn inherit_environment(request: &mut Request, cwd: Option<PathBuf>) -> Result<Vec<String>> {
    let mut hints = Vec::new();
    for (name, value) in env::vars_os().filter(|_| request.pool.is_none()) {
        match name.to_str() {
            // The caller's pager is meant for a person at a terminal.
            Some("PAGER" | "GIT_PAGER") => {}
            // A task is told its own session, which may be another.
            Some("TASKWARD_SESSION") => {}
            Some("PWD") if cwd.is_some() => {}
            Some(name) if !name.contains('=') => drop(request.env.insert(name.to_owned(), value.into())),
            _ => hints.push(format!("the variable {name:?} is left out: a name must be UTF-8, with no =")),
        }
    }
    let cwd = cwd.map_or_else(env::current_dir, path::absolute);
    request.cwd = Some(cwd.context("cannot find the folder to run in; give an absolute one as cwd (--cwd)")?.into());
    request.umask = Some(own_umask());
    Ok(hints)
}
