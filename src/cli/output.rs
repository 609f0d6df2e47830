//! Results go to stdout, flushed at once. Hints and errors go to stderr, where a failure to write changes nothing.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use taskward_actors::shared::clean_text;

/// Writes exactly these bytes.
pub fn bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

/// Follows the offsets of a log's pieces, from `next`, and says so when `keep_tail` has dropped bytes between them.
pub fn gaps(mut next: u64) -> impl FnMut(u64, &[u8]) {
    move |offset, piece| {
        if offset > next {
            hint(format_args!("{} bytes of output were dropped before they could be read", offset - next));
        }
        next = offset + piece.len() as u64;
    }
}

/// Writes text as whole lines, with its colours only on a terminal.
pub fn lines(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write!(stdout, "{text}{newline}")?;
    stdout.flush()
}

pub fn hint(message: impl Display) {
    write_stderr(Style::new().bold(), "taskward", message);
}

pub fn error(message: impl Display) {
    write_stderr(AnsiColor::Red.on_default().bold(), "error", message);
}

fn write_stderr(style: Style, label: &str, message: impl Display) {
    let message = clean_text(message.to_string().trim_end().as_bytes());
    let _ = anstream::stderr().write_all(format!("{style}{label}:{style:#} {message}\n").as_bytes());
}
