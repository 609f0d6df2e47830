//! Reading raw output with its secrets overwritten.
//!
//! Secrets are looked for in more than is asked for, and are overwritten in place by a marker and NULs, which cleaning
//! drops. So offsets and line numbers stay as they are, and no later cut can expose a part of one.

use std::io;
use std::ops::Range;

use bytes::Bytes;

use super::clean::{self, Cells};
use super::kept::KeptFile;
use super::terminal::{Action, each_action, plain, without_colours};
use crate::redact::{Redactor, Secrets, marker};

/// How far before and after a read its secrets are looked for. An RSA key of 16,384 bits takes 13 KB.
const MARGIN: u64 = 32 * 1024;
/// How much of a line is hidden whose beginning has been dropped, as it may be the rest of a secret.
const TORN_BYTES: usize = 2048;

pub struct Masking {
    pub redactor: Redactor,
    /// The log's size.
    pub logged: u64,
    /// Whether the log may end within a secret, as it still grows or its task was stopped.
    pub may_end_midway: bool,
}

impl Masking {
    /// The bytes of the log that a masked read of `range` looks at.
    pub fn with_margins(range: Range<u64>) -> Range<u64> {
        range.start.saturating_sub(MARGIN)..range.end.saturating_add(MARGIN)
    }

    /// What is left of the bytes from `start` to `end`, and the offset at which that begins.
    pub fn read(&self, file: &KeptFile, start: u64, end: u64) -> io::Result<(u64, Bytes)> {
        if !self.redactor.is_on() || start >= end {
            return file.read(start, end);
        }
        let wanted = Self::with_margins(start..end);
        let (from, raw) = file.read(wanted.start, wanted.end.min(self.logged.max(end)))?;
        let mut secrets = find(&raw, &self.redactor);
        if let Some(unfinished) = secrets.unfinished.filter(|_| self.may_end_midway || wanted.end < self.logged) {
            secrets.ranges.push(unfinished..raw.len());
            secrets = secrets.tidied(&raw);
        }
        let mut raw = Vec::from(raw);
        for range in secrets.ranges {
            let marker = marker(range.len()).as_bytes();
            raw[range.clone()].fill(0);
            raw[range][..marker.len()].copy_from_slice(marker);
        }
        if from > 0 && from == file.first_offset() {
            raw.iter_mut().take(TORN_BYTES).take_while(|byte| **byte != b'\n').for_each(|byte| *byte = 0);
        }
        let start = start.max(from).min(end);
        let index = |offset: u64| raw.len().min(offset.saturating_sub(from) as usize);
        let asked = index(start)..index(end);
        Ok((start, Bytes::from(raw).slice(asked)))
    }

    /// The offset up to which more output cannot change what is masked.
    pub fn settled_end(&self, file: &KeptFile) -> io::Result<u64> {
        if !self.redactor.is_on() {
            return Ok(self.logged);
        }
        let (from, raw) = file.read(self.logged.saturating_sub(MARGIN), self.logged)?;
        Ok(find(&raw, &self.redactor).unfinished.map_or(self.logged, |at| from + at as u64))
    }
}

/// The secrets of raw output, by their offsets in it.
fn find(raw: &[u8], redactor: &Redactor) -> Secrets {
    let raw = &raw[..clean::whole_characters(raw)];
    // This also finds one within an escape sequence, such as a link's address.
    let mut secrets = redactor.find(raw);
    if plain(raw).is_some() {
        return secrets;
    }
    if without_colours(raw).is_some_and(|text| redactor.find(text.as_bytes()) == Secrets::default()) {
        return Secrets { unfinished: None, ..secrets };
    }
    // Any state of a line can be the last that a page shows, so all that was ever printed is searched.
    let (mut printed, mut edited, mut start) = (Projection::default(), Projection::default(), 0);
    for line in clean::lines(raw) {
        let mut is_edited = false;
        each_action(line, |at, action| match action {
            Action::Print(c) => printed.push(start + at, c),
            Action::Column(0) => printed.push(start + at, '\r'),
            Action::Jump => printed.push(start + at, ' '),
            Action::Column(_) | Action::Left(_) | Action::Right(_) => {
                printed.push(start + at, ' ');
                is_edited = true;
            }
            Action::EraseToEnd | Action::EraseToStart | Action::EraseLine => {}
        });
        // One that was typed with a correction is whole only in the line's last state.
        if is_edited {
            Cells::of(line).cells.into_iter().for_each(|(at, c)| edited.push(start + at, c));
            edited.push(start + line.len() - 1, '\n');
        }
        start += line.len();
        if line.ends_with(b"\n") {
            printed.push(start - 1, '\n');
        }
    }
    let [in_printed, in_edited] = [printed, edited].map(|projection| projection.find(raw, redactor));
    secrets.ranges.extend(in_printed.ranges.into_iter().chain(in_edited.ranges));
    Secrets { unfinished: in_printed.unfinished, ..secrets }.tidied(raw)
}

/// Text that was taken from raw output, with the offset there of each byte's character.
#[derive(Default)]
struct Projection {
    text: String,
    offsets: Vec<u32>,
}

impl Projection {
    fn push(&mut self, offset: usize, c: char) {
        self.text.push(c);
        self.offsets.resize(self.text.len(), offset as u32);
    }

    fn find(&self, raw: &[u8], redactor: &Redactor) -> Secrets {
        let Secrets { ranges, unfinished } = redactor.find(self.text.as_bytes());
        let in_raw = |range: Range<usize>| {
            let offsets = self.offsets[range].iter().map(|&offset| offset as usize);
            Some(offsets.clone().min()?..clean::next_character(raw, offsets.max()? + 1))
        };
        let unfinished = unfinished.map(|at| self.offsets[at] as usize);
        Secrets { ranges: ranges.into_iter().filter_map(in_raw).collect(), unfinished }
    }
}
