//! Shows a task's log in its tmux pane. A slow or paused terminal holds up only this thread, never the task.

use std::io::{self, BufRead, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use nix::sys::termios::{LocalFlags, SetArg, SpecialCharacterIndices, tcgetattr, tcsetattr};

use crate::log::{KeptFile, tail_file};
use crate::model::Overflow;
use crate::os::watch::FileWatch;

/// A terminal that is further behind than this skips ahead.
const MOST_BEHIND: u64 = 256 * 1024;
/// How long the terminal gets to say that it has shown everything, in tenths of a second.
const ANSWER_TIME: u8 = 100;

/// Each log, and the offset that it has been shown to.
#[derive(Clone)]
pub struct Mirror(Arc<Mutex<Vec<(KeptFile, u64)>>>);

impl Mirror {
    pub fn start(logs: &[PathBuf], overflow: Overflow, title: String) -> io::Result<Self> {
        let opened = logs.iter().map(|path| Ok((KeptFile::open(path, overflow)?, 0)));
        let mirror = Self(Arc::new(Mutex::new(opened.collect::<io::Result<_>>()?)));
        let (follower, logs) = (mirror.clone(), logs.to_vec());
        writeln!(io::stdout(), "[{title}]")?;
        std::thread::Builder::new().spawn(move || follower.follow(&logs).inspect_err(|error| eprintln!("{error}")))?;
        Ok(mirror)
    }

    fn follow(&self, logs: &[PathBuf]) -> io::Result<()> {
        // A log that is replaced by a copy of its tail is another file, and needs another watch.
        let bases = || logs.iter().map(|log| tail_file::base_of(log)).collect::<Vec<_>>();
        loop {
            let (watched, watch) = (bases(), FileWatch::new(logs));
            while watched == bases() {
                self.show_more()?;
                watch.as_ref().map_err(|error| io::Error::other(error.to_string()))?.changed()?;
            }
        }
    }

    /// Shows the rest, and returns once tmux has read it: tmux drops what is unread when a pane's process exits.
    pub fn catch_up(&self) -> io::Result<()> {
        self.show_more()?;
        let mut mode = tcgetattr(io::stdin())?;
        mode.local_flags -= LocalFlags::ICANON | LocalFlags::ECHO;
        mode.control_chars[SpecialCharacterIndices::VMIN as usize] = 0;
        mode.control_chars[SpecialCharacterIndices::VTIME as usize] = ANSWER_TIME;
        tcsetattr(io::stdin(), SetArg::TCSAFLUSH, &mode)?;
        // A terminal answers this request for its status, with `ESC [ 0 n`, only after all that came before it.
        io::stdout().write_all(b"\x1b[5n")?;
        io::stdout().flush()?;
        io::stdin().lock().skip_until(b'n').map(drop)
    }

    fn show_more(&self) -> io::Result<()> {
        for (log, shown) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter_mut() {
            let size = log.size()?;
            io::stdout().write_all(&log.read(size.saturating_sub(MOST_BEHIND).max(*shown), size)?.1)?;
            *shown = size;
        }
        io::stdout().flush()
    }
}
