//! The command and all that it has started.
//!
//! A signal to the command's process group reaches most trees. Finding the other processes takes a scan of the whole
//! process table, so a tree only notes what it has to send them, and its owner [supplies](ProcessTree::sweep) a list.

mod group;
mod interface;
#[cfg(target_os = "linux")]
mod subreaper;

use std::io;

pub use interface::ProcessTree;

use self::group::GroupTree;
use crate::model::{Launch, ProcessId};
use crate::os::only_child::ChildSignals;

/// How the keeper learns of its children's ends. It is set up before the command is started.
pub enum Parenthood {
    #[cfg(target_os = "linux")]
    Subreaper(crate::os::subreaper::Reaper),
    OnlyChild(ChildSignals),
}

impl Parenthood {
    pub fn new() -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        if crate::os::backend::has_subreaper()
            && let Ok(reaper) = crate::os::subreaper::Reaper::new()
        {
            return Ok(Self::Subreaper(reaper));
        }
        ChildSignals::new().map(Self::OnlyChild)
    }

    /// `pid` is `None` for a command that could not be started.
    pub fn into_tree(self, launch: &Launch, pid: Option<i32>, command: Option<ProcessId>) -> Box<dyn ProcessTree> {
        match self {
            #[cfg(target_os = "linux")]
            Self::Subreaper(reaper) => Box::new(subreaper::SubreaperTree::new(reaper, pid, &launch.config)),
            Self::OnlyChild(signals) => Box::new(GroupTree::new(signals, launch, pid, command)),
        }
    }
}
