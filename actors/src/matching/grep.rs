//! Searching a whole log at once. The pattern is run over blocks of many lines, as ripgrep does.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use memchr::{memchr, memrchr};
use tokio::sync::Semaphore;

use super::listing::Listing;
use super::patterns::Patterns;
use super::scanner::{OVERLAP, PIECE};
use super::threads::run_batch;
use crate::log::{LogFile, Output, Place, cleaned, whole_characters, whole_sequences};

/// A longer line is matched in pieces of this size, which overlap.
const BLOCK_BYTES: usize = 128 * 1024;
/// A search gives up its thread this often, so that others get a turn and it ends soon after its caller has gone.
const BATCH_TIME: Duration = Duration::from_millis(20);
/// After this long a search returns what it has, and says where to go on.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// However many searches there are, they leave threads and processor time for other calls.
static QUICK_BATCHES: Semaphore = Semaphore::const_new(4);

/// `patterns` are from [`Patterns::compile_for_blocks`].
pub async fn grep(log: Arc<LogFile>, patterns: Patterns, first_line: u64, listing: Listing) -> io::Result<Output> {
    let (began, place) = (Instant::now(), log.find_line(first_line).await?);
    let mut scan = Scan { log, patterns: patterns.clone(), listing, place, within_line: None };
    while !scan.is_done() && began.elapsed() < TIME_LIMIT {
        let permit = if patterns.may_be_slow() { None } else { Some(QUICK_BATCHES.acquire().await) };
        let batch = move || {
            let (_permit, began) = (permit, Instant::now());
            while !scan.is_done() && began.elapsed() < BATCH_TIME {
                scan.search_block()?;
            }
            io::Result::Ok(scan)
        };
        scan = run_batch(&patterns, batch).await?;
    }
    let unsearched = (!scan.is_done()).then_some(scan.place.line);
    Ok(scan.listing.finish(unsearched, Output { next_offset: scan.place.offset, ..scan.log.output() }))
}

struct Scan {
    log: Arc<LogFile>,
    patterns: Patterns,
    listing: Listing,
    place: Place,
    /// If `place` is within a long line: whether that has matched already.
    within_line: Option<bool>,
}

impl Scan {
    fn is_done(&self) -> bool {
        self.place.offset >= self.log.size()
    }

    fn search_block(&mut self) -> io::Result<()> {
        let block = if self.patterns.may_be_slow() { PIECE } else { BLOCK_BYTES };
        let end = self.log.size().min(self.place.offset + block as u64);
        let (start, raw) = self.log.read_masked(self.place.offset, end)?;
        if start + (raw.len() as u64) < end {
            return Err(io::Error::other("the file has been truncated"));
        }
        let (length, advance) = match memrchr(b'\n', &raw) {
            _ if end == self.log.size() => (self.log.settled_length(&raw), raw.len()),
            Some(newline) => (newline + 1, newline + 1),
            // The front of the block has just been dropped.
            None if raw.len() < block => (0, 0),
            None => {
                let front = &raw[..block - OVERLAP - 16];
                let cut = Some(whole_sequences(front)).filter(|&cut| cut > block / 2);
                (whole_characters(&raw), cut.unwrap_or(whole_characters(front)))
            }
        };
        self.search_text(&cleaned(&raw[..length]), advance < length);
        self.place.offset = start + advance as u64;
        Ok(())
    }

    /// `text` is whole lines, but it may begin within a long one. If it `is_piece`, it is all of one line that goes on.
    fn search_text(&mut self, text: &str, is_piece: bool) {
        let (bytes, first_line) = (text.as_bytes(), self.place.line);
        let line_end = |at: usize| memchr(b'\n', &bytes[at..]).map_or(text.len(), |more| at + more);
        // Where a line was cut, the outermost character is left out, so that `^`, `$` and `\b` do not match there.
        let mut from = match self.within_line {
            None => 0,
            Some(false) => text.chars().next().map_or(0, char::len_utf8),
            Some(true) => line_end(0) + 1,
        };
        let last = text.chars().next_back().filter(|&c| is_piece || c == '\n');
        let (end, mut passed) = (text.len() - last.map_or(0, char::len_utf8), 0);
        while from <= end
            && !text.is_empty()
            && let Some(found) = self.patterns.find(text, from..end)
        {
            let start = memrchr(b'\n', &bytes[passed..found]).map_or(passed, |at| passed + at + 1);
            self.pass(&text[passed..start]);
            passed = line_end(found);
            self.listing.add_match(self.place.line, &text[start..passed], found - start);
            from = passed + 1;
            self.place.line += u64::from(passed < text.len());
            passed = from.min(text.len());
        }
        self.pass(&text[passed..]);
        self.within_line = is_piece.then(|| self.listing.last_match() == first_line);
    }

    fn pass(&mut self, lines: &str) {
        let newlines = bytecount::count(lines.as_bytes(), b'\n') as u64;
        self.listing.add_others(self.place.line, lines, newlines);
        self.place.line += newlines;
    }
}
