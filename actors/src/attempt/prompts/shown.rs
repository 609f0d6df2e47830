//! What a task shows at the end of its output.

use std::io;

use crate::log::LogFile;
use crate::model::{Stream, Task};
use crate::redact::Redactor;

/// How much of a log's end is read.
const TAIL_BYTES: u64 = 16 * 1024;
const MOST_PROMPT_CHARS: usize = 300;
/// How many lines of a menu are kept, for its question and its choices.
const MENU_LINES: usize = 8;

/// From the least like a prompt to the most.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Layout {
    #[default]
    Lines,
    /// Lines, with the cursor hidden.
    Menu,
    FullScreen,
    /// The last line is finished, and is a question.
    Question,
    /// The cursor stands after the likes of `Name:` or `(Pdb)`.
    Prompt,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Shown {
    pub layout: Layout,
    /// The last line that is not blank, or a menu's last lines.
    pub text: String,
}

impl Shown {
    /// With a separate stderr, of the log that looks more like a prompt. It blocks.
    pub fn read(task: &Task, redactor: &Redactor) -> Self {
        let of_log = |task: Task| -> io::Result<Self> {
            let (log, start) = (LogFile::open(&task)?, task.bytes.saturating_sub(TAIL_BYTES));
            Ok(Self::of(&log.read(start, task.bytes)?.1, &log.text(start, task.bytes, redactor)?))
        };
        let logs = [Stream::Stderr, Stream::Stdout].into_iter().flat_map(|stream| task.clone().seen_by(stream));
        logs.flat_map(of_log).max_by_key(|shown| (shown.layout, !shown.text.is_empty())).unwrap_or_default()
    }

    /// `text` is `raw`, cleaned and masked.
    fn of(raw: &[u8], text: &str) -> Self {
        let last_of = |codes: &[&str]| {
            codes.iter().filter_map(|code| raw.windows(code.len()).rposition(|bytes| bytes == code.as_bytes())).max()
        };
        let lines: Vec<_> = text.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
        let unfinished = text.rsplit('\n').next().unwrap_or_default();
        let layout = if last_of(&["\x1b[?1049h", "\x1b[?47h"]) > last_of(&["\x1b[?1049l", "\x1b[?47l"]) {
            Layout::FullScreen
        } else if is_prompt(unfinished) {
            Layout::Prompt
        } else if raw.rsplit(|&byte| byte == b'\n').next().is_some_and(positions_cursor) {
            Layout::FullScreen
        } else if last_of(&["\x1b[?25l"]) > last_of(&["\x1b[?25h"]) {
            Layout::Menu
        } else if lines.last().is_some_and(|line| line.ends_with('?') || line.to_lowercase().contains("y/n")) {
            Layout::Question
        } else {
            Layout::Lines
        };
        let kept = if layout == Layout::Menu { MENU_LINES } else { 1 };
        Self { layout, text: lines[lines.len().saturating_sub(kept)..].join("\n") }
    }
}

fn is_prompt(line: &str) -> bool {
    line.trim_end().ends_with([':', '?', '>', '$', '#', '›', '»', '❯'])
        || line.ends_with(") ")
        || line.ends_with("] ")
        || line.contains("? ")
}

/// Whether `raw` has a sequence such as `ESC [ 24 ; 1 H`.
fn positions_cursor(raw: &[u8]) -> bool {
    raw.split(|&byte| byte == 0x1b).skip(1).filter_map(|sequence| sequence.strip_prefix(b"[")).any(|rest| {
        let length = rest.iter().take_while(|&&byte| byte.is_ascii_digit() || byte == b';').count();
        rest[..length].contains(&b';') && rest.get(length) == Some(&b'H')
    })
}

/// The end of masked text, with no control characters but newlines.
pub fn shorten(text: &str) -> String {
    let shown: Vec<_> = text.trim().chars().map(|c| if c.is_control() && c != '\n' { ' ' } else { c }).collect();
    match shown.len().checked_sub(MOST_PROMPT_CHARS) {
        None | Some(0) => shown.iter().collect(),
        Some(excess) => ['…'].iter().chain(&shown[excess + 1..]).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::log::clean_text;

    #[test]
    fn the_layout_is_that_of_the_end_of_the_output() {
        for (raw, layout, text) in [
            ("", Layout::Lines, ""),
            ("Why?\nready in 3 ms\n\n", Layout::Lines, "ready in 3 ms"),
            ("Building...", Layout::Lines, "Building..."),
            ("Building [3/9]", Layout::Lines, "Building [3/9]"),
            ("Serving on:\n", Layout::Lines, "Serving on:"),
            ("\x1b[?1049hmenu\x1b[?1049l\x1b[?25l\x1b[?25h\ndone\n", Layout::Lines, "done"),
            ("Remove it? [y/N]\r\n", Layout::Question, "Remove it? [y/N]"),
            ("one\n\x1b[1m(Pdb) \x1b[0m", Layout::Prompt, "(Pdb)"),
            ("\x1b[1;1HName: ", Layout::Prompt, "Name:"),
            ("\x1b[?25lPick\n> a\n  b\n", Layout::Menu, "Pick\n> a\n  b"),
            ("\x1b[?1049h1\r\n2\r\n:", Layout::FullScreen, ":"),
            ("text\n\x1b[24;1H~", Layout::FullScreen, "~"),
        ] {
            let shown = Shown::of(raw.as_bytes(), &clean_text(raw.as_bytes()));
            assert_eq!(shown, Shown { layout, text: text.into() }, "{raw:?}");
        }
    }

    #[test]
    fn a_long_prompt_keeps_its_end() {
        let short = shorten(&format!("{}\x07Name: ", "é".repeat(1000)));
        assert!(short.starts_with("…é") && short.ends_with("é Name:"));
        assert_eq!(short.chars().count(), MOST_PROMPT_CHARS);
    }
}
