//! The checks of the home, its file system and the configuration.

use std::os::unix::fs::MetadataExt;

use anyhow::{Context, Result};
use rustix::fs::statvfs;
use taskward::Size;
use taskward_actors::os::is_on_network_file_system;

use super::finding::{Finding, State};
use crate::config::Config;
use crate::home::Home;

const LITTLE_SPACE: Size = Size(100 << 20);
const MOVE: &str = "point TASKWARD_HOME to a folder of your own on a local disk";

pub fn check(home: &Home) -> Result<Finding> {
    let root = home.root();
    let found = |state, what: &str| Finding::new(state, format!("{} {what}", root.display()));
    // A home that does not exist yet will be on the file system of the nearest folder that does.
    let folder = root.ancestors().find(|folder| folder.exists()).unwrap_or(root);
    if let Err(error) = tempfile::tempfile_in(folder) {
        return Ok(found(State::Problem, &format!("cannot be written to: {error}")).fix(MOVE));
    }
    let unreadable = || format!("cannot examine {}", folder.display());
    let (mode, system) =
        (folder.metadata().with_context(unreadable)?.mode(), statvfs(folder).with_context(unreadable)?);
    let free = Size(system.f_bavail.saturating_mul(system.f_frsize));
    Ok(if folder == root && mode & 0o022 != 0 {
        found(State::Warning, "can be changed by other users").fix("make it private with `chmod 700`")
    } else if is_on_network_file_system(folder) {
        found(State::Warning, "is on a network file system, where locks and the store are not safe").fix(MOVE)
    } else if free < LITTLE_SPACE {
        found(State::Warning, &format!("has only {free} free")).fix("make room; `taskward clean` removes old logs")
    } else {
        let when = if folder == root { "is writable" } else { "is made on first use" };
        found(State::Ok, &format!("{when}, with {free} free"))
    })
}

pub fn check_configuration(home: &Home) -> Result<Finding> {
    let file = home.config_file();
    Config::load(home)?;
    Ok(match file.exists() {
        true => Finding::new(State::Ok, format!("{} is valid", file.display())),
        false => Finding::new(State::Ok, format!("the defaults, as there is no {}", file.display())),
    })
}
