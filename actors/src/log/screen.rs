//! What a terminal shows after a log's output.

use std::io;
use std::num::NonZeroU16;
use std::time::{Duration, Instant};

use super::reader::LogFile;
use super::view::{Output, end_line};
use crate::model::{Pty, Size};

/// A program that has not redrawn its screen within this much output is shown in part.
const REPLAYED_BYTES: u64 = 4 << 20;
/// The emulator takes memory for each cell.
const LARGEST: Pty = Pty { rows: 300, cols: 1000 };
/// A few bytes can scroll or clear the whole screen, so the size of the output does not bound the time.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const BYTES_BETWEEN_CLOCK_CHECKS: usize = 64;

impl LogFile {
    pub fn screen(&self, size: Pty, max_bytes: u64) -> io::Result<Output> {
        let (start, raw) = self.read_to_end(self.size().saturating_sub(REPLAYED_BYTES))?;
        let side = |cells: u32, most: u32| NonZeroU16::new(cells.clamp(2, most) as u16).unwrap_or(NonZeroU16::MIN);
        let mut terminal = vt100::Parser::new(side(size.rows, LARGEST.rows), side(size.cols, LARGEST.cols), 0);
        let (began, mut left) = (Instant::now(), raw.len());
        for piece in raw.chunks(BYTES_BETWEEN_CLOCK_CHECKS).take_while(|_| began.elapsed() < TIME_LIMIT) {
            terminal.process(piece);
            left -= piece.len();
        }
        // A program can also put a secret together on the screen, in any order.
        let contents = terminal.screen().contents();
        let masked = self.redactor().mask(&contents);
        let mut text = masked.trim_end().lines().map(str::trim_end).collect::<Vec<_>>().join("\n");
        end_line(&mut text);
        let whole = Size(text.len() as u64);
        text.truncate(text.floor_char_boundary(max_bytes as usize));
        let output = Output { text, next_offset: self.resume_at(start, &raw), ..self.output() };
        Ok(if left > 0 {
            output.cut(format_args!(
                "showing the screen before the last {}, as it took too long to draw",
                Size(left as u64)
            ))
        } else if whole.0 > max_bytes {
            output.cut(format_args!("showing the first {} of the screen's {whole}", Size(max_bytes)))
        } else {
            output
        })
    }
}
