//! Finding the values that are known to be secret.

use std::sync::OnceLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::found::Secrets;
use super::variables::may_be_secret;

/// A longer value is looked for in pieces, so that a reader needs only this much on each side of a cut.
const PIECE_BYTES: usize = 1024;
/// Less of a value than this at the end of a text is taken for chance.
const SHORTEST_BEGINNING: usize = 4;
const FEW_PIECES: usize = 32;

#[derive(Default)]
pub struct Values {
    pieces: Vec<String>,
    searcher: OnceLock<AhoCorasick>,
}

impl Values {
    /// Each line of a value counts by itself too, as a logger may indent it or put a time before it.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        let is_armor = |line: &str| line.starts_with("-----");
        for line in value.lines().map(str::trim).filter(|line| may_be_secret(line) && !is_armor(line)) {
            self.add_pieces(line);
        }
        if value.contains('\n') && !is_armor(value) && value.lines().any(|line| !may_be_secret(line)) {
            self.add_pieces(value);
            // As a terminal, and as an unquoted `echo`, would print it.
            self.add_pieces(&value.replace('\n', "\r\n"));
            self.add_pieces(&value.replace('\n', " "));
        }
    }

    pub fn add_found_in(&mut self, text: &str, found: Secrets) {
        found.ranges.into_iter().for_each(|range| self.add(&text[range]));
    }

    fn add_pieces(&mut self, value: &str) {
        let last_start = value.len().saturating_sub(PIECE_BYTES);
        for start in (0..last_start).step_by(PIECE_BYTES).chain([last_start]) {
            let piece = value.floor_char_boundary(start)..value.ceil_char_boundary(start + PIECE_BYTES);
            self.pieces.push(value[piece].to_owned());
        }
    }

    pub fn find(&self, text: &[u8], secrets: &mut Secrets) {
        // Most texts have none, and a few quick searches show that without building the automaton.
        let occurs = |piece: &String| memchr::memmem::find(text, piece.as_bytes()).is_some();
        if self.pieces.len() > FEW_PIECES || self.pieces.iter().any(occurs) {
            self.find_whole(text, secrets);
        }
        for piece in self.pieces.iter().map(String::as_bytes) {
            if let Some(length) = (SHORTEST_BEGINNING..piece.len()).rfind(|&length| text.ends_with(&piece[..length])) {
                secrets.may_begin_at(text.len() - length);
            }
        }
    }

    fn find_whole(&self, text: &[u8], secrets: &mut Secrets) {
        let searcher = self.searcher.get_or_init(|| {
            // A DFA would take longer to build than most texts take to search.
            let built = AhoCorasick::builder().kind(Some(AhoCorasickKind::ContiguousNFA)).build(&self.pieces);
            built.expect("a request is far smaller than the automaton's limit")
        });
        for found in searcher.find_overlapping_iter(text) {
            match secrets.ranges.last_mut() {
                Some(last) if (found.start()..=found.end()).contains(&last.end) => {
                    *last = last.start.min(found.start())..found.end();
                }
                _ => secrets.ranges.push(found.range()),
            }
        }
    }
}
