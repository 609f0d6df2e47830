//! Shows a task's log in its tmux pane. A slow or paused terminal holds up only this thread, never the task.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use crate::os::watch::FileWatch;

/// A terminal that is further behind than this skips ahead.
const MOST_BEHIND: u64 = 256 * 1024;

#[derive(Clone)]
pub struct Mirror(Arc<Mutex<File>>);

impl Mirror {
    pub fn start(log: &Path, title: String) -> io::Result<Self> {
        let watch = FileWatch::new(log)?;
        let mirror = Self(Arc::new(Mutex::new(File::open(log)?)));
        let follower = mirror.clone();
        writeln!(io::stdout(), "[{title}]")?;
        std::thread::Builder::new()
            .spawn(move || while follower.catch_up().and_then(|()| watch.changed()).is_ok() {})?;
        Ok(mirror)
    }

    pub fn catch_up(&self) -> io::Result<()> {
        let mut log = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let start = log.stream_position()?.max(log.metadata()?.len().saturating_sub(MOST_BEHIND));
        log.seek(SeekFrom::Start(start))?;
        io::copy(&mut (&*log).take(MOST_BEHIND), &mut io::stdout())?;
        io::stdout().flush()
    }
}
