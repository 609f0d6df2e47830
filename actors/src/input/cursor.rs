//! Where a terminal's cursor is. Few programs ask, so output is only kept, and is emulated when one does.

use std::collections::VecDeque;
use std::num::NonZeroU16;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::model::Pty;

/// How much output is kept. Several screens of it put the cursor where all of it would.
const BACKLOG_BYTES: usize = 16 * 1024;
/// The most rows and columns that are emulated. Each cell takes 32 bytes.
const MOST_CELLS: u32 = 500;

pub struct Cursor {
    size: Pty,
    /// The output that the emulator has not seen.
    backlog: VecDeque<u8>,
    emulator: Option<Box<vt100::Parser>>,
}

impl Cursor {
    pub fn new(size: Pty) -> Self {
        Self { size, backlog: VecDeque::new(), emulator: None }
    }

    pub fn follow(&mut self, output: &[u8]) {
        let output = &output[output.len().saturating_sub(BACKLOG_BYTES)..];
        if let Some(excess @ 1..) = (self.backlog.len() + output.len()).checked_sub(BACKLOG_BYTES) {
            self.backlog.drain(..excess);
            self.emulator = None;
        }
        self.backlog.extend(output);
    }

    pub fn resize(&mut self, size: Pty) {
        self.size = size;
    }

    /// The row and the column, from 1.
    pub fn position(&mut self) -> (u32, u32) {
        // The emulator needs room for a wide character.
        let cells = |count: u32| NonZeroU16::new(count.clamp(2, MOST_CELLS) as u16).unwrap_or(NonZeroU16::MIN);
        let (rows, cols) = (cells(self.size.rows), cells(self.size.cols));
        let (emulator, mut backlog) = (self.emulator.take(), std::mem::take(&mut self.backlog));
        // A task's output must not be able to end its keeper.
        let emulated = catch_unwind(AssertUnwindSafe(|| {
            let mut emulator = emulator.unwrap_or_else(|| Box::new(vt100::Parser::new(rows, cols, 0)));
            emulator.set_size(rows, cols);
            for (index, part) in backlog.make_contiguous().split(|&byte| byte == 0x1b).enumerate() {
                let skipped = if index == 0 { Some(0) } else { length_of_huge_repeat(part) };
                if skipped.is_none() {
                    emulator.process(b"\x1b");
                }
                emulator.process(&part[skipped.unwrap_or(0)..]);
            }
            emulator
        }));
        self.emulator = emulated.ok();
        let (row, column) = self.emulator.as_ref().map_or((0, 0), |emulator| emulator.screen().cursor_position());
        ((u32::from(row) + 1).min(self.size.rows), (u32::from(column) + 1).min(self.size.cols))
    }
}

/// The length of a sequence that repeats an edit a thousand times or more. The emulator would do that step by step.
fn length_of_huge_repeat(sequence: &[u8]) -> Option<usize> {
    let rest = sequence.strip_prefix(b"[")?;
    let length = rest.iter().position(|&byte| byte >= b'@')?;
    (length > 3 && b"@LMPSTXb".contains(&rest[length])).then_some(length + 2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_huge_repeat_is_passed_over_and_a_far_move_is_not() {
        let mut cursor = Cursor::new(Pty::default());
        cursor.follow(b"x\x1b[3b\x1b[65535by");
        assert_eq!(cursor.position(), (1, 6));
        cursor.follow(b"\x1b[9999;9999H");
        assert_eq!(cursor.position(), (24, 80));
    }
}
