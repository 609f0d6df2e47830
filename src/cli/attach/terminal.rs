//! The caller's own terminal.

use std::io::{self, Write};

use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use taskward::Pty;

/// Undoes what a full-screen program may have left on: colours, a hidden cursor, the second screen, its own cursor keys,
/// and reports of the mouse, the focus and pastes.
const RESET: &[u8] = b"\x1b[0m\x1b[?25h\x1b[?1047l\x1b[?1l\x1b[?1000;1002;1003;1004;1006;2004l\r\n";

/// While this lives, every key is passed on as it is pressed.
pub struct RawMode(Termios);

impl RawMode {
    pub fn enter() -> io::Result<Self> {
        let saved = tcgetattr(io::stdin())?;
        let mut raw = saved.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(saved))
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        // The mode first, as the write may block.
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
        let mut screen = io::stdout().lock();
        let _ = screen.write_all(RESET).and_then(|()| screen.flush());
        // Keeps the thread that shows the task's output from ever writing again.
        std::mem::forget(screen);
    }
}

/// `None` for a terminal that does not know its size.
pub fn size() -> Option<Pty> {
    let size = tcgetwinsize(io::stdin()).ok().filter(|size| size.ws_row > 0 && size.ws_col > 0)?;
    Some(Pty { rows: size.ws_row.into(), cols: size.ws_col.into() })
}
