//! The folder that a daemon and its clients share.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// Where one daemon keeps its state, and where its configuration is. All paths are absolute.
#[derive(Debug, Clone)]
pub struct Home {
    root: PathBuf,
    config_file: PathBuf,
}

impl Home {
    /// `$TASKWARD_HOME`, or else the XDG base directories. Creates nothing.
    pub fn locate() -> Result<Self> {
        if let Some(given) = env::var_os("TASKWARD_HOME").filter(|given| !given.is_empty()) {
            let root = std::path::absolute(given).context("cannot resolve TASKWARD_HOME; give an absolute path")?;
            return Ok(Self { config_file: root.join("config.toml"), root });
        }
        Ok(Self {
            root: base_folder("XDG_STATE_HOME", ".local/state")?.join("taskward"),
            config_file: base_folder("XDG_CONFIG_HOME", ".config")?.join("taskward/config.toml"),
        })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn config_file(&self) -> PathBuf {
        self.config_file.clone()
    }

    /// Where the configuration's relative paths start.
    pub fn config_folder(&self) -> &Path {
        self.config_file.parent().unwrap_or(&self.root)
    }

    /// The variables that have decided which home this is. A service does not get them from the user's shell.
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, PathBuf)> {
        ["TASKWARD_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME"].into_iter().filter_map(|name| {
            let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
            Some((name, if name == "TASKWARD_HOME" { self.root().into() } else { value.into() }))
        })
    }

    /// What to tell the user, if the home is on a network file system.
    pub fn network_warning(&self) -> Option<String> {
        taskward_actors::os::is_on_network_file_system(self.root()).then(|| {
            format!(
                "{} is on a network file system, where locks and the store are not safe; run `taskward shutdown`, and \
                 point TASKWARD_HOME to a folder of your own on a local disk",
                self.root().display()
            )
        })
    }

    pub fn socket(&self) -> PathBuf {
        self.root.join("api.sock")
    }

    /// The standard error of a daemon that a client started.
    pub fn daemon_log(&self) -> PathBuf {
        self.root.join("daemon.log")
    }

    /// Locked for the whole life of a daemon.
    pub fn daemon_lock(&self) -> PathBuf {
        self.root.join("daemon.lock")
    }

    /// Locked by a client while it starts a daemon.
    pub fn start_lock(&self) -> PathBuf {
        self.root.join("start.lock")
    }

    /// Exists from the beginning of an orderly shutdown until the next daemon starts. A crash does not create it.
    pub fn stop_marker(&self) -> PathBuf {
        self.root.join("stopped")
    }

    /// The links from agent hosts' processes to their conversations.
    pub fn conversations(&self) -> PathBuf {
        self.root.join("conversations")
    }

    /// The web console's port and credentials, while it is open.
    pub fn console_file(&self) -> PathBuf {
        self.root.join("console.json")
    }

    /// The request that a worker is in the middle of taking from a pool.
    #[cfg(feature = "fleet")]
    pub fn taking_file(&self) -> PathBuf {
        self.root.join("taking.json")
    }

    /// The secret that calls over TCP must present.
    pub fn token_file(&self) -> PathBuf {
        self.root.join("token")
    }
}

/// The XDG specification says to ignore a value that is empty or relative.
fn base_folder(variable: &str, within_home: &str) -> Result<PathBuf> {
    let named = env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    named
        .or_else(|| env::home_dir().filter(|home| home.is_absolute()).map(|home| home.join(within_home)))
        .context("cannot find your home folder; set TASKWARD_HOME to the folder that Taskward should use")
}
