//! Results go to stdout, flushed at once. Hints and errors go to stderr, where a failure to write changes nothing.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use taskward_actors::clean_text;

/// Writes exactly these bytes.
pub fn bytes(bytes: &[u8]) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(bytes)?;
    stdout.flush()
}

/// Writes text as whole lines, with its colours only on a terminal.
pub fn lines(text: &str) -> io::Result<()> {
    let mut stdout = anstream::stdout().lock();
    let newline = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    write!(stdout, "{text}{newline}")?;
    stdout.flush()
}

pub fn hint(message: impl Display) {
    aside(Style::new().bold(), "taskward", message);
}

pub fn error(message: impl Display) {
    aside(AnsiColor::Red.on_default().bold(), "error", message);
}

fn aside(style: Style, label: &str, message: impl Display) {
    let message = clean_text(message.to_string().trim_end().as_bytes());
    let _ = anstream::stderr().write_all(format!("{style}{label}:{style:#} {message}\n").as_bytes());
}
