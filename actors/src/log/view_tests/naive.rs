//! Random output whose meaning is known from how it was made, so that checking a view needs no parser.

use fastrand::Rng;

#[derive(Debug, Clone, Copy)]
pub struct Piece {
    pub start: usize,
    pub end: usize,
    /// `None` for an escape sequence or a control character.
    pub shows: Option<char>,
}

const HIDDEN: [&str; 12] = [
    "\x1b[0m",
    "\x1b[1;38;5;208m",
    "\x1b[?25l",
    "\x1b[6n",
    "\x1b]0;títle\x07",
    "\x1b]8;;file:///a\x1b\\",
    "\x1b(B",
    "\x1b7",
    "\0",
    "\x07",
    "\x7f",
    "\u{85}",
];

pub fn random_output(rng: &mut Rng) -> (Vec<u8>, Vec<Piece>) {
    let (mut raw, mut pieces) = (Vec::new(), Vec::new());
    let (newlines, returns) = (rng.u8(..30), rng.u8(..10));
    for _ in 0..rng.usize(..120) {
        let start = raw.len();
        let shows = match rng.u8(..100) {
            roll if roll < newlines => Some('\n'),
            roll if roll < newlines + returns => Some('\r'),
            80.. => None,
            _ => rng.choice(['a', 'b', 'm', ' ', '\t', '[', '\\', 'é', '中', '🦀', '\u{fffd}']),
        };
        match shows {
            Some('\u{fffd}') => raw.push(0xff),
            Some(c) => raw.extend(c.to_string().bytes()),
            None => raw.extend(rng.choice(HIDDEN).unwrap().bytes()),
        }
        pieces.push(Piece { start, end: raw.len(), shows });
    }
    (raw, pieces)
}

/// The pieces that lie wholly between two offsets and stay visible: of each line, its last state and its newline.
pub fn visible(pieces: &[Piece], start: usize, end: usize) -> Vec<Piece> {
    let mut drawn = pieces.to_vec();
    drawn.retain(|piece| piece.start >= start && piece.end <= end && piece.shows.is_some());
    let mut visible = Vec::new();
    for line in drawn.split_inclusive(|piece| piece.shows == Some('\n')) {
        let mut states = line.split(|piece| matches!(piece.shows, Some('\r' | '\n')));
        visible.extend(states.rfind(|state| !state.is_empty()).unwrap_or_default());
        visible.extend(line.last().filter(|piece| piece.shows == Some('\n')));
    }
    visible
}

pub fn text(pieces: &[Piece]) -> String {
    pieces.iter().filter_map(|piece| piece.shows).collect()
}

/// The most whole lines at the end of `text` that fit, or else the end of its last line.
pub fn tail(text: &str, max_lines: usize, max_bytes: usize) -> String {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let candidates = (lines.len().saturating_sub(max_lines)..lines.len()).map(|first| lines[first..].concat());
    let end_of_last = || text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..].to_owned();
    candidates.into_iter().find(|candidate| candidate.len() <= max_bytes).unwrap_or_else(end_of_last)
}
