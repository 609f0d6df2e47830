//! Pseudo-terminals.

use std::io;
use std::os::fd::{AsFd, OwnedFd};

use rustix::fs::{Mode, OFlags};
use rustix::pty::{grantpt, ptsname, unlockpt};
use rustix::termios::{InputModes, LocalModes, OptionalActions, SpecialCodeIndex, Winsize};
use rustix::termios::{tcgetattr, tcgetwinsize, tcsetattr, tcsetwinsize};

use crate::model::Pty;

pub struct Terminal {
    /// Reads what is shown, and writes what is typed.
    pub master: OwnedFd,
    /// The command's side.
    pub slave: OwnedFd,
}

pub fn open(size: Pty) -> io::Result<Terminal> {
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    // This is what `posix_openpt` does, which on macOS takes no `O_CLOEXEC`.
    let master = rustix::fs::open("/dev/ptmx", flags, Mode::empty())?;
    grantpt(&master).and_then(|()| unlockpt(&master))?;
    let slave = rustix::fs::open(ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    let mut mode = tcgetattr(&slave)?;
    // So that a backspace takes back a character, and not one byte of it.
    mode.input_modes |= InputModes::IUTF8;
    tcsetattr(&slave, OptionalActions::Now, &mode)?;
    resize(&master, size)?;
    Ok(Terminal { master, slave })
}

/// The terminal's foreground group gets SIGWINCH.
pub fn resize(master: impl AsFd, Pty { rows, cols }: Pty) -> io::Result<()> {
    let cells = |count: u32| count.try_into().unwrap_or(u16::MAX);
    Ok(tcsetwinsize(master, Winsize { ws_row: cells(rows), ws_col: cells(cols), ws_xpixel: 0, ws_ypixel: 0 })?)
}

pub fn size(master: impl AsFd) -> io::Result<Pty> {
    let size = tcgetwinsize(master)?;
    Ok(Pty { rows: size.ws_row.into(), cols: size.ws_col.into() })
}

/// Whether what is typed now would be shown.
pub fn echoes(master: impl AsFd) -> bool {
    tcgetattr(master).is_ok_and(|mode| mode.local_modes.contains(LocalModes::ECHO))
}

/// The keys that end a reader's input. Within a line, the first EOF character only hands that line over.
pub fn end_of_input(master: impl AsFd, within_line: bool) -> io::Result<Vec<u8>> {
    let mode = tcgetattr(master)?;
    let presses = if within_line && mode.local_modes.contains(LocalModes::ICANON) { 2 } else { 1 };
    Ok(vec![mode.special_codes[SpecialCodeIndex::VEOF]; presses])
}
