//! The text of a search, as `grep -n` would print it, within a size.

use std::collections::VecDeque;

use super::scanner::around_match;
use crate::log::Output;

#[derive(Default)]
pub struct Listing {
    context: u64,
    max_bytes: usize,
    text: String,
    /// The last lines that were passed and not shown.
    before: VecDeque<(u64, String)>,
    /// Line numbers, which are 0 until there is such a line.
    last_shown: u64,
    last_match: u64,
    is_full: bool,
    matches: u64,
    left_out: u64,
    first_left_out: Option<u64>,
}

impl Listing {
    pub fn new(context: u64, max_bytes: u64) -> Self {
        Self { context, max_bytes: max_bytes as usize, ..Self::default() }
    }

    pub fn last_match(&self) -> u64 {
        self.last_match
    }

    pub fn add_match(&mut self, number: u64, line: &str, match_start: usize) {
        (self.matches, self.last_match) = (self.matches + 1, number);
        if self.is_full || !self.show_match(number, &around_match(line, match_start)) {
            self.left_out += 1;
            self.first_left_out.get_or_insert(number);
        }
    }

    fn show_match(&mut self, number: u64, line: &str) -> bool {
        let before: Vec<_> = self.before.drain(..).filter(|(earlier, _)| *earlier < number).collect();
        let first = before.first().map_or(number, |(first, _)| *first);
        let is_apart = self.context > 0 && self.last_shown > 0 && first > self.last_shown + 1;
        let mut group = String::from(if is_apart { "--\n" } else { "" });
        group.extend(before.iter().map(|(number, line)| format!("{number}-{line}\n")));
        let alone = format!("{number}:{line}\n");
        if self.show(number, &(group + &alone)) {
            return true;
        }
        // The first match is always shown, so that going on from the next one makes progress.
        if self.matches == 1 {
            self.text = alone[..alone.floor_char_boundary(self.max_bytes)].to_owned();
        }
        self.matches == 1
    }

    /// Lines that do not match, from line `first`. The last may lack its newline, and may be given again.
    pub fn add_others(&mut self, first: u64, lines: &str, newlines: u64) {
        if self.is_full || self.context == 0 || lines.is_empty() {
            return;
        }
        let last_after = if self.last_match == 0 { 0 } else { self.last_match + self.context };
        for (number, line) in (first..=last_after).zip(lines.lines()) {
            if number > self.last_shown && !self.show(number, &format!("{number}-{}\n", around_match(line, 0))) {
                return;
            }
        }
        let last = first + newlines - u64::from(lines.ends_with('\n'));
        let known = self.before.back().map_or(self.last_shown, |(number, _)| *number);
        let new = (known + 1..=last).rev().zip(lines.lines().rev()).take(self.context as usize);
        let new: Vec<_> = new.map(|(number, line)| (number, around_match(line, 0))).collect();
        self.before.extend(new.into_iter().rev());
        self.before.drain(..self.before.len().saturating_sub(self.context as usize));
    }

    fn show(&mut self, last_number: u64, lines: &str) -> bool {
        self.is_full = self.text.len() + lines.len() > self.max_bytes;
        if !self.is_full {
            self.text += lines;
            self.last_shown = last_number;
        }
        !self.is_full
    }

    /// `unsearched` is the line at which the search ran out of time.
    pub fn finish(self, unsearched: Option<u64>, empty: Output) -> Output {
        let Self { text, matches, left_out, first_left_out, is_full, .. } = self;
        let next_line = first_left_out.or(unsearched);
        let output = Output { text, next_line, matches: Some(matches), matches_left_out: Some(left_out), ..empty };
        let mut note = format!("showing {} of {matches} matching lines", matches - left_out);
        note.extend(unsearched.map(|line| format!(" before line {line}, where the search ran out of time")));
        note.extend((left_out > 0).then(|| format!("; {left_out} left out")));
        match next_line {
            Some(line) => output.cut(format_args!("{note}; search on from line {line}")),
            None if is_full => output.cut(format_args!("{note}; there was no room for all around the last")),
            None => output,
        }
    }
}
