//! Reading a log by line number. Line 1 is the first that is still on disk.

use std::io;
use std::sync::Arc;

use super::clean::{self, Line};
use super::reader::LogFile;
use super::view::{DEFAULT_LINES, Output, WINDOW};
use crate::job::blocking;
use crate::model::Size;

const BLOCK_BYTES: u64 = 128 * 1024;
/// A count of lines gives up its thread this often, so that it ends soon after its caller has gone.
const BLOCKS_AT_ONCE: usize = 256;

/// A place in a log, and the number of the line that it is on.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Place {
    pub offset: u64,
    pub line: u64,
}

impl LogFile {
    /// The beginning of line `wanted`, or the log's end if it has fewer.
    pub async fn find_line(self: &Arc<Self>, wanted: u64) -> io::Result<Place> {
        let mut place = Place { offset: self.first_offset(), line: 1 };
        while place.line < wanted && place.offset < self.size() {
            let log = self.clone();
            place = blocking(move || (0..BLOCKS_AT_ONCE).try_fold(place, |at, _| log.skip_block(at, wanted))).await?;
        }
        Ok(place)
    }

    fn skip_block(&self, Place { offset, line }: Place, wanted: u64) -> io::Result<Place> {
        if line == wanted || offset >= self.size() {
            return Ok(Place { offset, line });
        }
        let end = self.size().min(offset + BLOCK_BYTES);
        let (start, raw) = self.read(offset, end)?;
        let after = line + bytecount::count(&raw, b'\n') as u64;
        if after >= wanted
            && let Some(newline) = memchr::memchr_iter(b'\n', &raw).nth((wanted - line - 1) as usize)
        {
            return Ok(Place { offset: start + newline as u64 + 1, line: wanted });
        }
        Ok(Place { offset: end, line: after })
    }

    /// The whole lines from `first` that fit, or else the beginning of that line.
    pub fn lines_from(&self, first: Place, count: Option<u64>, max_bytes: u64) -> io::Result<Output> {
        // Escape sequences and redraws take no room in the text, so more is read than can be shown.
        let end = self.size().min(first.offset + WINDOW + 1);
        let (start, raw) = self.read_masked(first.offset, end)?;
        let raw = &raw[..if end < self.size() { clean::whole_sequences(&raw) } else { self.settled_length(&raw) }];
        let (mut text, mut next_offset, mut shown, mut is_mid_line) = (String::new(), start, 0, false);
        for raw_line in clean::lines(raw).take(count.unwrap_or(DEFAULT_LINES) as usize) {
            let line = Line::clean(raw_line);
            let is_whole = raw_line.ends_with(b"\n") || end == self.size();
            let fits = is_whole && (text.len() + line.text.len()) as u64 <= max_bytes;
            if !fits && shown > 0 {
                break;
            }
            let length = line.text.floor_char_boundary(max_bytes as usize);
            text += &line.text[..length];
            next_offset += if fits { raw_line.len() } else { line.raw_offset(length) } as u64;
            (shown, is_mid_line) = (shown + 1, !fits);
            if is_mid_line {
                break;
            }
        }
        let has_more = end < self.size() || next_offset < start + raw.len() as u64;
        let (next, amount) = (first.line + shown, Size(text.len() as u64));
        let output = Output { text, next_offset, next_line: has_more.then_some(next), ..self.output() };
        Ok(if is_mid_line {
            output.cut(format_args!(
                "showing the first {amount} of line {}; it goes on at offset {next_offset}",
                first.line
            ))
        } else if has_more && count != Some(shown) {
            output.cut(format_args!("showing lines {} to {}; go on from line {next}", first.line, next - 1))
        } else {
            output
        })
    }
}
