//! Cleans a log that arrives in pieces. A line is held until its end, since a carriage return may yet redraw it.

use taskward_actors::shared::{clean_text, whole_sequences};

/// A line that is longer than this even when cleaned is printed in parts.
const LONG_LINE: usize = 64 * 1024;

#[derive(Default)]
pub struct Cleaner {
    held: Vec<u8>,
}

impl Cleaner {
    /// The text that this piece completes.
    pub fn feed(&mut self, piece: &[u8]) -> String {
        let (lines, rest) = piece.split_at(piece.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1));
        let mut text = String::new();
        if !lines.is_empty() {
            self.held.extend(lines);
            text = clean_text(&self.held);
            self.held.clear();
        }
        self.held.extend(rest);
        if self.held.len() > 2 * LONG_LINE {
            text += &self.shrink();
        }
        text
    }

    /// The last line, if it has no newline.
    pub fn finish(self) -> String {
        clean_text(&self.held)
    }

    /// Reduces the held line to its latest state, and gives that up if it is still long.
    fn shrink(&mut self) -> String {
        let whole = whole_sequences(&self.held);
        // An escape sequence that never ends cannot be held for ever.
        let end = if self.held.len() - whole > LONG_LINE / 2 { self.held.len() } else { whole };
        let mut state = clean_text(&self.held[..end]);
        if state.len() > LONG_LINE {
            self.held.drain(..end);
            return state;
        }
        let next_would_redraw = clean_text(&[&self.held[..end], b"x"].concat()) == "x";
        state.extend(next_would_redraw.then_some('\r'));
        self.held.splice(..end, state.into_bytes());
        String::new()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cleaned_in_pieces(raw: &[u8], mut piece_size: impl FnMut() -> usize) -> String {
        let (mut cleaner, mut text, mut rest) = (Cleaner::default(), String::new(), raw);
        while let Some(piece) = rest.split_off(..piece_size().min(rest.len())).filter(|piece| !piece.is_empty()) {
            text += &cleaner.feed(piece);
            assert!(cleaner.held.len() <= 2 * LONG_LINE, "{} bytes are held", cleaner.held.len());
        }
        text + &cleaner.finish()
    }

    #[test]
    fn where_the_pieces_are_cut_makes_no_difference() {
        let parts: [&[u8]; 8] = [b"a", b"\n", b"\r", b"\r\n", b"\x1b[31m", "漢".as_bytes(), "🙂".as_bytes(), b"\xff"];
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let raw: Vec<u8> = (0..60).flat_map(|_| parts[random.usize(..parts.len())]).copied().collect();
            assert_eq!(cleaned_in_pieces(&raw, || random.usize(1..9)), clean_text(&raw));
        }
    }

    #[test]
    fn a_line_of_any_length_comes_out_whole_in_bounded_memory() {
        let raw = "漢\x1b[1m🙂".repeat(40_000);
        assert_eq!(cleaned_in_pieces(raw.as_bytes(), || 4999), "漢🙂".repeat(40_000));
    }

    #[test]
    fn a_progress_bar_is_reduced_to_its_last_state_however_long_it_redraws() {
        let raw: String = (0..40_000).map(|step| format!("step {step:05}\r")).collect();
        // Pieces that end with a carriage return, and pieces that end anywhere.
        for size in [11, 4999] {
            assert_eq!(cleaned_in_pieces(raw.as_bytes(), || size), "step 39999");
        }
        let ends_just_after_a_shrink = format!("{}\rnew", "\rold".repeat(LONG_LINE / 2));
        assert_eq!(cleaned_in_pieces(ends_just_after_a_shrink.as_bytes(), || 2 * LONG_LINE + 1), "new");
    }

    #[test]
    fn an_escape_sequence_that_never_ends_is_not_held_for_ever() {
        let raw = format!("\x1b]0;{}\nnext\n", "x".repeat(300_000));
        assert!(cleaned_in_pieces(raw.as_bytes(), || 4999).ends_with("\nnext\n"));
    }
}
