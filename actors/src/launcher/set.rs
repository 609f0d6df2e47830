//! The launchers of one supervisor, by name.

use std::sync::Arc;

use super::direct::Direct;
use super::fork_server::ForkServer;
use super::interface::Launcher;
use super::keeper::{KeeperSource, Keepers};
use crate::folder::Folder;
use crate::model::{Error, Request, Result};

const TMUX: &str = "tmux";

pub struct Launchers {
    /// The first is the default.
    offered: Vec<(String, Arc<dyn Launcher>)>,
    /// Adopts keepers even in a host that cannot start any.
    keepers: Arc<dyn Launcher>,
    fork_server: Arc<ForkServer>,
}

impl Launchers {
    pub fn new(folder: &Folder, mut offered: Vec<(String, Arc<dyn Launcher>)>) -> Self {
        let fork_server = Arc::new(ForkServer::default());
        let keepers: Arc<dyn Launcher> = Arc::new(Keepers::new(folder, KeeperSource::ForkServer(fork_server.clone())));
        if crate::keeper::is_in_use() {
            offered.push(("keeper".into(), keepers.clone()));
            offered.push((TMUX.into(), Arc::new(Keepers::new(folder, KeeperSource::Pane))));
        }
        offered.push(("direct".into(), Arc::new(Direct)));
        // So that none of them is the default.
        offered.sort_by_key(|(_, launcher)| !launcher.takes_slot());
        Self { offered, keepers, fork_server }
    }

    fn find(&self, name: &str) -> Option<&(String, Arc<dyn Launcher>)> {
        self.offered.iter().find(|(offered, _)| offered == name)
    }

    /// The launcher that a request asks for, if it can be used.
    pub fn choose(&self, request: &Request) -> Result<(&str, &dyn Launcher)> {
        let wanted = request.launcher.as_deref().unwrap_or(&self.offered[0].0);
        let Some((name, launcher)) = self.find(wanted) else {
            let names: Vec<&str> =
                self.offered.iter().filter(|(_, offer)| offer.takes_slot()).map(|(name, _)| name.as_str()).collect();
            let needs =
                if ["keeper", TMUX].contains(&wanted) { ", or call `use_keeper()` first in `main`" } else { "" };
            return Err(Error::invalid(format!("launcher: there is no {wanted:?}; use {}{needs}", names.join(" or "))));
        };
        let unwired = request.special_wiring().filter(|_| !launcher.wires_streams());
        if let Some(field) = unwired.or_else(|| request.needs_process().filter(|_| launcher.coordinates())) {
            return Err(Error::invalid(format!(
                "{field}: the {name} launcher cannot do this; leave it out, or use another launcher"
            )));
        }
        Ok((name, launcher.as_ref()))
    }

    /// Refuses a request whose launcher lacks its program. This searches the request's `PATH`, so no actor may wait for it.
    pub async fn check_installed(&self, request: &Request) -> Result<()> {
        match self.choose(request) {
            Ok((TMUX, launcher)) if launcher.outlives_supervisor() => super::tmux::check_installed(request).await,
            _ => Ok(()),
        }
    }

    /// The launcher of a recorded task. For one that this host lacks, the keeper's can still adopt it or report it lost.
    pub fn of_task(&self, name: &str) -> Arc<dyn Launcher> {
        self.find(name).map_or(&self.keepers, |(_, launcher)| launcher).clone()
    }

    pub fn offers(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    pub async fn close(&self) {
        self.fork_server.close().await;
    }
}
