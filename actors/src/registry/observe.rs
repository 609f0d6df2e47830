//! Showing a survey all that is live, and waking it when that may have changed.

use tokio::sync::watch;

use super::Message;
use super::state::{Live, Registry};
use crate::feed::Watcher;
use crate::model::{Session, Task};

pub struct Observed {
    /// In their order of arrival, which their times cannot tell within a millisecond.
    pub tasks: Vec<Task>,
    pub sessions: Vec<Session>,
    pub admission: bool,
    /// Changes with the registry.
    pub registry: watch::Receiver<()>,
    /// Output and the beginning of a stop do not pass through the registry.
    pub running: Vec<Watcher>,
}

impl Message {
    pub(super) fn only_reads(&self) -> bool {
        use Message::{Admission, Await, Find, LaunchesDue, List, Observe, Session, Sessions, StoreLaunches};
        matches!(self, Find { .. } | Await(..) | List(..) | Sessions(_) | Session(..) | Admission(_) | Observe(_))
            || matches!(self, LaunchesDue | StoreLaunches(_))
    }
}

impl Registry {
    pub fn observe(&self) -> Observed {
        // Before the snapshots, so that no change falls between the two.
        let running = self.live.values().filter(|live| !live.is_queued());
        let running = running.map(|live| live.feed.watcher(live.record.config.notice_chars)).collect();
        let mut live: Vec<&Live> = self.live.values().collect();
        live.sort_unstable_by_key(|live| live.seq);
        Observed {
            tasks: live.into_iter().map(Live::snapshot).collect(),
            sessions: self.all_sessions(),
            admission: self.admission,
            registry: self.observers.subscribe(),
            running,
        }
    }

    pub fn wake_observers(&self) {
        // With no observer, this is one atomic load.
        let _ = self.observers.send(());
    }
}
